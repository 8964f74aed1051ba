mq_library(PUBLIC mq_env)
