#pragma once
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/schema/schema_records.h"

namespace mq::coordinator {

enum class SchemaForm { canonical, normalized };

[[nodiscard]] std::string get_schema_text(const schema::Schema& parsed_schema, SchemaForm form);

// A schema with its id. It exists while some version of a subject, which may be soft-deleted, uses it.
struct StoredSchema {
  std::string context_prefix;  // Ids are unique within a context.
  std::int32_t id = 0;
  schema::SchemaGuid guid{};
  SchemaContent content;
  std::set<SubjectVersion> versions;

  mutable schema::SchemaPointer parsed_schema;                    // Set on first use.
  mutable std::array<std::optional<std::size_t>, 2> text_hashes;  // Set on first use. Indexed by SchemaForm.
};

struct StoredVersion {
  const StoredSchema* stored_schema = nullptr;
  bool is_deleted = false;
  // Registries order the fields of a key differently, and compaction compares its bytes.
  std::string record_key;
};

// The state that the records of the topic _schemas describe. It performs no I/O, and is not thread-safe, even through
// its const functions. Pointers into it are valid until the next apply_record().
class SchemaStore {
 public:
  using Versions = std::map<std::int32_t, StoredVersion>;
  template <class Value>
  using BySubject = std::map<std::string, Value, std::less<>>;

  SchemaStore() = default;
  SchemaStore(const SchemaStore&) = delete;
  SchemaStore(SchemaStore&&) = default;
  SchemaStore& operator=(SchemaStore&&) = default;

  // Skips a record of an unknown type. Fails for a malformed record, after which the store remains usable.
  [[nodiscard]] Result<> apply_record(std::string_view key, record::NullableBytes value);

  // Returns a parsed schema, even if it is soft-deleted. Fails with ErrorCode::not_found if `id` is unknown.
  [[nodiscard]] Result<schema::SchemaPointer> find_schema(const schema::SchemaId& id) const;
  // Prefers the schema in the context `context_prefix`, and then that in the default context.
  [[nodiscard]] const StoredSchema* find_by_id(const schema::SchemaId& id, std::string_view context_prefix = {}) const;
  // Returns the schema `id` only if a version of `subject` uses it.
  [[nodiscard]] const StoredSchema* find_in_subject(const schema::SchemaId& id, std::string_view subject) const;
  [[nodiscard]] const StoredSchema* find_by_content(const SchemaContent& content,
                                                    std::string_view context_prefix) const;
  [[nodiscard]] const StoredVersion* find_version(const SubjectVersion& version) const;
  // Returns an empty map if `subject` does not exist.
  [[nodiscard]] const Versions& get_versions(std::string_view subject) const;
  [[nodiscard]] const BySubject<Versions>& get_subjects() const { return subjects_; }
  // Returns the schemas that have a direct reference to `version`.
  [[nodiscard]] std::vector<const StoredSchema*> list_referrers(const SubjectVersion& version) const;

  // An empty `subject` selects the global value. The result is null if no value is set for exactly that subject.
  [[nodiscard]] const boost::json::value& get_config(std::string_view subject) const;
  [[nodiscard]] const boost::json::value& get_mode(std::string_view subject) const;
  // Returns the highest id that was ever assigned.
  [[nodiscard]] std::int32_t get_max_id() const { return max_id_; }

  // Collects the texts that `content`, in the context `context_prefix`, refers to.
  [[nodiscard]] Result<schema::SchemaDefinition> resolve_references(const SchemaContent& content,
                                                                    std::string_view context_prefix) const;
  [[nodiscard]] Result<schema::SchemaPointer> parse_stored_schema(const StoredSchema& stored_schema) const;

 private:
  using SchemaKey = std::pair<std::int32_t, std::string>;  // An id and a context prefix.

  [[nodiscard]] Result<> apply_schema_record(const SubjectVersion& version, std::string_view key,
                                             const boost::json::value& value);
  void remove_version(const SubjectVersion& version);
  void remove_deleted_versions(std::string_view subject);
  [[nodiscard]] std::vector<const StoredSchema*> list_by_id(const schema::SchemaId& id) const;

  BySubject<Versions> subjects_;
  std::map<SchemaKey, StoredSchema> schemas_;
  std::set<std::pair<schema::SchemaGuid, SchemaKey>> keys_by_guid_;
  std::set<std::pair<schema::SchemaGuid, SchemaKey>> keys_by_digest_;  // By compute_schema_guid() of the content.
  std::set<std::pair<SubjectVersion, SchemaKey>> keys_by_reference_;
  BySubject<boost::json::value> configs_;
  BySubject<boost::json::value> modes_;
  std::int32_t max_id_ = 0;
};

// Returns `target` with `context_prefix`, unless its subject names a context itself.
[[nodiscard]] SubjectVersion qualify_reference(SubjectVersion target, std::string_view context_prefix);

}  // namespace mq::coordinator
