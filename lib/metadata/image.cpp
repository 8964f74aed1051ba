#include "metadata/image.h"

#include <cctype>

#include "base/text.h"
#include "codec/codec.h"

namespace mq::metadata {
namespace {

constexpr std::size_t max_topic_name_length = 249;

ConfigValues to_values(const std::vector<NamedValue>& named_values) {
  ConfigValues values;
  for (const auto& [name, value] : named_values) values.emplace(name, value);
  return values;
}

}  // namespace

Result<> check_topic_name(std::string_view name) {
  const auto is_legal_character = [](unsigned char character) {
    return character < 0x80 && (std::isalnum(character) || character == '.' || character == '_' || character == '-');
  };
  if (name.empty() || name.size() > max_topic_name_length || name == "." || name == ".." ||
      !std::ranges::all_of(name, is_legal_character)) {
    return make_error(
        ErrorCode::invalid_topic_exception,
        "{} is not a topic name: use 1 to {} ASCII letters, digits, '.', '_' and '-', other than '.' or '..'",
        quote(name), max_topic_name_length);
  }
  return {};
}

const Broker* Image::find_broker(NodeId id) const {
  const auto entry = brokers_.find(id);
  return entry == brokers_.end() ? nullptr : &entry->second;
}

bool Image::is_alive(NodeId id) const {
  const Broker* broker = find_broker(id);
  return broker && broker->is_alive();
}

bool Image::can_serve(NodeId node, PartitionId id) const {
  const Broker* broker = find_broker(node);
  return broker && broker->is_alive() && !std::ranges::binary_search(broker->offline_replicas, id);
}

bool Image::can_append(NodeId node, PartitionId id) const {
  return can_serve(node, id) && !std::ranges::binary_search(find_broker(node)->unwritable_replicas, id);
}

const Topic* Image::find_topic(Uuid id) const {
  const auto* topic = topics_.find(id);
  return topic ? topic->get() : nullptr;
}

const Topic* Image::find_topic(std::string_view name) const {
  const Uuid* id = topic_ids_.find(name);
  return id ? find_topic(*id) : nullptr;
}

const Partition* Image::find_partition(PartitionId id) const {
  const Topic* topic = find_topic(id.topic);
  return topic ? topic->find_partition(id.index) : nullptr;
}

std::vector<const Topic*> Image::get_topics() const {
  std::vector<const Topic*> topics;
  topics_.for_each([&](const auto& topic) { topics.push_back(topic.get()); });
  std::ranges::sort(topics, {}, &Topic::name);
  return topics;
}

std::vector<const Topic*> Image::get_topics_changed_since(const Image& previous_image) const {
  std::vector<const Topic*> changed_topics;
  topics_.for_each_not_shared_with(previous_image.topics_, [&](const auto& topic) {
    if (previous_image.find_topic(topic->id) != topic.get()) changed_topics.push_back(topic.get());
  });
  return changed_topics;
}

std::vector<const Topic*> Image::get_topics_removed_since(const Image& previous_image) const {
  std::vector<const Topic*> removed_topics = previous_image.get_topics_changed_since(*this);
  std::erase_if(removed_topics, [this](const Topic* topic) { return find_topic(topic->id) != nullptr; });
  return removed_topics;
}

bool Image::has_regressed_since(const Image& previous_image) const {
  for (const auto& [id, previous_entry] : previous_image.brokers_) {
    const Broker* current_entry = find_broker(id);
    if (!current_entry ? !removed_brokers_.contains(id)
                       : current_entry->epoch < previous_entry.epoch ||
                             (current_entry->epoch == previous_entry.epoch &&
                              current_entry->incarnation != previous_entry.incarnation)) {
      return true;
    }
  }
  for (const Topic* previous_entry : previous_image.get_topics()) {
    for (std::int32_t index = 0; find_topic(previous_entry->id) && index < previous_entry->size(); ++index) {
      const Partition* current_entry = find_partition({previous_entry->id, index});
      if (!current_entry || current_entry->partition_epoch < previous_entry->find_partition(index)->partition_epoch ||
          current_entry->leader_epoch < previous_entry->find_partition(index)->leader_epoch) {
        return true;
      }
    }
  }
  return false;
}

LayeredConfig Image::get_config(NodeId node, const ConfigValues& static_configs, const Topic* topic) const {
  const auto find_layer = [this](NodeId id) {
    const auto entry = broker_configs_.find(id);
    return entry == broker_configs_.end() ? nullptr : &entry->second;
  };
  return {.topic = topic ? &topic->configs : nullptr,
          .dynamic_broker = node.is_valid() ? find_layer(node) : nullptr,
          .dynamic_default = find_layer(NodeId{}),
          .static_broker = &static_configs};
}

bool Image::is_broker_managed(std::string_view topic) const {
  if (topic != schemas_topic) return is_internal(topic);
  return std::ranges::any_of(brokers_, [](const auto& entry) { return entry.second.serves_schema_registry; });
}

LayeredConfig Image::get_group_config(std::string_view group, const ConfigValues& static_configs) const {
  const auto entry = group_configs_->find(group);
  return {.static_broker = &static_configs, .group = entry == group_configs_->end() ? nullptr : &entry->second};
}

void Image::apply_metadata_record(const Record& record) {
  const Overloaded apply_record{
      [this](const Broker& broker) { brokers_[broker.id] = broker; },
      [this](const TopicRecord& change) {
        Topic& topic = copy_if_shared(topics_[change.id]);
        topic.id = change.id;
        topic.name = change.name;
        topic.configs = to_values(change.configs);
        topic_ids_[change.name] = change.id;
      },
      [this](const TopicRemoval& removal) {
        const Topic* removed_topic = find_topic(removal.id);
        MQ_CHECK(removed_topic);
        partition_count_ -= removed_topic->size();
        topic_ids_.erase(removed_topic->name);
        topics_.erase(removal.id);
      },
      [this](const PartitionRecord& change) {
        MQ_CHECK(find_topic(change.id.topic) && change.id.index <= find_topic(change.id.topic)->size());
        Topic& topic = copy_if_shared(topics_[change.id.topic]);
        if (change.id.index == topic.size()) {
          topic.partitions.emplace_back();
          ++partition_count_;
        }
        topic.partitions[change.id.index] = std::make_shared<Partition>(change.partition);
      },
      [this](const BrokerConfigRecord& change) { broker_configs_[change.node] = to_values(change.configs); },
      [this](const ProducerIdsRecord& change) { next_producer_id_ = change.next_producer_id; },
      [this](const BrokerRemoval& removal) {
        brokers_.erase(removal.node);
        broker_configs_.erase(removal.node);
        removed_brokers_.insert(removal.node);
      },
      [this](const UserRecord& change) {
        auto& users = copy_if_shared(security_image_).users;
        change.credentials.empty() ? void(users.erase(change.name)) : void(users[change.name] = change.credentials);
      },
      [this](const AclRecord& change) {
        auto& acls = copy_if_shared(security_image_).acls;
        change.is_present ? void(acls.insert(change.acl)) : void(acls.erase(change.acl));
      },
      [this](const GroupConfigRecord& change) {
        GroupConfigs& groups = copy_if_shared(group_configs_);
        change.configs.empty() ? void(groups.erase(change.group))
                               : void(groups[change.group] = to_values(change.configs));
      },
      [this](const QuotaRecord& change) {
        QuotaTable& quotas = copy_if_shared(quotas_);
        auto& rates = quotas[change.entity];
        change.rate == 0 ? void(rates.erase(change.type)) : void(rates[change.type] = change.rate);
        if (rates.empty()) quotas.erase(change.entity);
      },
  };
  std::visit(apply_record, record);
}

std::vector<Record> Image::make_snapshot() const {
  std::vector<Record> records{ProducerIdsRecord{next_producer_id_}};
  for (const auto& [id, broker] : brokers_) records.emplace_back(broker);
  for (const NodeId node : removed_brokers_) records.emplace_back(BrokerRemoval{node});
  for (const auto& [name, credentials] : security_image_->users) records.emplace_back(UserRecord{name, credentials});
  for (const security::Acl& acl : security_image_->acls) records.emplace_back(AclRecord{acl});
  for (const auto& [id, values] : broker_configs_) records.emplace_back(BrokerConfigRecord{id, to_list(values)});
  for (const auto& [group, values] : *group_configs_) records.emplace_back(GroupConfigRecord{group, to_list(values)});
  for (const auto& [entity, rates] : *quotas_) {
    for (const auto& [type, rate] : rates) records.emplace_back(QuotaRecord{entity, type, rate});
  }
  for (const Topic* topic : get_topics()) {
    records.emplace_back(TopicRecord{topic->id, topic->name, to_list(topic->configs)});
    for (std::int32_t index = 0; index < topic->size(); ++index) {
      records.emplace_back(PartitionRecord{{topic->id, index}, *topic->partitions[index]});
    }
  }
  return records;
}

std::vector<NamedValue> to_list(const ConfigValues& values) {
  std::vector<NamedValue> named_values;
  for (const auto& [name, value] : values) named_values.push_back({name, value});
  return named_values;
}

std::string encode_records(const std::vector<Record>& records) { return codec::encode_message(records); }

Result<std::vector<Record>> decode_records(std::string_view bytes) {
  return codec::decode_message<std::vector<Record>>(bytes, {}, bytes.size());
}

}  // namespace mq::metadata
