#include "coordinator/schema/schema_store.h"

#include <algorithm>

#include "base/base64.h"
#include "base/text.h"
#include "schema/json_tree.h"

namespace mq::coordinator {
namespace {

constexpr int max_record_nesting = 64;

// Returns the schemas of the entries of `index` whose first element is `value`.
template <class Value>
std::vector<const StoredSchema*> list_indexed_schemas(const auto& schemas, const auto& index, const Value& value) {
  std::vector<const StoredSchema*> matches;
  for (auto entry = index.lower_bound({value, {}}); entry != index.end() && entry->first == value; ++entry)
    matches.push_back(&schemas.at(entry->second));
  return matches;
}

template <class Value>
const Value& get_or_default(const SchemaStore::BySubject<Value>& values, std::string_view subject) {
  static const Value default_value{};
  const auto entry = values.find(subject);
  return entry == values.end() ? default_value : entry->second;
}

// Confluent's registry stores the GUID only if it has encrypted the metadata, and then in the field md5.
std::optional<schema::SchemaGuid> find_stored_guid(const boost::json::value& value) {
  if (const auto text = find_string_field(value, "guid")) return schema::parse_guid(*text);
  const std::string bytes = find_string_field(value, "md5").and_then(from_base64).value_or("");
  schema::SchemaGuid guid{};
  if (bytes.size() != guid.size()) return std::nullopt;
  std::ranges::copy(bytes, guid.begin());
  return guid;
}

// Lists the direct and indirect references of a schema in dependency order.
class ReferenceResolver {
 public:
  explicit ReferenceResolver(const SchemaStore& store) : store_(store) {}

  // Returns the length of the longest chain of references from `content`, which is itself at `depth`.
  Result<int> add_references(const SchemaContent& content, std::string_view context_prefix, int depth) {
    int max_length = 0;
    for (const auto& [name, unqualified_target] : content.references) {
      const SubjectVersion target = qualify_reference(unqualified_target, context_prefix);
      const StoredVersion* version = store_.find_version(target);
      if (!version) {
        return make_error(ErrorCode::bad_input, "the reference {} names version {} of subject {}, which does not exist",
                          quote(name), target.version, quote(target.subject));
      }
      const StoredSchema& referenced_schema = *version->stored_schema;
      if (referenced_schema.content.type != content.type) {
        return make_error(ErrorCode::bad_input, "the reference {} has the type {}, expected {}", quote(name),
                          get_type_name(referenced_schema.content.type), get_type_name(content.type));
      }
      const auto known_length = chain_lengths_.find(name);
      const bool is_new = known_length == chain_lengths_.end();
      if (depth + (is_new ? 1 : known_length->second) > schema::max_reference_depth) {
        return make_error(ErrorCode::bad_input, "the references are nested deeper than the limit of {} levels",
                          schema::max_reference_depth);
      }
      if (is_new) MQ_TRY(add_schema(name, referenced_schema, depth + 1));
      max_length = std::max(max_length, chain_lengths_.at(name));
    }
    return max_length;
  }

  std::vector<schema::ReferencedSchema> references;

 private:
  static constexpr std::size_t max_total_size = 16 * schema::max_schema_size;

  Result<> add_schema(const std::string& name, const StoredSchema& stored_schema, int depth) {
    const int length = 1 + MQ_TRY(add_references(stored_schema.content, stored_schema.context_prefix, depth));
    if (!chain_lengths_.emplace(name, length).second) return {};
    total_size_ += stored_schema.content.text.size();
    if (std::ssize(references) == schema::max_reference_count || total_size_ > max_total_size) {
      return make_error(ErrorCode::bad_input, "the references exceed the limit of {} schemas or {} bytes",
                        schema::max_reference_count, max_total_size);
    }
    references.push_back({name, stored_schema.content.text});
    return {};
  }

