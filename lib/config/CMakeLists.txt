mq_library(PUBLIC mq_base)
