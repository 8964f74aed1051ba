#include "tools/line_encoder.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"

namespace mq::tools {
namespace {

// With more threads, reading and sending are the limit.
constexpr unsigned max_encoder_thread_count = 4;
// Fewer bytes take too little time to be worth starting a thread.
constexpr std::size_t min_bytes_per_encoder_thread = 32 << 10;
// Defaults can make a value much larger than its line.
constexpr std::size_t max_output_size_per_thread = 4 << 20;

}  // namespace

Result<LineEncoder> LineEncoder::make(const WriterSchemas& schemas, const format::Format& format) {
  LineEncoder line_encoder;
  const std::size_t worker_count = schemas.value ? std::min(get_core_count(), max_encoder_thread_count) : 0;
  while (line_encoder.workers_.size() < worker_count) {
    RecordEncoder encoder = MQ_TRY(RecordEncoder::make(schemas, format));
    // An empty value needs a non-null view too.
    line_encoder.workers_.emplace_back(std::move(encoder)).output.reserve(1);
  }
  return line_encoder;
}

Result<> LineEncoder::Worker::encode_lines(std::span<const std::string_view> lines) {
  output.clear();
  value_sizes.clear();
  for (const std::string_view line : lines) {
    format::ParsedRecord record{.value = line};
    MQ_TRY(encoder.encode_record(record));
    output.append(*record.value);
    value_sizes.push_back(record.value->size());
    if (output.size() >= max_output_size_per_thread) break;
  }
  return {};
}

std::span<const std::string_view> LineEncoder::encode_lines(std::span<const std::string_view> lines) {
  const std::size_t byte_count = lines.back().end() - lines.front().begin();
  const std::size_t worker_count = std::clamp(byte_count / min_bytes_per_encoder_thread, 1UZ, workers_.size());
  const auto get_first_line = [&](std::size_t worker_index) { return lines.size() * worker_index / worker_count; };
  std::ignore = for_each_in_parallel(worker_count, max_encoder_thread_count, [&](std::size_t index) {
    return workers_[index].encode_lines(lines.first(get_first_line(index + 1)).subspan(get_first_line(index)));
  });

  values_.clear();
  for (std::size_t index = 0; index < worker_count && values_.size() == get_first_line(index); ++index) {
    for (const char* data = workers_[index].output.data(); const std::size_t size : workers_[index].value_sizes)
      values_.emplace_back(std::exchange(data, data + size), size);
  }
  return values_;
}

}  // namespace mq::tools
