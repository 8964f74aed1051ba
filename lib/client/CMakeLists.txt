mq_library(PUBLIC mq_network mq_record)
