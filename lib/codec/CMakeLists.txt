mq_library(mq_env)
