mq_library(PUBLIC mq_metadata mq_network mq_storage)
