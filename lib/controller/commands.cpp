#include "controller/commands.h"

#include "base/text.h"
#include "controller/placement.h"

namespace mq::controller {
namespace {

using metadata::contains;
using metadata::Partition;
using metadata::Topic;

void keep_unchanged(PartitionId /*id*/, Partition& /*partition*/) {}

std::unexpected<Error> make_unknown_topic_error() {
  return make_error(ErrorCode::unknown_topic_or_partition, "the topic or partition does not exist");
}

// Applies an append or subtract `edit` to the effective value `current_value`.
std::string apply_list_edit(std::string_view current_value, const AlterConfigs::Edit& edit) {
  auto list_elements = split_text(current_value, ',');
  for (const std::string_view element : split_text(edit.value, ',')) {
    if (edit.operation == AlterConfigs::Operation::subtract) {
      std::erase(list_elements, element);
    } else if (!contains(list_elements, element)) {
      list_elements.push_back(element);
    }
  }
  std::string joined_elements;
  for (const std::string_view element : list_elements)
    joined_elements.append(joined_elements.empty() ? "" : ",").append(element);
  return joined_elements;
}

Result<> apply_edit(ConfigValues& values, ConfigScope scope, const AlterConfigs::Edit& edit,
                    const LayeredConfig& current_config) {
  using enum AlterConfigs::Operation;
  const ConfigKey* named_key = find_config_key(scope, edit.name);
  if (edit.operation == unset && named_key) {
    values.erase(edit.name);
    return {};
  }
  std::string value = edit.operation == unset ? "1" : edit.value;  // Any value resolves an alias to its name.
  if (named_key && edit.operation != set) {
    if (named_key->kind != ConfigKey::Kind::choices)
      return make_error(ErrorCode::invalid_config, "{} is not a list", edit.name);
    value = apply_list_edit(values.contains(edit.name) ? values[edit.name] : current_config.get_value(*named_key).text,
                            edit);
  }
  if (edit.operation == unset && !validate_config(scope, edit.name, value)) return {};  // An unknown config is not set.
  auto [name, validated_value] = MQ_TRY(validate_config(scope, edit.name, value));
  if (scope == ConfigScope::broker && !find_config_key(scope, name)->is_dynamic()) {
    return make_error(ErrorCode::invalid_request, "{} is not a dynamic config: set it when the broker starts", name);
  }
  values.erase(name);
  if (edit.operation != unset) values.emplace(std::move(name), std::move(validated_value));
  return {};
}

// A member whose heartbeat interval reaches its session timeout would be removed again and again.
Result<> check_heartbeat_intervals(const LayeredConfig& config) {
  constexpr std::string_view suffix = "heartbeat.interval.ms";
  for (const ConfigKey& interval_key : get_config_keys()) {
    const std::string_view name = interval_key.get_group_name();
    if (!name.ends_with(suffix)) continue;
    const std::string timeout_name = fmt::format("{}session.timeout.ms", name.substr(0, name.size() - suffix.size()));
    if (!config.group->contains(name) && !config.group->contains(timeout_name)) continue;
    const std::string_view interval = config.get_value(interval_key).text;
    const std::string_view timeout = config.get_string("group." + timeout_name);
    if (parse_integer<std::int64_t>(interval) < parse_integer<std::int64_t>(timeout)) continue;
    return make_error(ErrorCode::invalid_config, "{}={} must be less than {}={}", name, interval, timeout_name,
                      timeout);
  }
  return {};
}

std::int32_t get_default_replication_factor(const PendingMetadata& pending_metadata,
                                            std::int32_t configured_node_count) {
  const metadata::Image& image = pending_metadata.get_image();
  const std::int64_t node_count = std::max<std::int64_t>(
      configured_node_count - std::ssize(image.get_removed_brokers()), std::ssize(image.get_brokers()));
  return pending_metadata.get_config().get<"default.replication.factor">().value_or(
      std::min<std::int64_t>(3, node_count));
}

void start_reassignment(Partition& partition, const NodeIds& target_replicas) {
  if (partition.original_replicas.empty()) partition.original_replicas = partition.replicas;
  partition.target_replicas = target_replicas;
  for (const NodeId node : target_replicas) {
    if (!contains(partition.replicas, node)) partition.replicas.push_back(node);
  }
}

class CommandExecutor {
 public:
  CommandExecutor(PendingMetadata& pending_metadata, std::int32_t configured_node_count)
      : pending_metadata_(pending_metadata),
        image_(pending_metadata.get_image()),
        configured_node_count_(configured_node_count) {}

