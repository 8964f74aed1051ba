mq_library(Threads::Threads PUBLIC mq_base)
# Asio uses atomic fences in addition to its locks, and GCC warns that ThreadSanitizer does not support them.
target_compile_options(mq_env PRIVATE -Wno-tsan)
