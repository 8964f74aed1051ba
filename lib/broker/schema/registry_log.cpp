#include "broker/schema/registry_log.h"

#include "base/log.h"
#include "broker/coordination/internal_log.h"
#include "record/builder.h"

namespace mq::broker {

Result<coordinator::RegistryResult> RegistryLog::execute_request(const Leadership& leadership,
                                                                 const coordinator::RegistryRequest& request,
                                                                 const coordinator::RegistryAuthorizer& is_authorized) {
  // The log may have been truncated since an earlier leader epoch.
  if (!leadership.replica || replica_.lock() != leadership.replica || epoch_ != leadership.epoch) {
    *this = {};
    replica_ = leadership.replica;
    epoch_ = leadership.epoch;
  }
  if (leadership.replica) {
    const Result<Offset> end_offset = replay_log(*leadership.replica, epoch_, end_offset_,
                                                 [this](record::Batch batch) { return apply_batch(batch); });
    if (!end_offset) replica_.reset();
    end_offset_ = MQ_TRY(end_offset);
  }
  return coordinator::execute_registry_request(store_, request, is_authorized);
}

Result<> RegistryLog::apply_batch(record::Batch batch) {
  constexpr std::size_t max_logged_records = 10;
  if (batch.is_control()) return {};
  Buffer scratch;
  return record::for_each_record(batch, scratch, [this](const record::Record& record) {
    const Result<> result = store_.apply_record(record.key.value_or(""), record.value);
    if (result || ++malformed_record_count_ > max_logged_records) return;
    log::warn("the schema registry skips offset {} of {}: {}", record.offset, metadata::schemas_topic,
              result.error().message);
  });
}

Result<Offset> RegistryLog::append_records(const Leadership& leadership,
                                           const std::vector<coordinator::RegistryRecord>& records, Timestamp now) {
  record::BatchBuilder builder;
  for (const auto& [key, value] : records) builder.append_record(key, value, now);
  Buffer batch = builder.finish_batch();
  const replication::Replica::AppendOptions options{replication::Durability::append_result, leadership.epoch};
  const Offset end_offset = MQ_TRY(leadership.replica->append_batch(batch.span(), options)).end;
  // Compaction may remove a tombstone before the next request replays the log. Applying it twice is harmless.
  for (const auto& [key, value] : records)
    if (!value) MQ_TRY(store_.apply_record(key, std::nullopt));
  return end_offset;
}

}  // namespace mq::broker