  Result<CommandResult> operator()(const CreateTopic& command) {
    MQ_TRY(metadata::check_topic_name(command.name));
    if (const Topic* existing_topic = image_.find_topic(command.name)) {
      if (existing_topic->id == command.id) return make_creation_result(*existing_topic);
      return make_error(ErrorCode::topic_already_exists, "topic '{}' already exists", command.name);
    }
    ConfigValues values;
    for (const auto& [name, value] : command.configs) {
      values.insert(MQ_TRY(validate_config(ConfigScope::topic, name, value)));
    }

    std::int32_t partition_count =
        command.partitions == -1 ? pending_metadata_.get_config().get<"num.partitions">() : command.partitions;
    std::int32_t replica_count = command.replication_factor == -1
                                     ? get_default_replication_factor(pending_metadata_, configured_node_count_)
                                     : command.replication_factor;
    if (!command.assignment.empty()) {
      partition_count = command.assignment.size();
      replica_count = command.assignment.front().size();
    } else if (replica_count < 1) {
      return make_error(ErrorCode::invalid_replication_factor, "the replication factor has to be at least 1, not {}",
                        replica_count);
    } else if (partition_count < 1) {
      return make_error(ErrorCode::invalid_partitions, "the number of partitions has to be at least 1, not {}",
                        partition_count);
    }
    auto assignment = MQ_TRY(make_assignment(partition_count, replica_count, command.assignment));
    pending_metadata_.append_record(metadata::TopicRecord{command.id, command.name, metadata::to_list(values)});
    for (NodeIds& replicas : assignment) pending_metadata_.add_partition(command.id, std::move(replicas));
    return make_creation_result(*image_.find_topic(command.id));
  }

  Result<CommandResult> operator()(const DeleteTopic& command) {
    if (image_.find_topic(command.id)) pending_metadata_.append_record(metadata::TopicRemoval{command.id});
    return {};
  }

  Result<CommandResult> operator()(const CreatePartitions& command) {
    const Topic* topic = image_.find_topic(command.id);
    if (!topic) return make_unknown_topic_error();
    if (command.partitions <= topic->size()) return {};  // The sender has validated the count, so this is a retry.
    const Partition& first_partition = *topic->partitions.front();
    const std::int32_t replica_count =
        (first_partition.target_replicas.empty() ? first_partition.replicas : first_partition.target_replicas).size();
    auto assignment = MQ_TRY(make_assignment(command.partitions - topic->size(), replica_count, command.assignment));
    for (NodeIds& replicas : assignment) pending_metadata_.add_partition(command.id, std::move(replicas));
    return {};
  }

  Result<CommandResult> operator()(const AlterConfigs& command) {
    const Topic* topic = image_.find_topic(command.topic);
    if (command.topic.is_valid() && !topic) return make_unknown_topic_error();
    ConfigValues values;
    if (!command.replace_all && topic) values = topic->configs;
    if (!command.replace_all && !topic && image_.get_broker_configs().contains(command.node)) {
      values = image_.get_broker_configs().at(command.node);
    }
    for (const auto& edit : command.edits) {
      MQ_TRY(apply_edit(values, topic ? ConfigScope::topic : ConfigScope::broker, edit,
                        pending_metadata_.get_config(topic)));
    }
    if (topic) {
      pending_metadata_.append_record(metadata::TopicRecord{topic->id, topic->name, metadata::to_list(values)});
      pending_metadata_.change_topic(command.topic, keep_unchanged);
      return {};
    }
    for (const char* name : {"min.insync.replicas", "unclean.leader.election.enable"}) {
      if (command.node.is_valid() && values.contains(name)) {
        return make_error(ErrorCode::invalid_config,
                          "{} can be set for a topic or for all brokers, but not for one broker", name);
      }
    }
    pending_metadata_.append_record(metadata::BrokerConfigRecord{command.node, metadata::to_list(values)});
    pending_metadata_.change_all_partitions(keep_unchanged);
    return {};
  }

