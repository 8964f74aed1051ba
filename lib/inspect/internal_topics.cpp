#include "inspect/internal_topics.h"

#include "coordinator/records.h"
#include "inspect/coordinator_records.h"
#include "inspect/metadata_records.h"
#include "metadata/internal_topics.h"

namespace mq::inspect {
namespace {

using namespace coordinator;

ReportValue make_list_value(const auto& elements, auto make_element_value) {
  std::vector<ReportValue> values;
  values.reserve(elements.size());
  for (const auto& element : elements) values.push_back(make_element_value(element));
  return ReportValue::make_list(values);
}

ReportValue make_topics_value(const std::vector<AssignedTopic>& topics) {
  return make_list_value(topics, [](const AssignedTopic& topic) -> ReportValue {
    return ReportRow().add_field("topic_id", topic.id.to_string()).add_field("partitions", topic.partitions);
  });
}

void add_key(ReportRow& row, const auto& key) {
  if constexpr (requires { key.group; }) row.add_field("group", key.group);
  if constexpr (requires { key.member; }) row.add_field("member", key.member);
  if constexpr (requires { key.transactional_id; }) row.add_field("transactional_id", key.transactional_id);
  if constexpr (requires { key.partition; }) {
    row.add_field("topic", key.partition.topic).add_field("partition", key.partition.partition);
  }
}

void add_value(ReportRow& row, const OffsetValue& value) {
  row.add_field("committed", value.offset).add_field("leader_epoch", value.epoch).add_field("metadata", value.metadata);
  row.add_field("commit_time", value.commit_time);
}

void add_value(ReportRow& row, const ClassicGroupValue& value) {
  row.add_field("protocol_type", value.protocol_type)
      .add_field("generation", value.generation)
      .add_field("protocol", value.protocol);
  row.add_field("leader", value.leader)
      .add_field("members", make_list_value(value.members, [](const auto& member) -> ReportValue {
                   return ReportRow()
                       .add_field("member", member.member)
                       .add_field("instance", member.instance)
                       .add_field("client_id", member.client_id)
                       .add_field("client_host", member.client_host);
                 }));
}

void add_value(ReportRow& row, const GroupEpochValue& value) { row.add_field("epoch", value.epoch); }
void add_value(ReportRow& row, const ShareGroupEpochValue& value) { row.add_field("epoch", value.epoch); }
void add_value(ReportRow& row, const TargetEpochValue& value) { row.add_field("epoch", value.epoch); }
void add_value(ReportRow& row, const TargetValue& value) { row.add_field("topics", make_topics_value(value.topics)); }

void add_value(ReportRow& row, const MemberValue& value) {
  row.add_field("instance", value.instance)
      .add_field("client_id", value.client_id)
      .add_field("client_host", value.client_host);
  row.add_field("topics", value.topics).add_field("regex", value.regex).add_field("assignor", value.assignor);
}

void add_value(ReportRow& row, const AssignmentValue& value) {
  const char* state = value.state == MemberState::stable                 ? "stable"
                      : value.state == MemberState::unrevoked_partitions ? "revoking"
                                                                         : "waiting";
  row.add_field("epoch", value.epoch).add_field("state", state);
  row.add_field("assigned", make_topics_value(value.assigned_partitions))
      .add_field("revoking", make_topics_value(value.revoking_partitions));
}

void add_value(ReportRow& row, const ShareMemberValue& value) {
  row.add_field("client_id", value.client_id).add_field("client_host", value.client_host);
  row.add_field("topics", value.topics);
}

void add_value(ReportRow& row, const ShareAssignmentValue& value) {
  row.add_field("epoch", value.epoch).add_field("assigned", make_topics_value(value.assigned_partitions));
}

ReportValue make_tasks_value(const std::vector<StoredTasks>& tasks) {
  return make_list_value(tasks, [](const StoredTasks& entry) -> ReportValue {
    return ReportRow().add_field("subtopology", entry.subtopology).add_field("partitions", entry.partitions);
  });
}

void add_value(ReportRow& row, const StreamsTargetValue& value) {
  row.add_field("active", make_tasks_value(value.tasks.active_tasks))
      .add_field("standby", make_tasks_value(value.tasks.standby_tasks));
}

void add_value(ReportRow& row, const StreamsAssignmentValue& value) {
  row.add_field("epoch", value.epoch);
  add_value(row, StreamsTargetValue{value.assigned_tasks});
}

void add_value(ReportRow& row, const StreamsMemberValue& value) {
  row.add_field("client_id", value.client_id).add_field("client_host", value.client_host);
  row.add_field("process", value.process);
}

void add_value(ReportRow& row, const protocol::Topology& value) {
  row.add_field("epoch", value.epoch).add_field("topics", protocol::list_topology_topics(value.subtopologies));
}

void add_value(ReportRow& row, const TransactionValue& value) {
  std::vector<std::string> partitions;
  for (const auto& [topic, indexes] : value.topics.value_or(std::vector<protocol::TopicIndexes>{})) {
    for (const std::int32_t index : indexes) partitions.push_back(TopicPartition{topic, index}.to_string());
  }
  row.add_field("state", get_state_name(value.state))
      .add_field("producer_id", value.producer)
      .add_field("producer_epoch", value.epoch);
  row.add_field("partitions", partitions)
      .add_field("timeout_ms", value.timeout_ms)
      .add_field("start_time", value.start_time);
}

void add_summary(ReportRow& /*row*/, const UnknownRecord& /*record*/) {}

template <class Key>
void add_summary(ReportRow& row, const StoredRecord<Key>& record) {
  add_key(row, record.key);
  if (record.value) add_value(row, *record.value);
}

// `stored_record` is the same record as decoded by mq's coordinator.
Result<DecodedRecord> add_summary_to_record(Result<DecodedRecord> decoded_record, const auto& stored_record) {
  if (decoded_record && stored_record)
    std::visit([&](const auto& record) { add_summary(decoded_record->summary, record); }, *stored_record);
  return decoded_record;
}

}  // namespace

TopicContentType get_topic_content_type(std::string_view topic) {
  if (topic == metadata::offsets_topic) return TopicContentType::group_state;
  if (topic == metadata::transactions_topic) return TopicContentType::transaction_state;
  if (topic == metadata::share_state_topic) return TopicContentType::share_group_state;
  if (topic == "__cluster_metadata") return TopicContentType::cluster_metadata;
  return topic == "__remote_log_metadata" ? TopicContentType::remote_log_metadata : TopicContentType::opaque;
}

Result<DecodedRecord> decode_record(TopicContentType content_type, const record::Record& record) {
  switch (content_type) {
    case TopicContentType::group_state:
      return add_summary_to_record(decode_consumer_offsets_record(record),
                                   decode_group_record(record.key, record.value));
    case TopicContentType::transaction_state:
      return add_summary_to_record(decode_transaction_state_record(record),
                                   decode_transaction_record(record.key, record.value));
    case TopicContentType::share_group_state:
      return decode_share_group_state_record(record);
    case TopicContentType::cluster_metadata:
      return decode_cluster_metadata_record(record);
    case TopicContentType::remote_log_metadata:
      return decode_remote_log_metadata_record(record);
    case TopicContentType::by_name:
    case TopicContentType::opaque:
      break;
  }
  return make_error(ErrorCode::unsupported_version, "the topic is not an internal one");
}

}  // namespace mq::inspect
