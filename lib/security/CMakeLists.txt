mq_library(PUBLIC mq_env)
mq_load_late(mq_security ssl)
