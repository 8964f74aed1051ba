#include "format/key_extractor.h"

#include <optional>
#include <utility>

#include "base/text.h"
#include "format/json_document.h"

namespace mq::format {
namespace {

struct FieldSearch {
  JsonDocument& document;
  std::optional<record::NullableBytes> field;

  // Validates `value`, the member `name` of a container in which `path` is searched.
  Result<> visit_member(std::string_view name, ondemand::value& value, std::string_view path, int depth) {
    if (!path.starts_with(name)) return visit_json(value, depth);
    if (path.size() > name.size())
      return path[name.size()] == '.' ? visit_container(value, path.substr(name.size() + 1), depth)
                                      : visit_json(value, depth);
    field.emplace();
    if (!is_json_null(value)) *field = MQ_TRY(document.read_text(value));
    return {};
  }

  Result<> visit_container(ondemand::value& value, std::string_view path, int depth) {
    MQ_TRY(check_json_depth(depth));
    switch (MQ_TRY(unwrap_json_result(value.type()))) {
      case json_type::object:
        return for_each_json_field(value, [&](std::string_view name, ondemand::value& member) {
          return visit_member(name, member, path, depth + 1);
        });
      case json_type::array:
        return for_each_json_element(value, [&, index = 0](ondemand::value& element) mutable {
          return visit_member(std::to_string(index++), element, path, depth + 1);
        });
      default:
        return visit_json(value, depth);
    }
  }
};

}  // namespace

KeyExtractor::KeyExtractor(std::string path) : path_(std::move(path)), document_(std::make_unique<JsonDocument>()) {}
KeyExtractor::~KeyExtractor() = default;

Result<record::NullableBytes> KeyExtractor::extract_key(std::string_view value) {
  FieldSearch search{*document_};
  // A leading dot is jq's syntax for the same path.
  const std::string_view path = std::string_view(path_).substr(path_.starts_with('.') ? 1 : 0);
  if (!document_->visit_root(value, [&](ondemand::value& root) { return search.visit_container(root, path, 0); })) {
    return make_error(ErrorCode::bad_input, "the key field {} requires a JSON value, but the value is {}", quote(path_),
                      quote(value));
  }
  if (!search.field) return make_error(ErrorCode::bad_input, "the value has no field {} for the key", quote(path_));
  return *search.field;
}

}  // namespace mq::format
