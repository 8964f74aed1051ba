mq_library(libboost_url.a PUBLIC mq_async mq_security)
