#pragma once
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace mq::tools {

// A node of a YAML file. Errors name its file and line.
struct Yaml {
  enum class Kind { empty, text, list, map };

  Kind kind = Kind::empty;
  std::string location;  // Such as "topics.yaml, line 3".
  std::string name;      // The node's key, if its parent is a map.
  std::string text;
  std::vector<Yaml> children;

  // Rejects a key that is given twice, and a second document.
  [[nodiscard]] static Result<Yaml> load_file(const std::string& path);
  // Like load_file(), for the contents `text` of the file `path`.
  [[nodiscard]] static Result<Yaml> parse_text(const std::string& text, const std::string& path);
  // Returns the non-empty documents of `path`, or one empty document if there is none.
  [[nodiscard]] static Result<std::vector<Yaml>> load_documents(const std::string& path);
  // Like load_documents(), for the contents `text` of the file `path`.
  [[nodiscard]] static Result<std::vector<Yaml>> parse_documents(const std::string& text, const std::string& path);
  [[nodiscard]] static Result<Yaml> take_only_document(std::vector<Yaml> documents);

  [[nodiscard]] std::unexpected<Error> make_located_error(std::string_view message) const;
  [[nodiscard]] const Yaml* find(std::string_view key) const;
  // Fails unless this is a map or empty. If `allowed_keys` is not empty, other keys are rejected.
  [[nodiscard]] Result<> expect_map(std::initializer_list<std::string_view> allowed_keys = {}) const;
  // Returns a scalar value, or the values of a list joined by commas.
  [[nodiscard]] Result<std::string> get_joined_text() const;
  [[nodiscard]] Result<std::int64_t> parse_count(std::int64_t max_value) const;
};

}  // namespace mq::tools
