add_library(unit_main OBJECT unit/main.cpp)
target_include_directories(unit_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_subdirectory(sim)

# unit/<directory> tests lib/<directory>, as the program unit_<directory>.
file(GLOB directories CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
list(REMOVE_ITEM directories main.cpp)
foreach(directory ${directories})
  file(GLOB sources CONFIGURE_DEPENDS unit/${directory}/*.cpp)
  add_executable(unit_${directory} ${sources})
  target_link_libraries(unit_${directory} PRIVATE unit_main mq_${directory} sim_env rapidcheck)
  target_compile_options(unit_${directory} PRIVATE -O0) # Optimising assertions takes longer than running them.
  add_test(NAME ${directory} COMMAND unit_${directory})
endforeach()

add_library(stepped_clock MODULE faults/stepped_clock.cpp)
set_target_properties(stepped_clock PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(print_properties clients/print_properties.cpp)
target_include_directories(print_properties PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(print_properties PRIVATE mq_tools)
set_target_properties(print_properties PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(schema_driver schema/schema_driver.cpp)
target_include_directories(schema_driver PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(schema_driver PRIVATE mq_schema)
set_target_properties(schema_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(bench)
add_subdirectory(fuzz)