  Result<CommandResult> operator()(const ElectLeader& command) {
    const Partition* partition = image_.find_partition(command.id);
    if (!partition) return make_unknown_topic_error();
    const NodeId preferred_leader = partition->replicas.front();
    if (command.allows_unclean_election ? partition->leader.is_valid() : partition->leader == preferred_leader) {
      return make_error(ErrorCode::election_not_needed, "broker {} is already the leader", partition->leader);
    }
    if (command.allows_unclean_election) {
      pending_metadata_.change_partition(command.id, [&](PartitionId id, Partition& updated_partition) {
        complete_reassignment_and_elect_leader(updated_partition, id, image_, Election::unclean);
      });
      if (image_.find_partition(command.id)->leader.is_valid()) return {};
      return make_error(ErrorCode::eligible_leaders_not_available,
                        "every replica is offline or on a broker that is down: `mq cluster --check` reports the cause");
    }
    if (!contains(partition->isr, preferred_leader)) {
      return make_error(ErrorCode::preferred_leader_not_available, "the preferred replica, {}, is not in sync",
                        preferred_leader);
    }
    pending_metadata_.change_partition(
        command.id, [&](PartitionId, Partition& updated_partition) { updated_partition.leader = preferred_leader; });
    return {};
  }

  Result<CommandResult> operator()(const ReassignPartition& command) {
    const Partition* partition = image_.find_partition(command.id);
    if (!partition) return make_unknown_topic_error();
    if (command.replicas.empty()) return cancel_reassignment(command.id, *partition);
    MQ_TRY(check_placement(image_, command.replicas));
    pending_metadata_.change_partition(command.id, [&](PartitionId, Partition& updated_partition) {
      start_reassignment(updated_partition, command.replicas);
    });
    return {};
  }

  Result<CommandResult> operator()(const ReserveProducerIds& command) {
    const ProducerId first_id = image_.get_next_producer_id() + command.skipped_id_count;
    pending_metadata_.append_record(metadata::ProducerIdsRecord{first_id + ReserveProducerIds::block_size});
    return CommandResult{.first_producer_id = first_id};
  }

  Result<CommandResult> operator()(const ControlledShutdown& command) {
    const metadata::Broker* broker = image_.find_broker(command.node);
    if (!broker || broker->epoch != command.epoch) return {};
    if (command.generation > broker->generation) {
      metadata::Broker updated_broker = *broker;
      updated_broker.generation = command.generation;
      pending_metadata_.append_record(std::move(updated_broker));
    }
    deactivate_broker(pending_metadata_, command.node, metadata::Broker::State::shut_down);
    return {};
  }

  Result<CommandResult> operator()(const RemoveBroker& command) {
    if (image_.get_removed_brokers().contains(command.node)) return {};
    if (!image_.find_broker(command.node))
      return make_error(ErrorCode::broker_id_not_registered, "there is no broker {}", command.node);
    // Any four of the other brokers may be the remaining voters.
    const auto fenced_count =
        std::ranges::count_if(image_.get_brokers(), [](const auto& entry) { return !entry.second.is_alive(); });
    if (image_.is_alive(command.node) &&
        2 * fenced_count >= std::min<std::int64_t>(std::ssize(image_.get_brokers()) - 1, 4)) {
      return make_error(
          ErrorCode::invalid_request,
          "too few other brokers are alive to remove voter {}: restart or remove the {} dead brokers first",
          command.node, fenced_count);
    }
    if (image_.get_brokers().size() == 1)
      return make_error(ErrorCode::invalid_request, "broker {} is the only broker", command.node);
    for (const Topic* topic : image_.get_topics()) {
      if (std::ranges::any_of(topic->partitions,
                              [&](const auto& entry) { return contains(entry->replicas, command.node); })) {
        return make_error(ErrorCode::invalid_request, "broker {} still has replicas of {}: drain it first",
                          command.node, topic->name);
      }
    }
    pending_metadata_.append_record(metadata::BrokerRemoval{command.node});
    return {};
  }

