#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/wire_format.h"
#include "tools/registry_config.h"

namespace mq::tools {

struct SubjectVersion {
  std::string subject;
  std::optional<std::int32_t> version;  // Empty for the latest version.

  // Parses SUBJECT, SUBJECT:N or SUBJECT:latest.
  [[nodiscard]] static Result<SubjectVersion> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
};

struct SchemaReference {
  std::string name;
  SubjectVersion target;
};

// A schema as the registry's requests and responses have it.
struct RegistrySchema {
  schema::SchemaType type = schema::SchemaType::avro;
  std::string text;
  std::vector<SchemaReference> references;
  std::optional<std::int32_t> id;
  std::optional<std::int32_t> version;
};

// What the registry applies to a subject, or to all subjects without an own value.
enum class RegistryPolicy { compatibility, mode };

// A blocking client of Confluent's Schema Registry API, which may be called from an event loop. What the registry does
// not have fails with ErrorCode::not_found, and what it rejects as invalid with ErrorCode::bad_input.
class RegistryClient {
 public:
  explicit RegistryClient(RegistryEndpoints endpoints) : endpoints_(std::move(endpoints)) {}

  [[nodiscard]] Result<std::vector<std::string>> list_subjects(bool includes_deleted);
  [[nodiscard]] Result<std::vector<std::int32_t>> list_versions(const std::string& subject, bool includes_deleted);
  [[nodiscard]] Result<RegistrySchema> fetch_version(const SubjectVersion& name, bool includes_deleted = false);
  [[nodiscard]] Result<RegistrySchema> fetch_schema(const schema::SchemaId& id);
  // Fetches the references of `schema`, and parses it.
  [[nodiscard]] Result<schema::SchemaPointer> load_schema(const RegistrySchema& schema);

  // Returns the schema with its id and version. Registering it again changes nothing.
  [[nodiscard]] Result<RegistrySchema> register_schema(const std::string& subject, const RegistrySchema& schema,
                                                       bool normalizes);
  // Checks against `name.version`, or else the versions that the subject's compatibility level selects.
  [[nodiscard]] Result<std::vector<std::string>> find_incompatibilities(const SubjectVersion& name,
                                                                        const RegistrySchema& schema);
  // Deletes `name.version`, or else the whole subject, and returns the versions.
  [[nodiscard]] Result<std::vector<std::int32_t>> delete_versions(const SubjectVersion& name, bool is_permanent);

  // An empty `subject` selects the default. Returns nothing if `subject` has no value of its own.
  [[nodiscard]] Result<std::optional<std::string>> fetch_policy(RegistryPolicy policy, const std::string& subject);
  // An empty `value` removes the value of `subject`.
  [[nodiscard]] Result<> set_policy(RegistryPolicy policy, const std::string& subject, const std::string& value);

 private:
  using ReferenceKey = std::pair<std::string, std::optional<std::int32_t>>;

  // Sends a request, and converts its JSON response with `convert`, which may throw.
  template <class Convert>
  auto call_api(const std::string& method, const std::string& path, const std::string& body, Convert convert);
  [[nodiscard]] Result<std::string> send_request(const std::string& method, const std::string& path,
                                                 const std::string& body);
  [[nodiscard]] Result<> add_references(const RegistrySchema& schema, int depth, schema::SchemaDefinition& definition);

  RegistryEndpoints endpoints_;
  std::map<ReferenceKey, RegistrySchema> referenced_schemas_;
};

}  // namespace mq::tools
