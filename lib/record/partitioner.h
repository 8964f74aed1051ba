#pragma once
#include <cstdint>
#include <string_view>

namespace mq::record {

// The default partitioner of Kafka's Java client.
[[nodiscard]] std::int32_t compute_murmur2_partition(std::string_view key, std::int32_t partition_count);
// The default partitioner of librdkafka and kcat.
[[nodiscard]] std::int32_t compute_crc32_partition(std::string_view key, std::int32_t partition_count);

}  // namespace mq::record
