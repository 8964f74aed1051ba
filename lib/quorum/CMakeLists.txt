# Linked statically, because the shared library brings libuv with it. `./dev` unpacks it where the system has none.
set(unpacked ${PROJECT_SOURCE_DIR}/build/libraft/usr)
find_path(RAFT_INCLUDE_DIR raft.h HINTS ${unpacked}/include REQUIRED)
find_library(RAFT_LIBRARY libraft.a HINTS ${unpacked}/lib/${CMAKE_LIBRARY_ARCHITECTURE} REQUIRED)

mq_library(mq_record ${RAFT_LIBRARY} PUBLIC mq_codec)
target_include_directories(mq_quorum SYSTEM PRIVATE ${RAFT_INCLUDE_DIR})
