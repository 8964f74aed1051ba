mq_library(mq_schema PUBLIC mq_http libboost_json.a)
