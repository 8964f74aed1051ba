mq_library(mq_format PUBLIC mq_http mq_metadata mq_protocol mq_record mq_schema)
