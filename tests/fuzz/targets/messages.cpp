// Fuzzes the codec with every request and response at every version, the messages between brokers, and the
// coordinators' records. Every decodable input must round-trip.
#include "fuzz/messages.h"

#include "broker/peers.h"
#include "coordinator/records.h"
#include "coordinator/share/share_coordinator.h"
#include "fuzz/target.h"
#include "metadata/controller_messages.h"
#include "quorum/messages.h"
#include "replication/messages.h"

namespace mq::fuzz {
namespace {

using codec::WireFormat;

template <class Message>
std::string encode_to_string(const Message& message, codec::WireFormat wire_format) {
  codec::Frame frame;
  codec::Writer(frame, wire_format)(message);
  return serialize_frame(frame);
}

template <class Message>
void check_round_trip(std::string_view bytes, codec::WireFormat wire_format) {
  const auto message = codec::decode_message<Message>(bytes, wire_format);
  if (!message) return;
  const std::string encoded_message = encode_to_string(*message, wire_format);
  MQ_CHECK(encode_to_string(require_value(codec::decode_message<Message>(encoded_message, wire_format)), wire_format) ==
           encoded_message);
  if constexpr (std::same_as<Message, quorum::Envelope>) {
    if (const auto* raft_message = std::get_if<quorum::RaftMessage>(&message->body))
      std::ignore = is_well_formed(*raft_message);
  }
}

// A message type at one version. An input starts with an index into get_message_kinds().
struct MessageKind {
  codec::WireFormat wire_format;
  void (*read)(std::string_view, codec::WireFormat);
  std::string (*make)(MessageGenerator&, codec::WireFormat);
};

template <class Message>
MessageKind make_message_kind(codec::WireFormat wire_format = {}) {
  return {wire_format, check_round_trip<Message>, [](MessageGenerator& generator, codec::WireFormat target_format) {
            return encode_to_string(generator.make_message<Message>(), target_format);
          }};
}

template <class Key>
std::string make_coordinator_record(MessageGenerator& generator, codec::WireFormat /*wire_format*/) {
  using Value = typename Key::Value;
  return join_parts(
      {codec::encode_message(Key::type) + encode_to_string(generator.make_message<Key>(), {.is_flexible = false}),
       codec::encode_message(Value::wire_format.version) +
           encode_to_string(generator.make_message<Value>(), Value::wire_format)});
}

void read_coordinator_record(std::string_view bytes, codec::WireFormat /*wire_format*/) {
  const std::vector<std::string> parts = split_parts(bytes);
  const auto get_part = [&](std::size_t part_index) {
    return part_index < parts.size() ? record::NullableBytes(parts[part_index]) : std::nullopt;
  };
  std::ignore = coordinator::decode_group_record(get_part(0), get_part(1));
  std::ignore = coordinator::decode_share_record(get_part(0), get_part(1));
  std::ignore = coordinator::decode_transaction_record(get_part(0), get_part(1));
}

std::string make_scram_messages(MessageGenerator& /*generator*/, codec::WireFormat /*wire_format*/) {
  return join_parts({"n,a=u=2C,n=u=2C,r=one", "c=bixhPXU9MkMs,r=onetwo,p=AAAA"});
}

// Parses the SCRAM messages that an unauthenticated client can send.
void read_scram_messages(std::string_view bytes, codec::WireFormat /*wire_format*/) {
  const std::vector<std::string> parts = split_parts(bytes);
  auto server = security::ScramServer::open(parts.empty() ? "" : parts.front());
  if (!server) return;
  std::ignore = server->create_server_first_message(
      security::Credential::make_placeholder(security::Hash::sha256, server->get_user(), "seed"), "two");
  MQ_CHECK(!server->verify_client_proof(parts.back()));
}

std::vector<MessageKind> list_message_kinds() {
  std::vector<MessageKind> kinds{make_message_kind<protocol::RequestHeader>(protocol::header_wire_format),
                                 {{}, read_scram_messages, make_scram_messages}};
  for_each_request([&]<class Request>() {
    for (codec::Version version = Request::api.versions.min_version; version <= Request::api.versions.max_version;
         ++version) {
      kinds.push_back(make_message_kind<Request>(Request::api.get_wire_format(version)));
      kinds.push_back(make_message_kind<typename Request::Response>(Request::api.get_wire_format(version)));
    }
  });
  for_each_type<protocol::ConsumerSubscription, protocol::ConsumerAssignment>(
      [&]<class Message>() { kinds.push_back(make_message_kind<Message>({.version = 3, .is_flexible = false})); });

  for_each_type<broker::PeerHello, quorum::Envelope, replication::FollowerMessages, replication::LeaderMessages,
                controller::Registration, controller::Heartbeat, controller::IsrChanges, controller::Commands,
                controller::Commands::Response, coordinator::ShareStateRequest, std::vector<metadata::Record>>(
      [&]<class Message>() { kinds.push_back(make_message_kind<Message>()); });

  using namespace coordinator;
  for_each_type<OffsetKey, ClassicGroupKey, GroupEpochKey, MemberKey, TargetEpochKey, TargetKey, AssignmentKey,
                ShareGroupKeys::GroupEpoch, ShareGroupKeys::Member, ShareGroupKeys::Assignment, ShareSnapshotKey,
                StreamsGroupKeys::Member, StreamsGroupKeys::Target, StreamsGroupKeys::Assignment,
                StreamsGroupKeys::Topology, TransactionKey>(
      [&]<class Key>() { kinds.push_back({{}, read_coordinator_record, make_coordinator_record<Key>}); });
  return kinds;
}

const std::vector<MessageKind>& get_message_kinds() {
  static const std::vector<MessageKind> kinds = list_message_kinds();
  return kinds;
}

}  // namespace

std::vector<std::string> get_seeds() {
  std::vector<std::string> inputs;
  MessageGenerator generator(1);
  for (std::uint16_t kind_index = 0; const MessageKind& kind : get_message_kinds()) {
    for (int seed_index = 0; seed_index < 4; ++seed_index)
      inputs.push_back(codec::encode_message(kind_index) + kind.make(generator, kind.wire_format));
    ++kind_index;
  }
  return inputs;
}

void run_target(std::string_view input) {
  if (input.size() < 2) return;
  const MessageKind& kind =
      get_message_kinds()[load_big_endian<std::uint16_t>(input.data()) % get_message_kinds().size()];
  kind.read(input.substr(2), kind.wire_format);
}

}  // namespace mq::fuzz
