add_library(sim_env STATIC disk.cpp)
target_include_directories(sim_env PUBLIC ..)
target_link_libraries(sim_env PUBLIC mq_env)

file(GLOB sources CONFIGURE_DEPENDS cluster/*.cpp)
add_library(sim_cluster STATIC ${sources})
target_link_libraries(sim_cluster PUBLIC sim_env mq_broker)

add_executable(sim main.cpp)
target_link_libraries(sim PRIVATE sim_cluster)
add_test(NAME sim COMMAND sim)

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.cpp)
add_executable(sim_scenarios ${scenarios})
target_link_libraries(sim_scenarios PRIVATE unit_main sim_cluster)
target_compile_options(sim_scenarios PRIVATE -O0)
add_test(NAME scenarios COMMAND sim_scenarios)

# Builds the simulator with one rule broken, to show that its checker detects that. `path` is relative to lib/.
function(add_mutant name path original replacement)
  cmake_path(GET path PARENT_PATH directory)
  cmake_path(GET path FILENAME file)
  set(directory ${PROJECT_SOURCE_DIR}/lib/${directory})
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/mutant_${name})
  file(GENERATE OUTPUT ${prefix}.original CONTENT "${original}")
  file(GENERATE OUTPUT ${prefix}.replacement CONTENT "${replacement}")
  add_custom_command(OUTPUT ${prefix}.cpp
    COMMAND ${CMAKE_COMMAND} -Dsource=${directory}/${file} -Dprefix=${prefix} -P ${CMAKE_CURRENT_SOURCE_DIR}/mutate.cmake
    DEPENDS mutate.cmake ${directory}/${file} ${prefix}.original ${prefix}.replacement)

  file(GLOB rest ${directory}/*.cpp)
  list(REMOVE_ITEM rest ${directory}/${file})
  add_executable(mutant_${name} EXCLUDE_FROM_ALL main.cpp ${rest} ${prefix}.cpp)
  target_link_libraries(mutant_${name} PRIVATE sim_cluster)
  target_compile_options(mutant_${name} PRIVATE -O0)
  set_target_properties(mutant_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Commits without waiting for the followers.
add_mutant(high_watermark replication/isr_tracker.cpp "if (is_required) synced_offset" "if (is_required && !follower.synced_offset.is_valid()) synced_offset")
# Keeps a tail that the leader never had.
add_mutant(truncation replication/log_comparison.cpp "if (has_records) {" "if (has_records && request.log_end > log.get_log_end_offset()) {")
# Counts written bytes as safe.
add_mutant(sync replication/topic_config.cpp "log.sync = configs.get<\"log.sync\">() ||" "log.sync =")
# Recycles the write-ahead log before the segments are synced.
add_mutant(early_recycling storage/write_ahead_log.cpp "return sync_logs_gradually(checkpoint->logs, is_closed_)" "return Result<>()")
# Leads after a restart without comparing logs.
add_mutant(leader_verification replication/replica.cpp "if (!is_verified_ && !verification_" "if (false && !verification_")
# Serves from metadata that is older than the data.
add_mutant(metadata_rollback replication/replica_manager.cpp "metadata_index_ = metadata_index;" "")
# Issues the producer ids of a lost history again.
add_mutant(producer_ids controller/commands.cpp "get_next_producer_id() + command.skipped_id_count" "get_next_producer_id() + 0 * command.skipped_id_count")
# Applies retention by a clock that the majority contradicts.
add_mutant(clock_skew replication/log_manager.cpp ".clock_skew = &clock_skew" ".clock_skew = true ? nullptr : &clock_skew")