  Result<CommandResult> operator()(const AlterUser& command) {
    metadata::UserRecord user{command.name, image_.get_security_image()->get_credentials(command.name)};
    if (user.credentials.empty() && command.credential)
      MQ_TRY(check_security_limit(image_.get_security_image()->users.size(), "users"));
    // PLAIN checks the first credential, so the new credential is inserted first.
    std::erase_if(user.credentials, [&](const security::Credential& entry) { return entry.hash == command.hash; });
    if (command.credential) user.credentials.insert(user.credentials.begin(), *command.credential);
    pending_metadata_.append_record(std::move(user));
    return {};
  }

  Result<CommandResult> operator()(const AlterAcls& command) {
    for (const security::Acl& acl : command.removed_acls)
      pending_metadata_.append_record(metadata::AclRecord{acl, false});
    for (const security::Acl& acl : command.added_acls) {
      if (image_.get_security_image()->acls.contains(acl)) continue;
      MQ_TRY(check_security_limit(image_.get_security_image()->acls.size(), "ACLs"));
      pending_metadata_.append_record(metadata::AclRecord{acl});
    }
    return {};
  }

  Result<CommandResult> operator()(const AlterGroupConfigs& command) {
    MQ_TRY(check_brokers_upgraded("group configs"));
    const auto entry = image_.get_group_configs().find(command.group);
    const bool has_configs = entry != image_.get_group_configs().end();
    ConfigValues values = has_configs && !command.replace_all ? entry->second : ConfigValues();
    for (const auto& edit : command.edits)
      MQ_TRY(apply_edit(values, ConfigScope::group, edit, pending_metadata_.get_config()));
    if (!has_configs && !values.empty())
      MQ_TRY(check_security_limit(std::ssize(image_.get_group_configs()), "groups with configs"));
    LayeredConfig config = pending_metadata_.get_config();
    config.group = &values;
    MQ_TRY(check_heartbeat_intervals(config));
    pending_metadata_.append_record(metadata::GroupConfigRecord{command.group, metadata::to_list(values)});
    return {};
  }

  Result<CommandResult> operator()(const AlterQuotas& command) {
    MQ_TRY(check_brokers_upgraded("quotas"));
    for (const metadata::QuotaRecord& change : command.changes) {
      if (change.rate > 0 && !image_.get_quotas()->contains(change.entity))
        MQ_TRY(check_security_limit(std::ssize(*image_.get_quotas()), "quota entities"));
    }
    for (const metadata::QuotaRecord& change : command.changes) pending_metadata_.append_record(change);
    return {};
  }

 private:
  // A broker of format 1, which registers no retention configs, cannot read newer types of records.
  [[nodiscard]] Result<> check_brokers_upgraded(std::string_view feature_name) const {
    for (const auto& [id, broker] : image_.get_brokers()) {
      if (broker.retention_configs) continue;
      return make_error(ErrorCode::unsupported_version, "{} require broker {} to be upgraded first", feature_name, id);
    }
    return {};
  }

  [[nodiscard]] Result<> check_security_limit(std::int64_t count, std::string_view entity_name) const {
    if (count < pending_metadata_.get_config().get<"max.acls">()) return {};
    return make_error(ErrorCode::policy_violation, "there are {} {} already (max.acls)", count, entity_name);
  }

  static CommandResult make_creation_result(const Topic& topic) {
    return {.partitions = topic.size(), .replication_factor = std::int32_t(topic.partitions.front()->replicas.size())};
  }

