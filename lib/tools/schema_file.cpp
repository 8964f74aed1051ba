#include "tools/schema_file.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/text.h"
#include "env/pipes.h"
#include "format/text_document.h"

namespace mq::tools {
namespace {

// A Protobuf import is relative to the root of a source tree, not to the importing file. Returns the longest suffix of
// `path` that is a string literal in one of the files of `definition`.
std::optional<std::string> find_import_name(const std::string& path, const schema::SchemaDefinition& definition) {
  std::error_code ignored_error;
  const std::string absolute_path = std::filesystem::absolute(path, ignored_error).lexically_normal();
  for (std::size_t index = 0; index != std::string::npos; index = absolute_path.find('/', index + 1)) {
    std::string name = absolute_path.substr(index + 1);
    const auto has_literal = [&](std::string_view text) {
      return text.contains('"' + name + '"') || text.contains('\'' + name + '\'');
    };
    if (has_literal(definition.text) ||
        std::ranges::any_of(definition.references, has_literal, &schema::ReferencedSchema::text))
      return name;
  }
  return std::nullopt;
}

}  // namespace

std::optional<schema::SchemaType> find_schema_file_type(const std::string& path) {
  const std::string name = to_lower_case(path);
  if (name.ends_with(".avsc")) return schema::SchemaType::avro;
  if (name.ends_with(".proto")) return schema::SchemaType::protobuf;
  if (name.ends_with(".json")) return schema::SchemaType::json;
  return std::nullopt;
}

Result<schema::SchemaDefinition> read_schema_file(const std::string& path, std::optional<schema::SchemaType> type) {
  if (!type) type = find_schema_file_type(path);
  if (!type) {
    return make_error(ErrorCode::bad_input, "unknown schema type of {}: expected the extension .avsc, .proto or .json",
                      quote(path));
  }
  // UTF-16 has twice the bytes.
  const std::string bytes = MQ_TRY(env::Input::read_all(path, 2 * schema::max_schema_size));
  auto text = format::decode_text_document(bytes);
  if (!text) return make_error(ErrorCode::bad_input, "{}: {}", quote(path), text.error().message);
  schema::SchemaDefinition definition{*type, std::move(*text)};
  if (trim_whitespace(definition.text).empty()) return make_error(ErrorCode::bad_input, "{} is empty", quote(path));
  return definition;
}

Result<schema::SchemaPointer> load_schema_files(std::span<const std::string> paths) {
  schema::SchemaDefinition definition = MQ_TRY(read_schema_file(paths.front()));
  std::error_code ignored_error;
  const std::filesystem::path directory = std::filesystem::absolute(paths.front(), ignored_error).parent_path();
  for (const std::string& path : paths | std::views::drop(1) | std::views::reverse) {
    definition.references.push_back({std::filesystem::proximate(path, directory, ignored_error),
                                     MQ_TRY(read_schema_file(path, definition.type)).text});
  }
  if (definition.type == schema::SchemaType::protobuf) {
    for (auto&& [reference, path] : std::views::zip(definition.references, paths | std::views::reverse))
      reference.name = find_import_name(path, definition).value_or(reference.name);
  }
  auto schema = schema::parse_schema(definition);
  if (!schema) return make_error(ErrorCode::bad_input, "{}: {}", quote(paths.front()), schema.error().message);
  return schema;
}

}  // namespace mq::tools
