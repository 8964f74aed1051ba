#pragma once
#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "schema/wire_format.h"

namespace mq::schema {

// Finds the codec of each record by its schema id. It is not thread-safe.
class CodecCache {
 public:
  // Called until it succeeds for an id. Its errors are returned unchanged.
  using SchemaLookup = std::function<Result<SchemaPointer>(const SchemaId& id)>;

  struct Payload {
    Codec* codec;  // Valid as long as the cache.
    std::string_view bytes;
  };

  explicit CodecCache(SchemaLookup find_schema) : find_schema_(std::move(find_schema)) {}

  [[nodiscard]] Result<Payload> open_payload(const FramedData& data);

 private:
  struct Entry {
    SchemaPointer schema;
    std::map<MessageIndexes, std::unique_ptr<Codec>> codecs;
  };

  SchemaLookup find_schema_;
  std::map<SchemaId, Entry> entries_;
  MessageIndexes message_indexes_;
};

}  // namespace mq::schema