  Result<std::vector<NodeIds>> make_assignment(std::int32_t partition_count, std::int32_t replica_count,
                                               const std::vector<NodeIds>& manual_assignment) {
    if (const auto max_partitions = pending_metadata_.get_config().get<"max.partitions">();
        image_.get_partition_count() + partition_count > max_partitions) {
      return make_error(ErrorCode::policy_violation, "{} more partitions would exceed the limit of {} (max.partitions)",
                        partition_count, max_partitions);
    }
    if (manual_assignment.empty()) return assign_replicas(image_, partition_count, replica_count);
    if (std::ssize(manual_assignment) != partition_count) {
      return make_error(ErrorCode::invalid_replica_assignment, "{} partitions are added, but {} are assigned",
                        partition_count, manual_assignment.size());
    }
    for (const NodeIds& replicas : manual_assignment) {
      MQ_TRY(check_placement(image_, replicas));
      if (std::ssize(replicas) != replica_count) {
        return make_error(ErrorCode::invalid_replica_assignment, "every partition has to have {} replicas",
                          replica_count);
      }
    }
    return manual_assignment;
  }

  Result<CommandResult> cancel_reassignment(PartitionId id, const Partition& partition) {
    if (partition.target_replicas.empty())
      return make_error(ErrorCode::no_reassignment_in_progress, "partition {} has no reassignment in progress",
                        id.index);
    const NodeIds original_replicas = partition.original_replicas;
    if (std::ranges::none_of(original_replicas, [&](NodeId node) { return contains(partition.isr, node); })) {
      return make_error(ErrorCode::invalid_replica_assignment, "no original replica of partition {} is in sync",
                        id.index);
    }
    pending_metadata_.change_partition(id, [&](PartitionId, Partition& updated_partition) {
      for (const NodeId node : std::exchange(updated_partition.replicas, original_replicas)) {
        if (!contains(original_replicas, node)) remove_from_isr(updated_partition, node, DataLoss::certain);
      }
      updated_partition.original_replicas.clear();
      updated_partition.target_replicas.clear();
    });
    return {};
  }

  PendingMetadata& pending_metadata_;
  const metadata::Image& image_;
  std::int32_t configured_node_count_;
};

}  // namespace

CommandResult execute_command(PendingMetadata& pending_metadata, const Command& command,
                              std::int32_t configured_node_count) {
  auto result = std::visit(CommandExecutor(pending_metadata, configured_node_count), command);
  return result ? std::move(*result) : CommandResult{result.error().code, std::move(result.error().message)};
}

void add_internal_topic_replicas(PendingMetadata& pending_metadata, std::int32_t configured_node_count) {
  for (const std::string_view name :
       {metadata::offsets_topic, metadata::transactions_topic, metadata::share_state_topic, metadata::schemas_topic}) {
    const Topic* topic = pending_metadata.get_image().find_topic(name);
    if (!topic || !pending_metadata.get_image().is_broker_managed(name)) continue;
    const std::int32_t replica_count =
        metadata::get_internal_topic_config(name, pending_metadata.get_config())
            .replication_factor.value_or(get_default_replication_factor(pending_metadata, configured_node_count));
    pending_metadata.change_topic(topic->id, [&](PartitionId id, Partition& partition) {
      const NodeIds current_replicas =
          partition.target_replicas.empty() ? partition.replicas : partition.target_replicas;
      const NodeIds target_replicas =
          extend_placement(pending_metadata.get_image(), current_replicas, id.index, replica_count);
      if (target_replicas != current_replicas) start_reassignment(partition, target_replicas);
    });
  }
}

void deactivate_broker(PendingMetadata& pending_metadata, NodeId node, metadata::Broker::State state) {
  metadata::Broker broker = *pending_metadata.get_image().find_broker(node);
  if (std::exchange(broker.state, state) == state) return;
  pending_metadata.append_record(std::move(broker));
  pending_metadata.change_all_partitions(
      [&](PartitionId, Partition& partition) { remove_from_isr(partition, node, DataLoss::none); });
}

}  // namespace mq::controller
