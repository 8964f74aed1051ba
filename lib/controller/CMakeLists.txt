mq_library(PUBLIC mq_metadata)
