#include "schema/codec_cache.h"

namespace mq::schema {

Result<CodecCache::Payload> CodecCache::open_payload(const FramedData& data) {
  auto entry = entries_.find(data.schema_id);
  if (entry == entries_.end()) entry = entries_.emplace(data.schema_id, MQ_TRY(find_schema_(data.schema_id))).first;
  auto& [schema, codecs] = entry->second;
  const std::string_view bytes = MQ_TRY(read_payload(data, schema->get_type(), message_indexes_));
  auto codec = codecs.find(message_indexes_);
  if (codec == codecs.end())
    codec = codecs.emplace(message_indexes_, MQ_TRY(schema->create_codec(message_indexes_))).first;
  return Payload{codec->second.get(), bytes};
}

}  // namespace mq::schema
