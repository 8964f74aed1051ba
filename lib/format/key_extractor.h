#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "record/records.h"

namespace mq::format {

class JsonDocument;

// Finds one field in JSON values, for --key-field.
class KeyExtractor {
 public:
  // `path` has field names and array indexes, separated by dots. A field name may itself contain dots.
  explicit KeyExtractor(std::string path);
  ~KeyExtractor();

  // Returns the contents of a string, nullopt for null, and otherwise the field's JSON text. The result is valid until
  // the next call. Fails if `value` is not JSON or lacks the field.
  [[nodiscard]] Result<record::NullableBytes> extract_key(std::string_view value);

 private:
  std::string path_;
  std::unique_ptr<JsonDocument> document_;
};

}  // namespace mq::format
