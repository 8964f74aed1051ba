mq_library(PUBLIC mq_codec mq_security)
