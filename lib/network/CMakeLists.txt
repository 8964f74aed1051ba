mq_library(PUBLIC mq_async mq_protocol)
