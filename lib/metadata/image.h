#pragma once
#include <map>
#include <memory>
#include <mutex>

#include "config/layered_config.h"
#include "metadata/internal_topics.h"
#include "metadata/records.h"
#include "metadata/security_image.h"
#include "metadata/shared_map.h"

namespace mq::metadata {

// Applies Kafka's naming rule, which also makes `name` safe as a path component.
[[nodiscard]] Result<> check_topic_name(std::string_view name);

struct Topic {
  Uuid id;
  std::string name;
  ConfigValues configs;
  std::vector<std::shared_ptr<const Partition>> partitions;

  [[nodiscard]] std::int32_t size() const { return partitions.size(); }
  [[nodiscard]] const Partition* find_partition(std::int32_t index) const {
    return index >= 0 && index < size() ? partitions[index].get() : nullptr;
  }
};

using GroupConfigs = std::map<std::string, ConfigValues, std::less<>>;

// The cluster metadata at one index of the Raft log. A copy is cheap, and apply_metadata_record() never changes another
// copy. Pointers into an image are valid until it is changed or destroyed.
class Image {
 public:
  [[nodiscard]] const std::map<NodeId, Broker>& get_brokers() const { return brokers_; }
  [[nodiscard]] const Broker* find_broker(NodeId id) const;
  [[nodiscard]] bool is_alive(NodeId id) const;
  [[nodiscard]] const std::set<NodeId>& get_removed_brokers() const { return removed_brokers_; }
  // Returns true if `node` is alive and its replica of `id` is online.
  [[nodiscard]] bool can_serve(NodeId node, PartitionId id) const;
  // Returns true if can_serve() is true and appends to the replica do not fail.
  [[nodiscard]] bool can_append(NodeId node, PartitionId id) const;

  [[nodiscard]] const Topic* find_topic(Uuid id) const;
  [[nodiscard]] const Topic* find_topic(std::string_view name) const;
  [[nodiscard]] const Partition* find_partition(PartitionId id) const;
  // Returns true if only brokers may create, resize, delete and write to `topic`.
  [[nodiscard]] bool is_broker_managed(std::string_view topic) const;
  // Returns the topics sorted by name.
  [[nodiscard]] std::vector<const Topic*> get_topics() const;
  [[nodiscard]] std::vector<const Topic*> get_topics_changed_since(const Image& previous_image) const;
  [[nodiscard]] std::vector<const Topic*> get_topics_removed_since(const Image& previous_image) const;
  // Returns true if an epoch is lower than in `previous_image`, or one broker epoch identifies two incarnations.
  [[nodiscard]] bool has_regressed_since(const Image& previous_image) const;
  [[nodiscard]] std::int64_t get_partition_count() const { return partition_count_; }

  // The pointer changes whenever a credential or ACL changes.
  [[nodiscard]] std::shared_ptr<const SecurityImage> get_security_image() const { return security_image_; }

  [[nodiscard]] ProducerId get_next_producer_id() const { return next_producer_id_; }
  // Dynamic broker configs by node id; the entry for the invalid id holds the cluster-wide defaults.
  [[nodiscard]] const std::map<NodeId, ConfigValues>& get_broker_configs() const { return broker_configs_; }
  // Returns the effective configs on `node`, whose static configs are `static_configs`, and for `topic` if `topic` is
  // not null.
  [[nodiscard]] LayeredConfig get_config(NodeId node, const ConfigValues& static_configs,
                                         const Topic* topic = nullptr) const;

  [[nodiscard]] const GroupConfigs& get_group_configs() const { return *group_configs_; }
  // Returns the effective configs of `group`, on a broker with `static_configs`.
  [[nodiscard]] LayeredConfig get_group_config(std::string_view group, const ConfigValues& static_configs) const;

  // The pointer changes whenever a quota changes.
  [[nodiscard]] std::shared_ptr<const QuotaTable> get_quotas() const { return quotas_; }

  void apply_metadata_record(const Record& record);
  // Returns the records that rebuild this image from an empty image.
  [[nodiscard]] std::vector<Record> make_snapshot() const;

 private:
  std::map<NodeId, Broker> brokers_;
  std::set<NodeId> removed_brokers_;
  std::shared_ptr<SecurityImage> security_image_ = std::make_shared<SecurityImage>();
  SharedMap<Uuid, std::shared_ptr<Topic>> topics_;
  SharedMap<std::string, Uuid> topic_ids_;
  std::int64_t partition_count_ = 0;
  std::map<NodeId, ConfigValues> broker_configs_;
  std::shared_ptr<GroupConfigs> group_configs_ = std::make_shared<GroupConfigs>();
  std::shared_ptr<QuotaTable> quotas_ = std::make_shared<QuotaTable>();
  ProducerId next_producer_id_{0};
};

using ImagePtr = std::shared_ptr<const Image>;

// Thread-safe holder of the image that a broker serves from.
class CurrentImage {
 public:
  [[nodiscard]] ImagePtr get() const {
    const std::lock_guard lock(mutex_);
    return image_;
  }
  void set_image(ImagePtr image) {
    const std::lock_guard lock(mutex_);
    image_.swap(image);
  }

 private:
  mutable std::mutex mutex_;
  ImagePtr image_ = std::make_shared<Image>();
};

[[nodiscard]] std::vector<NamedValue> to_list(const ConfigValues& values);
[[nodiscard]] std::string encode_records(const std::vector<Record>& records);
[[nodiscard]] Result<std::vector<Record>> decode_records(std::string_view bytes);

}  // namespace mq::metadata
