file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(mq ${sources})
target_include_directories(mq PRIVATE .)
target_compile_definitions(mq PRIVATE MQ_VERSION="${PROJECT_VERSION}")

foreach(library ${libraries})
  cmake_path(GET library PARENT_PATH directory)
  cmake_path(GET directory FILENAME directory)
  target_link_libraries(mq PRIVATE mq_${directory})
endforeach()
target_link_options(mq PRIVATE LINKER:--as-needed)

# Most of an idle broker's memory is mapped code and relocations, so a release keeps both dense.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  # The packed relocations of Debian's mold do not load.
  target_link_options(mq PRIVATE -fuse-ld=bfd -static-libstdc++ -static-libgcc
    LINKER:--gc-sections,-z,pack-relative-relocs)
  # The code that runs only at start is optimized for size.
  target_compile_options(mq PRIVATE -Os)
  target_compile_options(mq_launcher PRIVATE -Os)
  # The linker keeps the first copy of an inline function. So the code that every broker runs is first on the command
  # line, then the code that runs on demand, and then the code that is optimized for size.
  foreach(name base broker codec config controller env metadata network quorum record replication security storage)
    target_link_options(mq PRIVATE $<FILTER:$<TARGET_OBJECTS:mq_${name}>,EXCLUDE,unity_on_demand>)
  endforeach()
  foreach(name broker coordinator http oauth format inspect schema client tools mirror)
    target_link_options(mq PRIVATE $<TARGET_OBJECTS:mq_${name}>) # CMake drops the repeated objects.
  endforeach()
endif()
