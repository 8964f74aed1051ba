# targets/<name>.cpp is the program fuzz_<name>: under libFuzzer in the fuzz preset, and otherwise a seeded test.
option(MQ_LIBFUZZER "Link the fuzz targets with libFuzzer" OFF)

foreach(driver libfuzzer seeded)
  add_library(fuzz_driver_${driver} OBJECT EXCLUDE_FROM_ALL ${driver}.cpp)
  target_link_libraries(fuzz_driver_${driver} PUBLIC sim_env)
endforeach()
target_link_options(fuzz_driver_libfuzzer INTERFACE -fsanitize=fuzzer)

add_custom_target(fuzzers)

function(add_fuzzer name rounds)
  add_executable(fuzz_${name} targets/${name}.cpp)
  add_dependencies(fuzzers fuzz_${name})
  target_compile_options(fuzz_${name} PRIVATE -O0) # Optimising the codec for every message takes minutes.
  if(MQ_LIBFUZZER)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_driver_libfuzzer ${ARGN})
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_driver_seeded ${ARGN})
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${rounds})
  endif()
endfunction()

add_fuzzer(batches 20000 mq_record)
add_fuzzer(files 1500 mq_inspect)
add_fuzzer(filters 5000 mq_format mq_launcher)
add_fuzzer(formats 20000 mq_format)
add_fuzzer(group_offsets 5000 mq_format)
add_fuzzer(internal_records 20000 mq_inspect)
add_fuzzer(legacy_messages 5000 mq_inspect)
add_fuzzer(messages 50000 mq_broker)
add_fuzzer(properties 5000 mq_launcher)
add_fuzzer(requests 300 sim_cluster)
add_fuzzer(write_ahead_log 5000 mq_inspect)
