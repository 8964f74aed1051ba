mq_library(mq_coordinator mq_inspect mq_launcher PUBLIC mq_tools)
