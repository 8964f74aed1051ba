# mq_library([library...] [PUBLIC library...])
#
# Declares the current directory of lib/ as the target mq_<directory>. Libraries are linked PRIVATE, except those after
# PUBLIC, which its headers include. Its include path has only its own headers and those that its dependencies export,
# so an include against the dependency order does not compile.
function(mq_library)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" PUBLIC)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/include/${name} SYMBOLIC)
  if(sources)
    add_library(mq_${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(mq_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(mq_${name} ${scope} ${CMAKE_CURRENT_BINARY_DIR}/include)
  target_link_libraries(mq_${name} ${scope} ${arg_PUBLIC} PRIVATE ${arg_UNPARSED_ARGUMENTS})
endfunction()

# Defines MQ_LATE_<name> in `target` as the soname of a library that is loaded on first use: see base/dynamic_loader.h.
function(mq_load_late target name)
  find_library(link_${name} ${name} REQUIRED)
  file(READ_SYMLINK ${link_${name}} soname)
  string(REGEX MATCH "[^/]*\\.so\\.[0-9]+" soname ${soname}) # The link may name the file with its full version.
  target_compile_definitions(${target} PRIVATE MQ_LATE_${name}="${soname}")
  set_property(GLOBAL APPEND PROPERTY late_libraries ${soname})
endfunction()

# Sets `output` to the mangled name under which the shared library `name` exports the C++ function `signature`.
function(mq_find_symbol output name signature)
  find_library(link_${name} ${name} REQUIRED)
  foreach(style demangle no-demangle)
    execute_process(
      COMMAND ${CMAKE_NM} --dynamic --defined-only --no-sort --format=just-symbols --${style} ${link_${name}}
      OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX REPLACE "[][]" "" symbols "${symbols}") # Square brackets would join list elements.
    string(REPLACE "\n" ";" symbols_${style} "${symbols}")
  endforeach()
  list(FIND symbols_demangle "${signature}" index)
  if(index EQUAL -1)
    message(FATAL_ERROR "${link_${name}} does not export ${signature}")
  endif()
  list(GET symbols_no-demangle ${index} symbol)
  set(${output} ${symbol} PARENT_SCOPE)
endfunction()
