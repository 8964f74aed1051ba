#pragma once
#include <tuple>

#include "broker/served_apis.h"
#include "fuzz/batches.h"
#include "protocol/messages/cluster.h"
#include "protocol/messages/faults.h"
#include "protocol/messages/fetch.h"
#include "protocol/messages/groups.h"
#include "protocol/messages/mirror.h"
#include "protocol/messages/partitions.h"
#include "protocol/messages/produce.h"
#include "protocol/messages/quorum.h"
#include "protocol/messages/quotas.h"
#include "protocol/messages/security.h"
#include "protocol/messages/share_fetch.h"
#include "protocol/messages/share_groups.h"
#include "protocol/messages/streams_groups.h"
#include "protocol/messages/topic_partitions.h"
#include "protocol/messages/topics.h"
#include "protocol/messages/transactions.h"
#include "sim/clock.h"

namespace mq::fuzz {

// Calls visit.operator()<T>() for each type.
template <class... Types>
void for_each_type(auto visit) {
  (visit.template operator()<Types>(), ...);
}

// Calls visit.operator()<Request>() for each API that the broker serves.
void for_each_request(auto visit) {
#define MQ_VISIT_REQUEST(Request) visit.template operator()<protocol::Request>();
  MQ_SERVED_APIS(MQ_VISIT_REQUEST)
#undef MQ_VISIT_REQUEST
}

// Fills any message with values that the broker may recognize, and with boundary values.
class MessageGenerator {
 public:
  explicit MessageGenerator(std::uint64_t seed) : random_(seed) {}

  template <class Message>
  [[nodiscard]] Message make_message() {
    Message message{};
    fill_value(message);
    return message;
  }

  MessageGenerator& operator()(auto& field, codec::Versions /*versions*/ = {}) { return fill_value(field), *this; }
  MessageGenerator& nullable(codec::Versions /*nullable_versions*/, auto& field, codec::Versions /*versions*/ = {}) {
    return (*this)(field);
  }
  MessageGenerator& tagged(std::uint32_t /*tag*/, auto& field, codec::Versions /*versions*/ = {}) {
    return (*this)(field);
  }

  // Topics, groups and transactional ids are all called "t", so that most requests refer to an existing resource.
  std::vector<std::string> candidate_strings{
      "t", "t", "t", "t", "t", "t", "", "1", "../u", "consumer", "range", "retention.ms", "user", "producer_byte_rate"};
  Uuid known_id{1, 2};

 private:
  template <class T>
  void fill_value(T& value) {
    using codec::detail::is_specialization_of;
    if constexpr (std::same_as<T, bool>) {
      value = random_.next_bool(0.5);
    } else if constexpr (std::integral<T>) {
      const T boundary_values[] = {T(-1),
                                   T(-1),
                                   1,
                                   1,
                                   2,
                                   3,
                                   10'000 % std::numeric_limits<T>::max(),
                                   std::numeric_limits<T>::min(),
                                   std::numeric_limits<T>::max()};
      value = random_.next_bool(0.4) ? T{} : boundary_values[random_.next_below(std::size(boundary_values))];
    } else if constexpr (std::same_as<T, double>) {
      const double boundary_values[] = {-1, 0, 0.5, 1e9, 1e300, std::numeric_limits<double>::infinity()};
      value = boundary_values[random_.next_below(std::size(boundary_values))];
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(random_.next_below(5));
    } else if constexpr (is_specialization_of<T, StrongInteger>) {
      fill_value(value.value);
    } else if constexpr (is_specialization_of<T, std::vector>) {
      value.resize(random_.next_bool(0.7) ? 1 : random_.next_below(3));
      for (auto& element : value) fill_value(element);
    } else if constexpr (is_specialization_of<T, std::optional>) {
      value.reset();
      if (random_.next_bool(0.6)) fill_value(*(value = typename T::value_type{}));
    } else if constexpr (is_specialization_of<T, std::variant>) {
      fill_alternative(value, random_.next_below(std::variant_size_v<T>));
    } else {
      value.visit_fields(*this);
    }
  }
  void fill_value(std::string& text) { text = candidate_strings[random_.next_below(candidate_strings.size())]; }
  void fill_value(codec::Blob& blob) { blob = protocol::encode_blob(protocol::ConsumerSubscription{{"t"}}); }
  void fill_value(Uuid& id) { id = random_.next_bool(0.7) ? known_id : Uuid{}; }
  void fill_value(codec::Records& records) {
    records.source = SharedBytes::copy_from(make_sample_batch(static_cast<record::Compression>(random_.next_below(5))));
  }

  template <std::size_t index = 0, class Variant>
  void fill_alternative(Variant& value, std::size_t selected_index) {
    if constexpr (index < std::variant_size_v<Variant>) {
      selected_index == index ? fill_value(value.template emplace<index>())
                              : fill_alternative<index + 1>(value, selected_index);
    }
  }

  sim::Random random_;
};

// Serializes `frame` with its spliced records inlined.
[[nodiscard]] inline std::string serialize_frame(const codec::Frame& frame) {
  std::string bytes(frame.bytes.view());
  for (auto splice = frame.splices.rbegin(); splice != frame.splices.rend(); ++splice) {
    bytes.insert(splice->position, splice->records.get_memory().view());
  }
  return bytes;
}

}  // namespace mq::fuzz
