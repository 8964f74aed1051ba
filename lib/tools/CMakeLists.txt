mq_library(mq_config mq_oauth libyaml-cpp.a PUBLIC mq_client mq_format mq_http mq_schema)
