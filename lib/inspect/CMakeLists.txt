mq_library(mq_coordinator PUBLIC mq_storage)
# These two files declare field aliases with the same names, so they cannot share a translation unit.
set_source_files_properties(coordinator_records.cpp metadata_records.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
