#include "tools/manifest.h"

#include "base/text.h"
#include "base/units.h"
#include "tools/session.h"
#include "tools/strimzi.h"
#include "tools/yaml.h"

namespace mq::tools {
namespace {

constexpr std::int32_t max_declared_partitions = std::numeric_limits<std::int32_t>::max();

// Reads NAME, NAME:PARTITIONS or `NAME: PARTITIONS`.
Result<DeclaredTopic> read_short_topic(const Yaml& entry) {
  Yaml partitions{.location = entry.location, .name = "partitions", .text = entry.text};
  DeclaredTopic topic{.spec = {entry.name}, .location = entry.location, .is_create_only = true};
  bool has_partitions = entry.kind == Yaml::Kind::text;
  if (entry.name.empty()) {
    const std::size_t colon_index = entry.text.find(':');
    has_partitions = colon_index != std::string::npos;
    topic.spec.name = entry.text.substr(0, colon_index);
    partitions.text = trim_whitespace(std::string_view(entry.text).substr(colon_index + 1));
  }
  if (has_partitions) topic.spec.partitions = MQ_TRY(partitions.parse_count(max_declared_partitions));
  return topic;
}

Result<DeclaredTopic> read_topic(const Yaml& entry, const std::string& path) {
  const std::initializer_list<std::string_view> field_names{
      "name", "partitions", "replication-factor", "replication_factor", "config", "configs", "records"};
  if (entry.kind == Yaml::Kind::text || entry.kind == Yaml::Kind::empty) return read_short_topic(entry);
  if (entry.name.empty() && entry.kind == Yaml::Kind::map && entry.children.size() == 1) {
    const Yaml& pair = entry.children.front();
    const bool has_count = pair.kind == Yaml::Kind::empty || parse_integer<std::int64_t>(pair.text);
    if (has_count && std::ranges::count(field_names, pair.name) == 0) return read_short_topic(pair);
  }
  MQ_TRY(entry.expect_map(field_names));
  DeclaredTopic topic{{entry.name}, entry.location};
  client::TopicSpec& spec = topic.spec;
  for (const Yaml& field : entry.children) {
    if (field.name == "name") {
      spec.name = MQ_TRY(field.get_joined_text());
    } else if (field.name == "partitions") {
      spec.partitions = MQ_TRY(field.parse_count(max_declared_partitions));
    } else if (field.name == "records") {
      topic.fixture = MQ_TRY(read_fixture(field, path));
    } else if (field.name.starts_with("replication")) {
      if (spec.replicas) return field.make_located_error("the replication factor is given twice");
      spec.replicas = MQ_TRY(field.parse_count(std::numeric_limits<std::int16_t>::max()));
    } else {
      MQ_TRY(read_topic_configs(field, topic));
    }
  }
  return topic;
}

// The changes that one topic still needs.
struct TopicPlan {
  client::TopicSpec spec;
  bool topic_exists = false;
};

Task<Result<TopicPlan>> plan_topic_changes(client::Cluster& cluster, const DeclaredTopic& topic,
                                           std::vector<TopicChange>& changes) {
  client::TopicSpec spec = topic.spec;
  const auto existing_topic = cluster.get_topics().find(spec.name);
  if (existing_topic == cluster.get_topics().end()) {
    changes.push_back({spec.name, "create"});
    if (spec.partitions) changes.push_back({spec.name, "set", "partitions", {}, std::to_string(*spec.partitions)});
    if (spec.replicas) changes.push_back({spec.name, "set", "replication-factor", {}, std::to_string(*spec.replicas)});
    for (const auto& [name, value] : spec.configs) changes.push_back({spec.name, "set", name, {}, value});
    if (topic.fixture) {
      changes.push_back({spec.name, "load", "records", {}, std::to_string(topic.fixture->record_count)});
      add_loading_marker(spec.configs);
    }
    co_return TopicPlan{spec};
  }
  if (topic.is_create_only) co_return TopicPlan{{spec.name}, true};
  // If the manifest declares the marker's value, a completed load retains it.
  if (topic.fixture && !has_loading_marker(spec.configs)) {
    MQ_AWAIT(wait_result, wait_until_loaded(cluster, spec.name, topic.fixture->record_count));
  }

  const std::int32_t partition_count = existing_topic->second.partitions.size();
  const std::int16_t replica_count = existing_topic->second.partitions.front().replicas.size();
  if (spec.replicas.value_or(replica_count) != replica_count) {
    co_return make_error(ErrorCode::invalid_replication_factor,
                         "topic {} has {}, not {}: change that with 'mq topic reassign'", quote(spec.name),
                         format_count(replica_count, "replica"), *spec.replicas);
  }
  if (spec.partitions == partition_count) spec.partitions.reset();
  if (spec.partitions)
    changes.push_back(
        {spec.name, "grow", "partitions", std::to_string(partition_count), std::to_string(*spec.partitions)});
  MQ_AWAIT(current_configs, client::describe_configs(cluster, spec.name));
  std::erase_if(spec.configs, [&](const auto& declared_config) {
    const client::ConfigEntry& entry = (*current_configs)[declared_config.first];
    return entry.is_topic_override && entry.has_value(declared_config.second);
  });
  for (const auto& [name, value] : spec.configs)
    changes.push_back({spec.name, "set", name, (*current_configs)[name].value, value});
  co_return TopicPlan{spec, true};
}

// Returns true if it has created the topic.
Task<Result<bool>> apply_topic_plan(client::Cluster& cluster, const DeclaredTopic& topic, const TopicPlan& plan,
                                    client::ExecutionMode mode) {
  const client::TopicSpec& spec = plan.spec;
  if (!plan.topic_exists) {
    const Result<> create_result = co_await client::create_topic(cluster, spec, mode);
    if (create_result) co_return true;
    if (create_result.error().code != ErrorCode::topic_already_exists) co_return make_error(create_result.error());
    if (mode == client::ExecutionMode::dry_run) co_return false;
    // Another client has just created the topic, and its partitions and configs may differ from `spec`.
    for (client::RetryState retry(cluster);;) {
      const Result<> load_result = co_await cluster.load_topic(spec.name);
      if (load_result) break;
      if (retry.should_stop(load_result.error().code)) co_return make_error(load_result.error());
      co_await retry.wait_for_backoff();
    }
    std::vector<TopicChange> changes;
    MQ_AWAIT(remaining_plan, plan_topic_changes(cluster, topic, changes));
    co_return co_await apply_topic_plan(cluster, topic, *remaining_plan, mode);
  }
  if (spec.partitions) {
    MQ_AWAIT(create_partitions_result, client::create_partitions(cluster, spec.name, *spec.partitions, mode));
  }
  if (spec.configs.empty()) co_return false;
  const std::vector<std::string> deleted_names;
  MQ_AWAIT(alter_result, client::alter_topic_configs(cluster, spec.name, spec.configs, deleted_names, mode));
  co_return false;
}

// Prefixes `error` with the location of the first config that the broker rejects in isolation, or otherwise with the
// location of `topic`.
Task<Error> add_location(client::Cluster& cluster, const DeclaredTopic& topic, TopicPlan plan, Error error) {
  std::string location = topic.location;
  const client::Configs configs = error.code == ErrorCode::bad_input ? plan.spec.configs : client::Configs();
  for (const auto& config : configs) {
    if (!topic.config_locations.contains(config.first)) continue;
    plan.spec.configs = {config};
    const Result<bool> validation_result =
        co_await apply_topic_plan(cluster, topic, plan, client::ExecutionMode::dry_run);
    if (get_error_code(validation_result) != ErrorCode::bad_input) continue;
    location = topic.config_locations.at(config.first);
    error = validation_result.error();
    break;
  }
  co_return Error{error.code, fmt::format("{}: {}", location, error.message)};
}

Task<Result<std::vector<TopicPlan>>> plan_manifest(client::Cluster& cluster, const std::vector<DeclaredTopic>& topics,
                                                   std::vector<TopicChange>& changes) {
  MQ_AWAIT(load_result, cluster.load_all_topics());
  std::vector<TopicPlan> plans;
  for (const DeclaredTopic& topic : topics) {
    Result<TopicPlan> plan = co_await plan_topic_changes(cluster, topic, changes);
    if (!plan) co_return make_error(plan.error().code, "{}: {}", topic.location, plan.error().message);
    const Result<bool> validation_result =
        co_await apply_topic_plan(cluster, topic, *plan, client::ExecutionMode::dry_run);
    if (!validation_result)
      co_return make_error(co_await add_location(cluster, topic, *plan, validation_result.error()));
    plans.push_back(std::move(*plan));
  }
  co_return plans;
}

// Loads the fixture of a topic that has just been created, or deletes the topic.
Result<> load_new_topic(Session& session, const ClientConfig& config, const DeclaredTopic& topic) {
  const Result<> result = produce_fixture(config, topic.spec.name, *topic.fixture);
  if (result) return session.run_task(remove_loading_marker, topic.spec);
  const bool is_deleted = session.run_task(client::delete_topic, topic.spec.name).has_value();
  return make_error(result.error().code, "{}: {}{}", topic.location, result.error().message,
                    is_deleted ? fmt::format("; topic {} was deleted again", quote(topic.spec.name)) : "");
}

}  // namespace

Result<> read_topic_configs(const Yaml& configs, DeclaredTopic& topic) {
  MQ_TRY(configs.expect_map());
  for (const Yaml& config : configs.children) {
    if (!topic.config_locations.emplace(config.name, config.location).second)
      return config.make_located_error(quote(config.name) + " is given twice");
    topic.spec.configs[config.name] = client::convert_config_units(config.name, MQ_TRY(config.get_joined_text()));
  }
  return {};
}

Result<> check_topic_names(const std::vector<DeclaredTopic>& topics) {
  std::set<std::string_view> names;
  for (const DeclaredTopic& topic : topics) {
    if (const Result<> check_result = client::check_topic_name(topic.spec.name); !check_result)
      return make_error(ErrorCode::bad_input, "{}: {}", topic.location, check_result.error().message);
    if (!names.insert(topic.spec.name).second)
      return make_error(ErrorCode::bad_input, "{}: topic {} is given twice", topic.location, quote(topic.spec.name));
  }
  return {};
}

Result<std::vector<DeclaredTopic>> read_topics(const Yaml& topics, const std::string& path) {
  std::vector<DeclaredTopic> declared_topics;
  declared_topics.reserve(topics.children.size());
  for (const Yaml& entry : topics.children) declared_topics.push_back(MQ_TRY(read_topic(entry, path)));
  MQ_TRY(check_topic_names(declared_topics));
  return declared_topics;
}

Result<std::vector<DeclaredTopic>> read_manifest(const std::string& path) {
  std::vector<Yaml> documents = MQ_TRY(Yaml::load_documents(path));
  if (std::ranges::any_of(documents, is_kubernetes_resource)) return read_strimzi_topics(documents);
  const Yaml file = MQ_TRY(Yaml::take_only_document(std::move(documents)));
  MQ_TRY(file.expect_map({"topics"}));
  const Yaml* topics = file.find("topics");
  if (!topics || topics->kind == Yaml::Kind::text)
    return file.make_located_error("'topics:' and a list of them is expected");
  return read_topics(*topics, path);
}

Result<std::vector<TopicChange>> apply_manifest(const ClientConfig& config, const std::vector<DeclaredTopic>& topics,
                                                client::ExecutionMode mode) {
  for (const DeclaredTopic& topic : topics)
    if (topic.fixture && topic.fixture->needs_registry()) MQ_TRY(config.registry.resolve_endpoints(config.cluster));
  Session session(config.cluster, "the controller to apply the manifest");
  std::vector<TopicChange> changes;
  const std::vector<TopicPlan> plans = MQ_TRY(session.run_task(plan_manifest, topics, changes));
  if (mode == client::ExecutionMode::dry_run) return changes;
  for (std::size_t index = 0; index < topics.size(); ++index) {
    const bool is_created = MQ_TRY(session.run_task(apply_topic_plan, topics[index], plans[index], mode));
    if (is_created && topics[index].fixture) MQ_TRY(load_new_topic(session, config, topics[index]));
  }
  return changes;
}

}  // namespace mq::tools
