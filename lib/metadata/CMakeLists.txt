mq_library(PUBLIC mq_codec mq_config mq_security)
