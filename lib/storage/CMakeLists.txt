mq_library(mq_codec mq_record)
