#pragma once
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "codec/codec.h"

// Definitions that all requests and responses share. A request declares its API and its response type:
//
//   static constexpr Api api{.key = 12, .name = "Heartbeat", .versions = until(4), .first_flexible_version = 4};
//   using Response = HeartbeatResponse;
namespace mq::protocol {

using codec::between;
using codec::Blob;
using codec::Records;
using codec::since;
using codec::until;
using codec::Version;
using codec::Versions;

struct Api {
  std::int16_t key = 0;
  std::string_view name;
  Versions versions;  // The versions that the fields describe, which the broker advertises.
  Version first_flexible_version = codec::unbounded_version;
  // Later versions have ids in their IdentifiedTopicOf lists. mq's client selects them only if the API has no other
  // version.
  Version last_version_with_topic_names = codec::unbounded_version;

  [[nodiscard]] constexpr Version get_client_version() const {
    return has_topic_ids(versions.min_version) ? versions.max_version
                                               : std::min(versions.max_version, last_version_with_topic_names);
  }
  [[nodiscard]] constexpr bool has_topic_ids(Version version) const { return version > last_version_with_topic_names; }

  [[nodiscard]] constexpr codec::WireFormat get_wire_format(Version version) const {
    return {version, version >= first_flexible_version};
  }
};

struct RequestHeader {
  std::int16_t key = 0;
  Version version = 0;
  std::int32_t correlation_id = 0;
  std::optional<std::string> client_id;

  void visit_fields(auto& f) { f(key)(version)(correlation_id)(client_id); }
};

// Headers keep fixed-width lengths in every version, so that any broker can read them.
inline constexpr codec::WireFormat header_wire_format{.is_flexible = false};

// The ApiVersions response header has no tagged fields, because a client reads it before it knows the broker's
// versions.
[[nodiscard]] constexpr bool response_header_has_tags(const Api& api, Version version) {
  return api.get_wire_format(version).is_flexible && api.key != 18;
}

template <class Request>
[[nodiscard]] codec::Frame encode_request(const Request& request, Version version, std::int32_t correlation_id,
                                          const std::string& client_id) {
  codec::Frame frame;
  codec::Writer(frame, header_wire_format)(RequestHeader{Request::api.key, version, correlation_id, client_id});
  codec::Writer body_writer(frame, Request::api.get_wire_format(version));
  if (Request::api.get_wire_format(version).is_flexible) body_writer.put_varint(0);
  body_writer(request);
  return frame;
}

// `reader` must be positioned directly after the RequestHeader.
template <class Request>
[[nodiscard]] Result<Request> decode_request(codec::Reader& reader, Version version) {
  reader.set_wire_format(Request::api.get_wire_format(version));
  if (Request::api.get_wire_format(version).is_flexible) reader.skip_tagged_fields();
  return reader.read<Request>();
}

template <class Request>
[[nodiscard]] codec::Frame encode_response(const typename Request::Response& response, Version version,
                                           std::int32_t correlation_id) {
  codec::Frame frame;
  codec::Writer writer(frame, Request::api.get_wire_format(version));
  writer(correlation_id);
  if (response_header_has_tags(Request::api, version)) writer.put_varint(0);
  writer(response);
  return frame;
}

// `frame` starts with the correlation id, which the caller has checked.
template <class Request>
[[nodiscard]] Result<typename Request::Response> decode_response(SharedBytes frame, Version version) {
  codec::Reader reader(std::move(frame), Request::api.get_wire_format(version),
                       std::numeric_limits<std::int32_t>::max());
  std::int32_t correlation_id = 0;
  reader(correlation_id);
  if (response_header_has_tags(Request::api, version)) reader.skip_tagged_fields();
  return reader.read<typename Request::Response>();
}

}  // namespace mq::protocol