  const SchemaStore& store_;
  std::map<std::string, int> chain_lengths_;  // By name. The first reference with a name takes precedence.
  std::size_t total_size_ = 0;
};

}  // namespace

std::string get_schema_text(const schema::Schema& parsed_schema, SchemaForm form) {
  return form == SchemaForm::normalized ? parsed_schema.get_normalized_text() : parsed_schema.get_canonical_text();
}

SubjectVersion qualify_reference(SubjectVersion target, std::string_view context_prefix) {
  if (target.subject.starts_with(":.:")) {
    target.subject.erase(0, 3);
  } else if (get_context_prefix(target.subject).empty()) {
    target.subject.insert(0, context_prefix);
  }
  return target;
}

Result<> SchemaStore::apply_record(std::string_view key, record::NullableBytes value) {
  const boost::json::value key_tree = MQ_TRY(schema::parse_json_tree(key, max_record_nesting));
  const auto key_type = find_string_field(key_tree, "keytype");
  if (!key_type) return make_error(ErrorCode::bad_input, "the key has no keytype");
  const std::string subject(find_string_field(key_tree, "subject").value_or(""));
  constexpr std::string_view known_types[] = {"SCHEMA", "CONFIG", "MODE", "DELETE_SUBJECT", "CLEAR_SUBJECT"};
  if (!std::ranges::contains(known_types, *key_type) && subject != max_id_subject) return {};

  boost::json::value value_tree;
  if (value && !value->empty()) {
    value_tree = MQ_TRY(schema::parse_json_tree(*value, max_record_nesting));
    if (!value_tree.is_object()) return make_error(ErrorCode::bad_input, "the value is not a JSON object");
  }
  // The id of a record that is otherwise malformed may be in use too.
  max_id_ = std::max(max_id_, find_integer_field(value_tree, "id").value_or(0));
  if (key_type == "SCHEMA") {
    const auto version = find_integer_field(key_tree, "version");
    if (subject.empty() || version < 1) return make_error(ErrorCode::bad_input, "the key lacks a subject or a version");
    return apply_schema_record({subject, *version}, key, value_tree);
  }
  if (key_type == "CONFIG" || key_type == "MODE") {
    BySubject<boost::json::value>& values = key_type == "CONFIG" ? configs_ : modes_;
    values.erase(subject);
    if (value_tree.is_object()) values.emplace(subject, std::move(value_tree));
  } else if (const auto entry = subjects_.find(subject); key_type == "DELETE_SUBJECT" && entry != subjects_.end()) {
    const std::int32_t last_deleted_version = find_integer_field(value_tree, "version").value_or(0);
    for (auto& [number, version] : entry->second) version.is_deleted |= number <= last_deleted_version;
  } else if (key_type == "CLEAR_SUBJECT" && value_tree.is_object()) {
    remove_deleted_versions(subject);
  }
  return {};
}

Result<> SchemaStore::apply_schema_record(const SubjectVersion& version, std::string_view key,
                                          const boost::json::value& value) {
  if (value.is_null()) {
    remove_version(version);
    return {};
  }
  const auto id = find_integer_field(value, "id");
  if (id < 0) return make_error(ErrorCode::bad_input, "the value lacks a schema id");
  SchemaContent content = MQ_TRY(parse_schema_content(value));
  remove_version(version);

  const SchemaKey schema_key(*id, get_context_prefix(version.subject));
  const auto [entry, is_new] = schemas_.try_emplace(schema_key);
  StoredSchema& stored_schema = entry->second;
  if (is_new) {
    const schema::SchemaGuid digest = compute_schema_guid(content);
    const auto guid = find_stored_guid(value);
    stored_schema = {schema_key.second, *id, guid.value_or(digest), std::move(content)};
    keys_by_guid_.emplace(stored_schema.guid, schema_key);
    keys_by_digest_.emplace(digest, schema_key);
    for (const SchemaReference& reference : stored_schema.content.references)
      keys_by_reference_.emplace(qualify_reference(reference.target, schema_key.second), schema_key);
  }
  stored_schema.versions.insert(version);
  subjects_[version.subject][version.version] = {
      &stored_schema, get_field(value, "deleted") == boost::json::value(true), std::string(key)};
  return {};
}

void SchemaStore::remove_version(const SubjectVersion& version) {
  const StoredVersion* stored_version = find_version(version);
  if (!stored_version) return;
  const SchemaKey schema_key(stored_version->stored_schema->id, get_context_prefix(version.subject));
  const auto subject_entry = subjects_.find(version.subject);
  subject_entry->second.erase(version.version);
  if (subject_entry->second.empty()) subjects_.erase(subject_entry);

  StoredSchema& stored_schema = schemas_.at(schema_key);
  stored_schema.versions.erase(version);
  if (!stored_schema.versions.empty()) return;
  keys_by_guid_.erase({stored_schema.guid, schema_key});
  keys_by_digest_.erase({compute_schema_guid(stored_schema.content), schema_key});
  for (const SchemaReference& reference : stored_schema.content.references)
    keys_by_reference_.erase({qualify_reference(reference.target, schema_key.second), schema_key});
  schemas_.erase(schema_key);
}

// An empty `subject` selects the whole default context.
void SchemaStore::remove_deleted_versions(std::string_view subject) {
  std::vector<SubjectVersion> deleted_versions;
  for (const auto& [name, versions] : subjects_) {
    if (name != subject && get_context_prefix(name) != subject) continue;
    for (const auto& [number, version] : versions)
      if (version.is_deleted) deleted_versions.push_back({name, number});
  }
  for (const SubjectVersion& version : deleted_versions) remove_version(version);
}

std::vector<const StoredSchema*> SchemaStore::list_by_id(const schema::SchemaId& id) const {
  if (const auto* guid = std::get_if<schema::SchemaGuid>(&id))
    return list_indexed_schemas(schemas_, keys_by_guid_, *guid);
  std::vector<const StoredSchema*> matches;
  const std::int32_t number = std::get<std::int32_t>(id);
  for (auto entry = schemas_.lower_bound({number, ""}); entry != schemas_.end() && entry->second.id == number; ++entry)
    matches.push_back(&entry->second);
  return matches;
}

const StoredSchema* SchemaStore::find_by_id(const schema::SchemaId& id, std::string_view context_prefix) const {
  const std::vector<const StoredSchema*> matches = list_by_id(id);
  const auto match = std::ranges::find(matches, context_prefix, &StoredSchema::context_prefix);
  if (match != matches.end()) return *match;
  return matches.empty() ? nullptr : matches.front();
}

const StoredSchema* SchemaStore::find_in_subject(const schema::SchemaId& id, std::string_view subject) const {
  for (const StoredSchema* stored_schema : list_by_id(id)) {
    const auto version = stored_schema->versions.lower_bound({std::string(subject)});
    if (version != stored_schema->versions.end() && version->subject == subject) return stored_schema;
  }
  return nullptr;
}

const StoredSchema* SchemaStore::find_by_content(const SchemaContent& content, std::string_view context_prefix) const {
  for (const StoredSchema* match : list_indexed_schemas(schemas_, keys_by_digest_, compute_schema_guid(content)))
    if (match->context_prefix == context_prefix && match->content == content) return match;
  return nullptr;
}

const StoredVersion* SchemaStore::find_version(const SubjectVersion& version) const {
  const Versions& versions = get_versions(version.subject);
  const auto entry = versions.find(version.version);
  return entry == versions.end() ? nullptr : &entry->second;
}

const SchemaStore::Versions& SchemaStore::get_versions(std::string_view subject) const {
  return get_or_default(subjects_, subject);
}

std::vector<const StoredSchema*> SchemaStore::list_referrers(const SubjectVersion& version) const {
  return list_indexed_schemas(schemas_, keys_by_reference_, version);
}

const boost::json::value& SchemaStore::get_config(std::string_view subject) const {
  return get_or_default(configs_, subject);
}

const boost::json::value& SchemaStore::get_mode(std::string_view subject) const {
  return get_or_default(modes_, subject);
}

Result<schema::SchemaDefinition> SchemaStore::resolve_references(const SchemaContent& content,
                                                                 std::string_view context_prefix) const {
  ReferenceResolver resolver(*this);
  MQ_TRY(resolver.add_references(content, context_prefix, 0));
  return schema::SchemaDefinition{content.type, content.text, std::move(resolver.references)};
}

Result<schema::SchemaPointer> SchemaStore::parse_stored_schema(const StoredSchema& stored_schema) const {
  if (!stored_schema.parsed_schema) {
    stored_schema.parsed_schema =
        MQ_TRY(resolve_references(stored_schema.content, stored_schema.context_prefix).and_then(schema::parse_schema));
  }
  return stored_schema.parsed_schema;
}

Result<schema::SchemaPointer> SchemaStore::find_schema(const schema::SchemaId& id) const {
  if (const StoredSchema* stored_schema = find_by_id(id)) return parse_stored_schema(*stored_schema);
  return make_error(ErrorCode::not_found, "_schemas has no schema with the {}", schema::describe_schema_id(id));
}

}  // namespace mq::coordinator
