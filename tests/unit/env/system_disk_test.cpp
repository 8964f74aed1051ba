#include <doctest/doctest.h>

#include <filesystem>

#include "env/clock.h"
#include "env/nonblocking_read_scope.h"

namespace mq::env {
namespace {

TEST_CASE("a nonblocking scope defers the lookup of a path that is not cached") {
  const Path path = std::filesystem::current_path() / get_system_clock().generate_uuid().to_string();
  std::vector<ErrorCode> errors;
  const auto open_file = [&] {
    return errors.emplace_back(get_error_code(get_system_disk().open(path, OpenMode::read)));
  };
  CHECK(run_with_prefetch(open_file) == ErrorCode::not_found);
  CHECK(errors.front() == ErrorCode::would_block);
}

}  // namespace
}  // namespace mq::env
