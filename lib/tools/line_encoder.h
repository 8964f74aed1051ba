#pragma once
#include <span>
#include <string_view>
#include <vector>

#include "tools/record_encoder.h"

namespace mq::tools {

// Encodes a block of input lines, which are values without a key, on several threads.
class LineEncoder {
 public:
  [[nodiscard]] static Result<LineEncoder> make(const WriterSchemas& schemas, const format::Format& format);

  [[nodiscard]] bool is_active() const { return !workers_.empty(); }
  // Returns the values of a prefix of `lines`, which ends at the latest before a line that does not fit the schema.
  // They are valid until the next call. `lines` must be consecutive and not empty.
  [[nodiscard]] std::span<const std::string_view> encode_lines(std::span<const std::string_view> lines);

 private:
  struct Worker {
    // Fails at the first line that does not fit the schema.
    [[nodiscard]] Result<> encode_lines(std::span<const std::string_view> lines);

    RecordEncoder encoder;
    Buffer output;
    std::vector<std::size_t> value_sizes;
  };

  std::vector<Worker> workers_;
  std::vector<std::string_view> values_;
};

}  // namespace mq::tools
