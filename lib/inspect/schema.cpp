#include "inspect/schema.h"

#include <bit>
#include <cmath>

#include "base/base64.h"

namespace mq::inspect::schema {

ReportValue make_struct_value(const ReportRow& fields) {
  ReportValue value = fields;
  value.plain_text = '{' + value.plain_text + '}';
  return value;
}

ReportValue make_array_value(const std::vector<ReportValue>& elements) {
  ReportValue value = ReportValue::make_list(elements);
  value.plain_text = elements.empty() ? "[]" : '[' + value.plain_text + ']';
  return value;
}

ReportValue make_scalar_value(const Bytes& bytes) { return to_base64(bytes.bytes); }

ReportValue make_scalar_value(Uuid id) { return id.to_string(); }

ReportValue make_scalar_value(Float64 bits) {
  const auto number = std::bit_cast<double>(bits);
  ReportValue value(fmt::to_string(number));
  // JSON has no number for NaN and infinity, so those values stay strings.
  if (std::isfinite(number)) value.json = value.plain_text;
  return value;
}

Result<const RecordType*> find_record_type(std::span<const RecordType> types, std::int64_t id) {
  const auto type = std::ranges::find(types, id, &RecordType::id);
  if (type == types.end()) return make_error(ErrorCode::unsupported_version, "record type {} is unknown", id);
  return &*type;
}

Result<> decode_value(const RecordType& type, std::int64_t version, std::string_view bytes, ReportRow& row) {
  if (version < 0 || version > type.max_version) {
    return make_error(ErrorCode::unsupported_version, "version {} of record type {} is unknown", version, type.kind);
  }
  return type.decode_value(bytes, {static_cast<Version>(version), version >= type.first_flexible_version}, row);
}

}  // namespace mq::inspect::schema
