mq_library(libyaml-cpp.a PUBLIC mq_broker mq_oauth mq_tools)
