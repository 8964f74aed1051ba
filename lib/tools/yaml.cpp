#include "tools/yaml.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "config/yaml_error.h"
#include "env/pipes.h"

namespace mq::tools {
namespace {

constexpr std::size_t max_yaml_size = 16 << 20;
// These limits bound the expansion of YAML aliases.
constexpr int max_yaml_depth = 16;
constexpr std::size_t max_yaml_values = 1'000'000;

struct YamlReader {
  std::string file;
  std::size_t value_count = 0;

  [[nodiscard]] std::string format_location(const YAML::Mark& mark) const {
    return fmt::format("{}, line {}", file, mark.line + 1);
  }

  Result<Yaml> convert_node(const YAML::Node& node, const YAML::Mark& mark, int depth) {
    Yaml value{.location = format_location(mark)};
    if (depth > max_yaml_depth || ++value_count > max_yaml_values)
      return value.make_located_error(fmt::format("the document exceeds the limit of {} nesting levels or {} values",
                                                  max_yaml_depth, max_yaml_values));
    if (node.IsScalar()) return Yaml{.kind = Yaml::Kind::text, .location = value.location, .text = node.Scalar()};
    if (node.IsNull()) return value;

    value.kind = node.IsMap() ? Yaml::Kind::map : Yaml::Kind::list;
    std::set<std::string> keys;
    std::vector<Yaml> merged_entries;
    for (const auto& entry : node) {
      Yaml child = MQ_TRY(node.IsMap() ? convert_node(entry.second, entry.first.Mark(), depth + 1)
                                       : convert_node(entry, entry.Mark(), depth + 1));
      if (node.IsMap()) child.name = entry.first.Scalar();
      if (node.IsMap() && !keys.insert(child.name).second)
        return child.make_located_error(quote(child.name) + " is given twice");
      if (child.name == "<<" && child.kind == Yaml::Kind::map) {
        merged_entries = std::move(child.children);
      } else if (child.name == "<<" && child.kind == Yaml::Kind::list) {
        for (Yaml& mapping : child.children) {
          if (mapping.kind != Yaml::Kind::map)
            return child.make_located_error("'<<' takes a mapping or a list of mappings");
          std::ranges::move(mapping.children, std::back_inserter(merged_entries));
        }
      } else {
        value.children.push_back(std::move(child));
      }
    }
    // The mapping's own keys take precedence, followed by the keys of earlier merged mappings.
    for (Yaml& child : merged_entries) {
      if (keys.insert(child.name).second) value.children.push_back(std::move(child));
    }
    return value;
  }
};

}  // namespace

Result<Yaml> Yaml::load_file(const std::string& path) { return take_only_document(MQ_TRY(load_documents(path))); }

Result<Yaml> Yaml::parse_text(const std::string& text, const std::string& path) {
  return take_only_document(MQ_TRY(parse_documents(text, path)));
}

Result<Yaml> Yaml::take_only_document(std::vector<Yaml> documents) {
  if (documents.size() > 1)
    return documents[1].make_located_error("a second document begins: merge the YAML documents");
  return std::move(documents.front());
}

Result<std::vector<Yaml>> Yaml::load_documents(const std::string& path) {
  return parse_documents(MQ_TRY(env::Input::read_all(path, max_yaml_size)), path);
}

Result<std::vector<Yaml>> Yaml::parse_documents(const std::string& text, const std::string& path) {
  const std::string source = normalize_yaml_line_ends(text);
  YamlReader reader{path == "-" ? "standard input" : escape_unprintable(path)};
  std::vector<Yaml> documents;
  try {
    for (const YAML::Node& document : YAML::LoadAll(source)) {
      Yaml value = MQ_TRY(reader.convert_node(document, document.Mark(), 0));
      if (value.kind != Kind::empty) documents.push_back(std::move(value));
    }
  } catch (const YAML::Exception& error) {
    const auto [line_number, message] = diagnose_yaml_error(source, {error.mark.line + 1, error.msg});
    return make_error(ErrorCode::bad_input, "{}, line {}: this is not valid YAML: {}", reader.file, line_number,
                      escape_unprintable(message));
  }
  if (documents.empty()) documents.push_back({.location = reader.file});
  return documents;
}

std::unexpected<Error> Yaml::make_located_error(std::string_view message) const {
  return make_error(ErrorCode::bad_input, "{}: {}", location, message);
}

const Yaml* Yaml::find(std::string_view key) const {
  const auto child = std::ranges::find(children, key, &Yaml::name);
  return child == children.end() ? nullptr : &*child;
}

Result<> Yaml::expect_map(std::initializer_list<std::string_view> allowed_keys) const {
  if (kind != Kind::map && kind != Kind::empty) return make_located_error("'name: value' pairs are expected here");
  for (const Yaml& child : children) {
    if (allowed_keys.size() == 0 || std::ranges::count(allowed_keys, child.name) > 0) continue;
    std::string hint = format_suggestion(child.name, allowed_keys);
    if (hint.empty()) {
      for (const std::string_view key : allowed_keys) hint.append(hint.empty() ? "; use " : ", ").append(key);
    }
    return child.make_located_error(fmt::format("unknown name {}{}", quote(child.name), hint));
  }
  return {};
}

Result<std::string> Yaml::get_joined_text() const {
  if (kind == Kind::text) return text;
  if (kind != Kind::list) return make_located_error(quote(name) + " needs a value");
  std::string joined_text;
  for (const Yaml& child : children) joined_text += (joined_text.empty() ? "" : ",") + MQ_TRY(child.get_joined_text());
  return joined_text;
}

Result<std::int64_t> Yaml::parse_count(std::int64_t max_value) const {
  const auto number = parse_integer<std::int64_t>(text);
  if (number && *number >= 1 && *number <= max_value) return *number;
  return make_located_error(fmt::format("{} takes a whole number from 1 to {}, not {}", name, max_value, quote(text)));
}

}  // namespace mq::tools
