#pragma once
#include <boost/json/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/wire_format.h"

// The JSON records of the topic _schemas, in the format of Confluent's registry.
namespace mq::coordinator {

struct SubjectVersion {
  std::string subject;
  std::int32_t version = 0;

  friend auto operator<=>(const SubjectVersion&, const SubjectVersion&) = default;
};

struct SchemaReference {
  std::string name;
  SubjectVersion target;

  friend bool operator==(const SchemaReference&, const SchemaReference&) = default;
};

// The fields that one schema id stands for.
struct SchemaContent {
  schema::SchemaType type = schema::SchemaType::avro;
  std::string text;
  std::vector<SchemaReference> references;
  boost::json::value metadata;  // An object, or null.
  boost::json::value rule_set;  // An object, or null.

  friend bool operator==(const SchemaContent&, const SchemaContent&) = default;
};

struct RegistryRecord {
  std::string key;
  std::optional<std::string> value;
};

// The subject of the NOOP record whose value holds the highest id that was ever assigned. Other registries skip it.
inline constexpr std::string_view max_id_subject = "mq.max.schema.id";

// These functions return nothing if the field `name` is missing or has another type.
[[nodiscard]] std::optional<std::string_view> find_string_field(const boost::json::value& object,
                                                                std::string_view name);
[[nodiscard]] std::optional<std::int32_t> find_integer_field(const boost::json::value& object, std::string_view name);
// Returns a null value if the field `name` is missing.
[[nodiscard]] const boost::json::value& get_field(const boost::json::value& object, std::string_view name);

// Reads the fields that records, requests and responses share.
[[nodiscard]] Result<SchemaContent> parse_schema_content(const boost::json::value& object);
void add_content_fields(boost::json::object& object, const SchemaContent& content);

// Returns the MD5 digest of `content` and `salt`, from which Confluent's registry also derives a GUID.
[[nodiscard]] schema::SchemaGuid compute_schema_guid(const SchemaContent& content, std::string_view salt = {});

// Returns the prefix ":.NAME:" of a `subject` in a named context, and otherwise an empty string.
[[nodiscard]] std::string_view get_context_prefix(std::string_view subject);

[[nodiscard]] std::string make_schema_key(const SubjectVersion& version);
// An empty `subject` selects the global config or mode.
[[nodiscard]] std::string make_subject_key(std::string_view key_type, std::string_view subject);

}  // namespace mq::coordinator
