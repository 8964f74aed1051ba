#include "schema/json/documents.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <vector>

#include "base/text.h"
#include "schema/json_tree.h"

namespace mq::schema {
namespace {

constexpr std::size_t max_uri_size = 2048;

std::string_view get_string_keyword(const boost::json::value& schema, std::string_view keyword) {
  const boost::json::value* value = schema.is_object() ? schema.get_object().if_contains(keyword) : nullptr;
  return value && value->is_string() ? std::string_view(value->get_string()) : std::string_view();
}

Result<JsonSchemaDraft> detect_draft(const boost::json::value& schema, JsonSchemaDraft default_draft) {
  constexpr std::array paths{"/draft-04/", "/draft-06/", "/draft-07/", "/draft/2019-09/", "/draft/2020-12/"};
  const std::string_view uri = get_string_keyword(schema, "$schema");
  for (std::size_t index = 0; index < paths.size(); ++index)
    if (uri.contains(paths[index])) return static_cast<JsonSchemaDraft>(index);
  if (!uri.contains("json-schema.org/draft")) return default_draft;
  return make_error(ErrorCode::bad_input, "unsupported $schema {}: use draft 4, 6, 7, 2019-09 or 2020-12", quote(uri));
}

// Resolves `reference` against `base` as in RFC 3986. Neither has a fragment.
std::string resolve_uri(std::string_view base, std::string_view reference) {
  const auto get_scheme_size = [](std::string_view uri) {
    const std::size_t index = uri.find_first_of(":/?");
    return index != std::string_view::npos && uri[index] == ':' ? index + 1 : 0;
  };
  if (reference.empty()) return std::string(base);
  if (get_scheme_size(reference) > 0) return std::string(reference);
  base = base.substr(0, base.find('?'));
  if (reference.starts_with('?')) return std::string(base).append(reference);
  std::size_t path_start = get_scheme_size(base);
  if (reference.starts_with("//")) return std::string(base.substr(0, path_start)).append(reference);
  const bool has_authority = base.substr(path_start).starts_with("//");
  if (has_authority) path_start = std::min(base.find('/', path_start + 2), base.size());
  std::string path(base.substr(path_start));
  if (has_authority && path.empty()) path = "/";
  path.resize(reference.starts_with('/') ? 0 : path.rfind('/') + 1);
  path += reference;
  if (path.ends_with("/.") || path.ends_with("/..")) path += '/';
  std::vector<std::string_view> segments;
  for (const auto range : std::views::split(path, '/')) {
    const std::string_view segment(range);
    if (segment == ".." && !segments.empty() && !segments.back().empty())
      segments.pop_back();
    else if (segment != "." && segment != "..")
      segments.push_back(segment);
  }
  return std::string(base.substr(0, path_start)).append_range(std::views::join_with(segments, '/'));
}

std::string decode_fragment(std::string_view text) {
  std::string fragment;
  for (std::size_t index = 0; index < text.size(); ++index) {
    unsigned char byte = 0;
    const char* const digits = text.data() + index + 1;
    const bool is_escape = text[index] == '%' && index + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    fragment += is_escape ? static_cast<char>(byte) : text[index];
    if (is_escape) index += 2;
  }
  return fragment;
}

std::pair<std::string_view, std::string> split_fragment(std::string_view uri) {
  const std::size_t index = uri.find('#');
  return {uri.substr(0, index), index == std::string_view::npos ? "" : decode_fragment(uri.substr(index + 1))};
}

}  // namespace

Result<JsonSchemaDocuments> JsonSchemaDocuments::parse_documents(const SchemaDefinition& definition) {
  JsonSchemaDocuments documents;
  MQ_TRY(documents.add_document("", definition.text));
  for (const ReferencedSchema& reference : definition.references)
    if (const Result<> result = documents.add_document(reference.name, reference.text); !result)
      return make_error(ErrorCode::bad_input, "in the reference {}: {}", quote(reference.name), result.error().message);
  return documents;
}

Result<> JsonSchemaDocuments::add_document(const std::string& name, std::string_view text) {
  const boost::json::value& root = documents_.emplace_back(MQ_TRY(parse_json_tree(text, max_schema_nesting)));
  const bool is_first = resources_.empty();
  const JsonSchemaDraft draft =
      MQ_TRY(detect_draft(root, is_first ? JsonSchemaDraft::unspecified : resources_.front().draft));
  const std::string_view path = split_fragment(name).first;
  JsonSchemaResource& resource =
      resources_.emplace_back(&root, draft, resolve_uri(is_first ? "" : resources_.front().uri, path));
  resources_by_uri_.emplace(path, &resource);
  resources_by_uri_.emplace(resource.uri, &resource);
  return index_value(root, Role::schema, &resource);
}

Result<JsonSchemaResource*> JsonSchemaDocuments::index_identifiers(const boost::json::value& schema,
                                                                   JsonSchemaResource* resource) {
  using enum JsonSchemaDraft;
  if (resource->draft <= draft_7 && schema.get_object().contains("$ref")) return resource;
  const auto [path, fragment] = split_fragment(get_string_keyword(schema, resource->draft == draft_4 ? "id" : "$id"));
  if (!path.empty()) {
    std::string uri = resolve_uri(resource->uri, path);
    if (uri.size() > max_uri_size)
      return make_error(ErrorCode::bad_input, "the $id {} is longer than {} bytes", quote(uri), max_uri_size);
    if (resource->root != &schema)
      resource = &resources_.emplace_back(&schema, MQ_TRY(detect_draft(schema, resource->draft)));
    resource->uri = std::move(uri);
    resources_by_uri_.emplace(resource->uri, resource);
  }
  if (!fragment.empty()) resource->anchors.emplace(fragment, &schema);
  if (const auto name = get_string_keyword(schema, "$anchor"); !name.empty() && resource->draft >= draft_2019_09)
    resource->anchors.emplace(name, &schema);
  if (const auto name = get_string_keyword(schema, "$dynamicAnchor");
      !name.empty() && resource->draft >= draft_2020_12) {
    resource->anchors.emplace(name, &schema);
    resource->dynamic_anchors.emplace(name, &schema);
  }
  return resource;
}

Result<> JsonSchemaDocuments::index_value(const boost::json::value& value, Role role, JsonSchemaResource* resource) {
  constexpr std::array map_keywords{"properties", "patternProperties", "definitions",
                                    "$defs",      "dependencies",      "dependentSchemas"};
  constexpr std::array data_keywords{"const", "enum", "default", "examples"};
  if (value.is_array())
    for (const boost::json::value& element : value.get_array()) MQ_TRY(index_value(element, role, resource));
  if (!value.is_object()) return {};
  if (role == Role::schema) resource = MQ_TRY(index_identifiers(value, resource));
  resources_by_object_.emplace(&value, resource);
  for (const auto& member : value.get_object()) {
    const std::string_view key = member.key();
    Role member_role = role == Role::data ? Role::data : Role::schema;
    if (role == Role::schema && std::ranges::contains(map_keywords, key)) member_role = Role::schema_map;
    if (role == Role::schema && std::ranges::contains(data_keywords, key)) member_role = Role::data;
    MQ_TRY(index_value(member.value(), member_role, resource));
  }
  return {};
}

const JsonSchemaResource& JsonSchemaDocuments::get_resource(const boost::json::value& schema) const {
  return *resources_by_object_.at(&schema);
}

Result<const boost::json::value*> JsonSchemaDocuments::resolve_reference(const boost::json::value& schema,
                                                                         std::string_view reference) const {
  const auto [path, fragment] = split_fragment(reference);
  const JsonSchemaResource* resource = &get_resource(schema);
  if (!path.empty()) {
    auto entry = resources_by_uri_.find(resolve_uri(resource->uri, path));
    if (entry == resources_by_uri_.end()) entry = resources_by_uri_.find(path);
    if (entry == resources_by_uri_.end())
      return make_error(ErrorCode::bad_input, "cannot resolve the $ref {}: the schema has no reference of that name",
                        quote(reference));
    resource = entry->second;
  }
  if (const auto anchor = resource->anchors.find(fragment); anchor != resource->anchors.end()) return anchor->second;
  boost::json::error_code error;
  if (const boost::json::value* target = resource->root->find_pointer(fragment, error)) return target;
  return make_error(ErrorCode::bad_input, "cannot resolve the $ref {}: its target does not exist", quote(reference));
}

}  // namespace mq::schema
