cmake_minimum_required(VERSION 4.4)
project(mq VERSION 0.1.0 LANGUAGES CXX)

# Clang builds only the fuzzers.
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "mq requires GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer g++ and delete ${PROJECT_BINARY_DIR}.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # There are no modules, and scanning disables unity builds and ccache.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
# This warning depends on inlining decisions, and has false positives on std::expected (GCC bug 80635).
add_compile_options($<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:-Wno-maybe-uninitialized>)

# In a unity build every source is an included file, and so is taken for a header.
add_compile_options(-Wno-subobject-linkage)

find_package(Threads REQUIRED)

include(GNUInstallDirs)
include(cmake/libraries.cmake)

file(GLOB libraries CONFIGURE_DEPENDS lib/*/CMakeLists.txt)
foreach(library ${libraries})
  cmake_path(GET library PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()

add_subdirectory(cmd)

option(BUILD_TESTING "Build the tests and benchmarks" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(man)
include(cmake/install.cmake)
include(cmake/packaging.cmake)
