#pragma once
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "format/json_document.h"

namespace mq::schema::json_schema {

enum class KeyOrder { original, sorted };

// Appends `json`, whose depth must be bounded, without whitespace. Unlike serialize_json_tree(), it keeps the spelling
// of each number.
[[nodiscard]] Result<> append_compact_json(format::JsonDocument& document, std::string_view json, KeyOrder key_order,
                                           Buffer& output);

}  // namespace mq::schema::json_schema
