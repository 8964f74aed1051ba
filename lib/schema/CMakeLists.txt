# The static initializers of libprotobuf would run at every start of mq. In this copy of the archive they are in
# ordinary sections, which protobuf/library.cpp runs on first use.
find_library(protobuf_archive libprotobuf.a REQUIRED)
# Under clang, CMAKE_OBJCOPY is LLVM's, which keeps a section's type. The section would then replace .init_array.
find_program(gnu_objcopy objcopy REQUIRED)
set(deferred_archive ${CMAKE_CURRENT_BINARY_DIR}/libprotobuf_deferred.a)
set(flags alloc,load,contents,data)
add_custom_command(
  OUTPUT ${deferred_archive} DEPENDS ${protobuf_archive} VERBATIM
  COMMAND ${gnu_objcopy} --rename-section .init_array.00101=protobuf_init_101,${flags}
          --rename-section .init_array.00102=protobuf_init_102,${flags}
          --rename-section .init_array=protobuf_init_default,${flags} ${protobuf_archive} ${deferred_archive})
add_custom_target(deferred_protobuf DEPENDS ${deferred_archive})

mq_library(mq_format libre2.a ${deferred_archive} PUBLIC mq_record libboost_json.a)
add_dependencies(mq_schema deferred_protobuf)
