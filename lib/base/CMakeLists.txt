# Debian has no static libraries of fmt and spdlog, so they are compiled from their headers.
mq_library(libre2.a)
target_compile_definitions(mq_base PRIVATE SPDLOG_FMT_EXTERNAL)
