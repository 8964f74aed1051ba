#pragma once
#include "format/format.h"
#include "tools/client_config.h"
#include "tools/record_encoder.h"

namespace mq::tools {

// The key, headers, partition and timestamp of the job override the fields of the input records.
struct ProduceJob {
  enum class Report { none, text, json };

  std::string topic;
  std::vector<std::string> files;  // "-" is standard input.
  format::Format format;
  WriterSchemas schemas;
  std::optional<std::string> key;
  std::vector<std::pair<std::string, std::string>> headers;
  std::optional<std::int32_t> partition;
  std::optional<Timestamp> timestamp;
  bool ignore_partitions = false;
  bool ignore_timestamps = false;
  Report report = Report::none;
  std::optional<std::int64_t> count;  // Stops reading after this many records.
  bool is_synchronous = false;        // Sends each record only after the previous one has been acknowledged.
};

// Sends the files to the topic, and returns the exit status: 0 once every record has been acknowledged.
[[nodiscard]] Result<int> run_produce_job(const ProduceJob& job, const ClientConfig& client_config);

}  // namespace mq::tools
