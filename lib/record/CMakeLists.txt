mq_library(isal libdeflate.a libsnappy.a liblz4.a libzstd.a PUBLIC mq_base)
