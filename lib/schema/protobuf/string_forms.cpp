#include "schema/protobuf/string_forms.h"

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/field_mask.pb.h>
#include <google/protobuf/timestamp.pb.h>
#include <google/protobuf/util/field_mask_util.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"

namespace mq::schema::protobuf {
namespace {

using pb::util::FieldMaskUtil;
using pb::util::TimeUtil;

constexpr int max_nanoseconds = 999'999'999;

bool is_in_range(const pb::Timestamp& time) {
  return time.seconds() >= TimeUtil::kTimestampMinSeconds && time.seconds() <= TimeUtil::kTimestampMaxSeconds &&
         time.nanos() >= 0 && time.nanos() <= max_nanoseconds;
}

bool is_in_range(const pb::Duration& duration) {
  return duration.seconds() >= TimeUtil::kDurationMinSeconds && duration.seconds() <= TimeUtil::kDurationMaxSeconds &&
         duration.nanos() >= (duration.seconds() > 0 ? 0 : -max_nanoseconds) &&
         duration.nanos() <= (duration.seconds() < 0 ? 0 : max_nanoseconds);
}

bool parse_known_fields(std::string_view payload, pb::Message& message) {
  return message.ParseFromArray(payload.data(), static_cast<int>(payload.size())) &&
         message.GetReflection()->GetUnknownFields(message).empty();
}

// TimeUtil::FromString() accepts malformed durations, and overflows on long ones.
bool parse_duration_text(std::string_view text, pb::Duration& duration) {
  if (!text.ends_with('s')) return false;
  const int sign = text.starts_with('-') ? -1 : 1;
  text = text.substr(0, text.size() - 1).substr(sign < 0 ? 1 : 0);
  const std::size_t point_index = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(point_index + 1, text.size())));
  if (fraction.size() > 9) return false;
  fraction.resize(9, '0');
  const auto seconds = parse_integer<std::uint64_t>(text.substr(0, point_index));
  const auto nanoseconds = parse_integer<std::uint32_t>(fraction);
  if (!seconds || !nanoseconds || *seconds > TimeUtil::kDurationMaxSeconds) return false;
  duration.set_seconds(sign * static_cast<std::int64_t>(*seconds));
  duration.set_nanos(sign * static_cast<int>(*nanoseconds));
  return true;
}

bool append_message(const pb::Message& message, Buffer& output) {
  const std::size_t size = message.ByteSizeLong();
  message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(output.prepare_write(size + 1)));
  output.commit_write(size);
  return true;
}

}  // namespace

std::optional<std::string> format_string_form(JsonForm form, std::string_view payload) {
  const auto format_time = [&](auto message) -> std::optional<std::string> {
    if (!parse_known_fields(payload, message) || !is_in_range(message)) return std::nullopt;
    return TimeUtil::ToString(message);
  };
  if (form == JsonForm::timestamp) return format_time(pb::Timestamp());
  if (form == JsonForm::duration) return format_time(pb::Duration());
  pb::FieldMask mask;
  std::string text;
  const auto is_ambiguous = [](const std::string& path) { return path.empty() || path.contains(','); };
  if (!parse_known_fields(payload, mask) || std::ranges::any_of(mask.paths(), is_ambiguous) ||
      !FieldMaskUtil::ToJsonString(mask, &text))
    return std::nullopt;
  return text;
}

bool encode_string_form(JsonForm form, std::string_view text, Buffer& output) {
  if (form == JsonForm::timestamp) {
    pb::Timestamp time;
    return !text.contains('\0') && TimeUtil::FromString(std::string(text), &time) && is_in_range(time) &&
           append_message(time, output);
  }
  if (form == JsonForm::duration) {
    pb::Duration duration;
    return parse_duration_text(text, duration) && append_message(duration, output);
  }
  pb::FieldMask mask;
  return FieldMaskUtil::FromJsonString(std::string(text), &mask) && append_message(mask, output);
}

}  // namespace mq::schema::protobuf
