// Fuzzes each dump-log decoder. An input is the key and value of an internal topic record or a KRaft control record.
#include "fuzz/target.h"
#include "inspect/internal_topics.h"
#include "inspect/kafka_json.h"
#include "inspect/metadata_records.h"

namespace mq::fuzz {
namespace {

// Neither plain text nor JSON may contain raw control characters.
void check_printable(const Result<inspect::DecodedRecord>& decoded_record) {
  if (!decoded_record) return;
  for (const ReportValue& value : {ReportValue(decoded_record->data), ReportValue(decoded_record->summary)}) {
    MQ_CHECK(!value.json.contains('\x1b') && !value.plain_text.contains('\x1b') && !value.plain_text.contains('\n'));
  }
}

}  // namespace

// In a flexible version, the byte 1 is an empty string or array, 2 is the length prefix for one element, and 0 ends a
// struct.
std::vector<std::string> get_seeds() {
  constexpr char max_type = 29;
  constexpr char max_version = 4;
  std::vector<std::string> inputs;
  for (char type = 0; type <= max_type; ++type) {
    for (char version = 0; version <= max_version; ++version) {
      for (const char fill_byte : {'\0', '\1', '\2'}) {
        const std::string body(200, fill_byte);
        inputs.push_back(join_parts({std::string{0, type} + std::string(24, '\0'), std::string{0, version} + body}));
        inputs.push_back(join_parts({std::string{0, 0, 0, type}, std::string{0, version} + body}));
        inputs.push_back(join_parts({"", std::string{1, type, version} + body}));
      }
    }
  }
  return inputs;
}

void run_target(std::string_view input) {
  const std::vector<std::string> parts = split_parts(input);
  record::Record record;
  if (!parts.empty()) record.key = parts[0];
  if (parts.size() > 1) record.value = parts[1];
  using enum inspect::TopicContentType;
  for (const auto content_type :
       {group_state, transaction_state, share_group_state, cluster_metadata, remote_log_metadata}) {
    check_printable(decode_record(content_type, record));
  }
  for (const auto content_type : {group_state, transaction_state, share_group_state, cluster_metadata}) {
    const auto json = format_kafka_json(content_type, record);
    MQ_CHECK(json.has_value() == decode_record(content_type, record).has_value());
    MQ_CHECK(!json || !(json->key.value_or("") + json->payload).contains('\n'));
  }
  MQ_CHECK(!inspect::format_kraft_control_record(record).value_or("").contains('\n'));
  check_printable(inspect::decode_kraft_control_record(record));
}

}  // namespace mq::fuzz
