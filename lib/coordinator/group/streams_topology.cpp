#include "coordinator/group/streams_topology.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "metadata/internal_topics.h"

namespace mq::coordinator {
namespace {

using protocol::StreamsInternalTopic;
using protocol::StreamsStatus;
using protocol::Subtopology;
using protocol::Topology;
using PartitionCounts = std::map<std::string, std::int32_t>;  // By topic name. 0 is an unknown count.

constexpr std::size_t max_topology_bytes = 1 << 20;
constexpr std::size_t max_subtopologies = 1000;
constexpr std::size_t max_topology_topics = 10'000;
constexpr std::size_t max_subtopology_id_length = 255;
constexpr std::size_t max_topics_in_status = 10;

std::unexpected<Error> make_topology_error(std::string_view reason) {
  return make_error(ErrorCode::streams_invalid_topology, "{}", reason);
}

std::string format_topic_names(const auto& names) {
  return fmt::format("{}{}", fmt::join(names | std::views::take(max_topics_in_status), ", "),
                     names.size() > max_topics_in_status ? ", ..." : "");
}

std::int32_t get_task_count(const Subtopology& subtopology, PartitionCounts& counts) {
  std::int32_t count = 0;
  for (const std::string& name : subtopology.source_topics) count = std::max(count, counts[name]);
  for (const StreamsInternalTopic& topic : subtopology.repartition_source_topics)
    count = std::max(count, counts[topic.name]);
  return count;
}

// Adds the repartition topics to `counts`, which has the source topics. A topic without an explicit count gets the
// task count of the first subtopology that writes to it.
void derive_repartition_counts(const Topology& topology, PartitionCounts& counts) {
  std::vector<const Subtopology*> unresolved_subtopologies;
  unresolved_subtopologies.reserve(topology.subtopologies.size());
  for (const Subtopology& subtopology : topology.subtopologies) {
    unresolved_subtopologies.push_back(&subtopology);
    for (const StreamsInternalTopic& topic : subtopology.repartition_source_topics) {
      if (topic.partition_count > 0) counts[topic.name] = topic.partition_count;
    }
  }
  const auto resolve_sinks = [&](const Subtopology* subtopology) {
    const std::int32_t task_count = get_task_count(*subtopology, counts);
    if (task_count == 0) return false;
    for (const std::string& name : subtopology->repartition_sink_topics) {
      if (counts[name] == 0) counts[name] = task_count;
    }
    return true;
  };
  for (bool has_progress = true; has_progress;)
    has_progress = std::erase_if(unresolved_subtopologies, resolve_sinks) > 0;
}

// Gives the repartition topics of `group` a common count. Returns the topics whose fixed counts differ, if any do.
std::set<std::string> copartition_topics(const Subtopology& subtopology, const Subtopology::CopartitionGroup& group,
                                         PartitionCounts& counts) {
  std::set<std::string> fixed_topics;
  std::int32_t common_count = 0;
  for (const std::int16_t index : group.source_indexes) fixed_topics.insert(subtopology.source_topics[index]);
  for (const std::int16_t index : group.repartition_source_indexes) {
    const StreamsInternalTopic& topic = subtopology.repartition_source_topics[index];
    if (topic.partition_count > 0) fixed_topics.insert(topic.name);
    common_count = std::max(common_count, counts[topic.name]);
  }
  if (!fixed_topics.empty()) common_count = counts[*fixed_topics.begin()];
  if (std::ranges::any_of(fixed_topics, [&](const std::string& name) { return counts[name] != common_count; }))
    return fixed_topics;
  for (const std::int16_t index : group.repartition_source_indexes)
    counts[subtopology.repartition_source_topics[index].name] = common_count;
  return {};
}

Result<> validate_subtopology(const Subtopology& subtopology) {
  if (!subtopology.source_patterns.empty())
    return make_error(ErrorCode::invalid_request, "a Streams group cannot select source topics by a pattern");
  if (subtopology.id.size() > max_subtopology_id_length)
    return make_topology_error(fmt::format("a subtopology id has more than {} bytes", max_subtopology_id_length));
  const auto make_subtopology_error = [&](std::string_view reason) {
    return make_topology_error(fmt::format("subtopology {} {}", quote(subtopology.id), reason));
  };
  if (subtopology.source_topics.empty() && subtopology.repartition_source_topics.empty())
    return make_subtopology_error("has no source topic");
  if (std::ranges::any_of(subtopology.changelog_topics, &StreamsInternalTopic::partition_count))
    return make_subtopology_error("sets the partition count of a changelog topic");
  if (std::ranges::any_of(subtopology.repartition_source_topics,
                          [](const StreamsInternalTopic& topic) { return topic.partition_count < 0; }))
    return make_subtopology_error("has a negative partition count");
  const auto are_indexes_valid = [](const std::vector<std::int16_t>& indexes, const auto& topics) {
    return std::ranges::all_of(indexes, [&](std::int16_t index) { return index >= 0 && index < std::ssize(topics); });
  };
  for (const Subtopology::CopartitionGroup& group : subtopology.copartition_groups) {
    if (!are_indexes_valid(group.source_indexes, subtopology.source_topics) ||
        !are_indexes_valid(group.repartition_source_indexes, subtopology.repartition_source_topics))
      return make_subtopology_error("has a copartition group with a topic index out of range");
  }
  return {};
}

ConfiguredTopology make_partitioning_error(std::string detail) {
  return {StreamsStatus{StreamsStatus::Code::incorrectly_partitioned_topics, std::move(detail)}};
}

// `counts` has the source topics and the repartition topics.
ConfiguredTopology configure_tasks(const Topology& topology, const metadata::Image& image, PartitionCounts& counts) {
  ConfiguredTopology result;
  std::size_t input_partition_count = 0;
  for (const Subtopology& subtopology : topology.subtopologies) {
    ConfiguredTopology::Tasks& tasks = result.tasks[subtopology.id];
    tasks = {get_task_count(subtopology, counts), !subtopology.changelog_topics.empty(),
             protocol::list_input_topics(subtopology)};
    for (const std::string& name : tasks.input_topics) input_partition_count += counts[name];
    for (const auto* topics : {&subtopology.repartition_source_topics, &subtopology.changelog_topics}) {
      for (const StreamsInternalTopic& topic : *topics) {
        const std::int32_t count = topics == &subtopology.changelog_topics ? tasks.count : counts[topic.name];
        if (!result.internal_partition_counts.emplace(topic.name, count).second) continue;
        const metadata::Topic* existing_topic = image.find_topic(topic.name);
        if (!existing_topic) {
          result.missing_topics.emplace_back(topic).partition_count = count;
        } else if (existing_topic->size() != count) {
          return make_partitioning_error(
              fmt::format("internal topic {} has {} partitions, not {}", topic.name, existing_topic->size(), count));
        }
      }
    }
  }
  if (input_partition_count > max_input_partitions)
    return make_partitioning_error(fmt::format("the topology reads more than {} partitions", max_input_partitions));
  if (result.missing_topics.empty()) return result;
  result.tasks.clear();
  const auto names = result.missing_topics | std::views::transform(&StreamsInternalTopic::name);
  result.error_status = {StreamsStatus::Code::missing_internal_topics,
                         "missing internal topics: " + format_topic_names(names)};
  return result;
}

}  // namespace

Result<> validate_topology(const Topology& topology) {
  const std::vector<std::string> names = protocol::list_topology_topics(topology.subtopologies);
  if (topology.subtopologies.size() > max_subtopologies || names.size() > max_topology_topics ||
      codec::encode_message(topology).size() > max_topology_bytes) {
    return make_topology_error(fmt::format("a topology has at most {} subtopologies, {} topics and {} bytes",
                                           max_subtopologies, max_topology_topics, max_topology_bytes));
  }
  if (topology.epoch < 0) return make_topology_error("the topology epoch is negative");
  for (const std::string& name : names) {
    if (!metadata::check_topic_name(name) || metadata::is_internal(name))
      return make_topology_error(fmt::format("topic {} is internal or has an invalid name", quote(name)));
  }
  std::set<std::string_view> ids;
  PartitionCounts counts;
  for (const Subtopology& subtopology : topology.subtopologies) {
    MQ_TRY(validate_subtopology(subtopology));
    if (!ids.insert(subtopology.id).second)
      return make_topology_error(fmt::format("duplicate subtopology id {}", quote(subtopology.id)));
    for (const std::string& name : subtopology.source_topics) counts[name] = 1;
  }
  derive_repartition_counts(topology, counts);
  for (const auto& [name, count] : counts) {
    if (count == 0)
      return make_topology_error(fmt::format("no source topic determines the partition count of topic {}", name));
  }
  return {};
}

void normalize_topology(Topology& topology) {
  std::ranges::sort(topology.subtopologies, {}, &Subtopology::id);
  for (Subtopology& subtopology : topology.subtopologies) {
    for (StreamsInternalTopic& topic : subtopology.changelog_topics) std::ranges::sort(topic.configs);
    for (StreamsInternalTopic& topic : subtopology.repartition_source_topics) std::ranges::sort(topic.configs);
  }
}

ConfiguredTopology configure_topology(const Topology& topology, const metadata::Image& image) {
  PartitionCounts counts;
  std::set<std::string> missing_sources;
  for (const Subtopology& subtopology : topology.subtopologies) {
    for (const std::string& name : subtopology.source_topics) {
      if (const metadata::Topic* topic = image.find_topic(name)) {
        counts[name] = topic->size();
      } else {
        missing_sources.insert(name);
      }
    }
  }
  if (!missing_sources.empty()) {
    return {StreamsStatus{StreamsStatus::Code::missing_source_topics,
                          "missing source topics: " + format_topic_names(missing_sources)}};
  }
  derive_repartition_counts(topology, counts);
  for (const Subtopology& subtopology : topology.subtopologies) {
    for (const Subtopology::CopartitionGroup& group : subtopology.copartition_groups) {
      if (const auto names = copartition_topics(subtopology, group, counts); !names.empty())
        return make_partitioning_error("these topics need equal partition counts: " + format_topic_names(names));
    }
  }
  return configure_tasks(topology, image, counts);
}

}  // namespace mq::coordinator
