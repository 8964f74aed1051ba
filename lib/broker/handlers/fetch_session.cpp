#include "broker/handlers/fetch_session.h"

namespace mq::broker {
namespace {

constexpr std::int32_t initial_session_epoch = 0;
constexpr std::int32_t final_session_epoch = -1;

std::int32_t get_next_positive(std::int64_t number) { return number % std::numeric_limits<std::int32_t>::max() + 1; }

}  // namespace

FetchSession::FetchSession(const RequestContext& context, FetchResources& resources, bool uses_topic_ids)
    : capacity_(resources.session_capacity),
      id_(get_next_positive(context.get_loop().get_clock().generate_random() >> 1)),
      uses_topic_ids_(uses_topic_ids) {}

Result<std::shared_ptr<FetchSession>> FetchSession::open(const RequestContext& context, FetchResources& resources,
                                                         const protocol::FetchRequest& request, bool uses_topic_ids) {
  std::shared_ptr<FetchSession>& session = context.connection->fetch_session;
  const bool is_requested_session = session && session->id_ == request.session_id;
  if (request.session_epoch == final_session_epoch) {
    if (is_requested_session) session.reset();
    return nullptr;
  }
  if (request.session_epoch == initial_session_epoch) {
    session = std::make_shared<FetchSession>(context, resources, uses_topic_ids);
    const auto on_change = [weak_session = std::weak_ptr(session),
                            &connection = *context.connection](const auto& tokens) {
      const auto self = weak_session.lock();
      if (!self) return;
      for (const Token token : tokens) self->mark_dirty(token);
      connection.resume_request();
    };
    session->notifier_ = std::make_shared<replication::ChangeNotifier>(context.get_loop(), on_change);
    if (!session->update_partitions(request) || session->entries_.empty()) session.reset();
    return session;
  }
  if (!is_requested_session || uses_topic_ids != session->uses_topic_ids_)
    return make_error(ErrorCode::fetch_session_id_not_found);
  if (request.session_epoch != session->next_epoch_) return make_error(ErrorCode::invalid_fetch_session_epoch);
  session->next_epoch_ = get_next_positive(session->next_epoch_);
  if (!session->update_partitions(request)) {
    session.reset();
    return make_error(ErrorCode::fetch_session_id_not_found);
  }
  if (session->entries_.empty()) session.reset();
  return session;
}

// Returns false if a topic name is invalid, or the session would exceed `capacity_`.
bool FetchSession::update_partitions(const protocol::FetchRequest& request) {
  is_read_committed_ = request.isolation == protocol::Isolation::read_committed;
  for (const auto& topic : request.topics) {
    if (!uses_topic_ids_ && !metadata::check_topic_name(topic.name)) return false;
    for (const auto& requested_partition : topic.partitions) {
      const auto [key, is_new] = tokens_.try_emplace({topic.name, topic.id, requested_partition.index});
      if (is_new) {
        key->second = ++last_token_;
        entries_[key->second].key = key;
        if (--capacity_ < 0 || last_token_ == std::numeric_limits<Token>::max()) return false;
      }
      entries_[key->second].requested_partition = requested_partition;
      mark_dirty(key->second);
    }
  }
  for (const auto& topic : request.forgotten_topics) {
    for (const std::int32_t index : topic.partitions) {
      if (const auto key = tokens_.extract({topic.name, topic.id, index})) capacity_ += entries_.erase(key.mapped());
    }
  }
  return true;
}

void FetchSession::mark_dirty(Token token) {
  const auto entry = entries_.find(token);
  if (entry != entries_.end() && !std::exchange(entry->second.is_dirty, true)) dirty_tokens_.push_back(token);
}

std::vector<protocol::FetchRequest::Topic> FetchSession::take_dirty_partitions() {
  taken_tokens_ = std::exchange(dirty_tokens_, {});
  std::erase_if(taken_tokens_, [&](Token token) { return !entries_.contains(token); });
  std::vector<protocol::FetchRequest::Topic> topics;
  for (const Token token : taken_tokens_) {
    Entry& entry = entries_.at(token);
    entry.is_dirty = false;
    const auto& [name, id, index] = entry.key->first;
    if (topics.empty() || topics.back().name != name || topics.back().id != id) topics.push_back({name, id});
    topics.back().partitions.push_back(entry.requested_partition);
  }
  return topics;
}

std::shared_ptr<replication::Watcher> FetchSession::get_watcher(std::size_t index) {
  return entries_.at(taken_tokens_[index]).watcher = notifier_->make_watcher(taken_tokens_[index]);
}

FetchSession::ReportedOffsets FetchSession::get_offsets(const protocol::FetchResponse::Partition& result) {
  return {result.high_watermark, result.last_stable_offset, result.log_start_offset};
}

bool FetchSession::must_respond(const Entry& entry, const protocol::FetchResponse::Partition& result) {
  return result.error != ErrorCode::none || result.records.size() > 0 || result.diverging_epoch ||
         result.preferred_read_replica.is_valid() || get_offsets(result) != entry.last_sent_offsets;
}

// A full response omits the records of some partitions, and no watcher will fire for those partitions.
bool FetchSession::is_behind(const Entry& entry, const protocol::FetchResponse::Partition& result) const {
  return entry.requested_partition.offset < (is_read_committed_ ? result.last_stable_offset : result.high_watermark);
}

void FetchSession::postpone_response(const protocol::FetchResponse& response) {
  auto token = taken_tokens_.begin();
  for (const auto& topic : response.topics) {
    for (const auto& result : topic.partitions) {
      if (const Entry& entry = entries_.at(*token); must_respond(entry, result) || is_behind(entry, result))
        mark_dirty(*token);
      ++token;
    }
  }
}

void FetchSession::complete_response(protocol::FetchResponse& response) {
  std::vector<Token> served_tokens;
  auto token = taken_tokens_.begin();
  for (auto& topic : response.topics) {
    for (auto& result : std::exchange(topic.partitions, {})) {
      Entry& entry = entries_.at(*token);
      if (result.records.size() > 0) {
        served_tokens.push_back(*token);
      } else if (result.error != ErrorCode::none || result.diverging_epoch ||
                 result.preferred_read_replica.is_valid() || is_behind(entry, result)) {
        mark_dirty(*token);
      }
      ++token;
      if (!must_respond(entry, result)) continue;
      entry.last_sent_offsets = get_offsets(result);
      topic.partitions.push_back(std::move(result));
    }
  }
  // Partitions that returned records go last, so that no partition is starved.
  for (const Token served_token : served_tokens) mark_dirty(served_token);
  std::erase_if(response.topics, [](const auto& topic) { return topic.partitions.empty(); });
  response.session_id = id_;
}

}  // namespace mq::broker
