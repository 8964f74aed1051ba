mq_library(libcsv.a libre2.a PUBLIC mq_record)
mq_load_late(mq_format jq)
mq_load_late(mq_format simdjson)
mq_find_symbol(symbol simdjson "simdjson::get_active_implementation()")
target_compile_definitions(mq_format PRIVATE MQ_SIMDJSON_SYMBOL="${symbol}")
# Without optimization, simdjson.h references more symbols than simdjson_loader.cpp defines.
target_link_libraries(mq_format PRIVATE $<$<NOT:$<CONFIG:Release>>:simdjson>)
