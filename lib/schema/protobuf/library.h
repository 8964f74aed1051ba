#pragma once

namespace google::protobuf {}

namespace mq::schema::protobuf {

namespace pb = google::protobuf;

// Runs the static initializers of libprotobuf once, and disables its logging. It must precede any other use of the
// library. See lib/schema/CMakeLists.txt.
void initialize_library();

}  // namespace mq::schema::protobuf
