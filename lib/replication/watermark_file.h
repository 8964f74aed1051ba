#pragma once
#include <map>

#include "base/uuid.h"
#include "env/disk.h"
#include "metadata/records.h"

// The file `high-watermarks`: a header line, and a line "DIRECTORY TOPIC-ID OFFSET" for each replica. At startup it
// restores the high watermarks, and detects lost records or metadata. Its values are lower bounds.
namespace mq::replication {

struct Watermark {
  Uuid topic;
  Offset offset;
  friend bool operator==(const Watermark&, const Watermark&) = default;
};

using Watermarks = std::map<TopicPartition, Watermark>;
using BrokerEpochs = std::map<NodeId, metadata::BrokerEpoch>;

struct WatermarkFile {
  std::int64_t generation = 0;       // Increases when `watermarks` change. See metadata::Broker::generation.
  std::uint64_t metadata_index = 0;  // The broker had applied the metadata log up to this index.
  Watermarks watermarks;
  // The brokers that were down when the file was written. Unless they have registered again, they hold no records that
  // a copy of this directory lacks. Empty (nullopt) after a clean shutdown, because the same is then true of all
  // brokers.
  std::optional<BrokerEpochs> down_peers;
  Timestamp write_time = 0;   // Zero if unknown.
  std::uint64_t boot_id = 0;  // See env::Disk::get_boot_id().

  friend bool operator==(const WatermarkFile&, const WatermarkFile&) = default;
  // A missing file reads as an empty WatermarkFile.
  [[nodiscard]] static Result<WatermarkFile> read(env::Disk& disk, const env::Path& directory);
  [[nodiscard]] Result<> write(env::Disk& disk, const env::Path& directory) const;
  // Returns true if the broker crashed and `directory`, which must have the current format, has no write-ahead log.
  [[nodiscard]] bool has_lost_write_ahead_log(env::Disk& disk, const env::Path& directory) const;
};

// Parses a directory name such as "orders-3".
[[nodiscard]] std::optional<TopicPartition> parse_directory_name(std::string_view name);

}  // namespace mq::replication
