#include "schema/protobuf/protobuf_schema.h"

#include <fmt/format.h>

#include <utility>

#include "base/base64.h"
#include "base/text.h"
#include "schema/protobuf/compatibility.h"
#include "schema/protobuf/decoder.h"
#include "schema/protobuf/encoder.h"
#include "schema/protobuf/normalization.h"
#include "schema/protobuf/printer.h"
#include "schema/protobuf/proto_file.h"

namespace mq::schema::protobuf {
namespace {

class ProtobufCodec : public Codec {
 public:
  ProtobufCodec(SchemaPointer schema, const pb::Descriptor& message)
      : schema_(std::move(schema)), tables_(*message.file()->pool()), table_(tables_.get_table(message)) {}

  Result<> encode_value(std::string_view json, InputStyle style, Buffer& output) override {
    const std::size_t start = output.size();
    Result<> result = encoder_.encode_value(table_, json, style, output);
    if (!result) output.resize(start);
    return result;
  }

  Result<> decode_payload(std::string_view payload, Buffer& output) override {
    const std::size_t start = output.size();
    Result<> result = decoder_.decode_payload(table_, payload, output);
    if (!result) output.resize(start);
    return result;
  }

  Result<> validate_payload(std::string_view payload) override {
    discarded_json_.clear();
    return decode_payload(payload, discarded_json_);
  }

  std::string_view get_message_name() const override {
    const pb::Descriptor* message = table_.descriptor;
    return message == message->file()->message_type(0) ? std::string_view() : std::string_view(message->full_name());
  }

 private:
  SchemaPointer schema_;
  MessageTables tables_;
  const MessageTable& table_;
  Encoder encoder_{tables_};
  Decoder decoder_{tables_};
  Buffer discarded_json_;
};

void collect_messages(const pb::Descriptor& message, std::vector<const pb::Descriptor*>& messages) {
  if (!message.options().map_entry()) messages.push_back(&message);
  for (int index = 0; index < message.nested_type_count(); ++index)
    collect_messages(*message.nested_type(index), messages);
}

MessageIndexes get_message_indexes(const pb::Descriptor* message) {
  MessageIndexes indexes;
  for (; message; message = message->containing_type()) indexes.insert(indexes.begin(), message->index());
  return indexes;
}

class ProtobufSchema : public Schema {
 public:
  explicit ProtobufSchema(ProtoFile file) : file_(std::move(file)) {}

  SchemaType get_type() const override { return SchemaType::protobuf; }
  std::string get_canonical_text() const override { return print_file(file_.syntax_tree, *file_.pool); }
  std::string get_normalized_text() const override { return print_normalized_file(file_); }

  std::optional<std::string> get_formatted_text(std::string_view format) const override {
    if (format != "serialized") return std::nullopt;
    pb::FileDescriptorProto file;
    file_.descriptor->CopyTo(&file);
    return to_base64(file.SerializeAsString());
  }

  std::vector<std::string> find_incompatibilities(const Schema& writer) const override {
    return find_file_incompatibilities(*file_.descriptor,
                                       *dynamic_cast<const ProtobufSchema&>(writer).file_.descriptor);
  }

  Result<MessageIndexes> find_message(std::string_view name) const override {
    std::vector<const pb::Descriptor*> messages;
    for (int index = 0; index < file_.descriptor->message_type_count(); ++index)
      collect_messages(*file_.descriptor->message_type(index), messages);
    const std::string suffix = fmt::format(".{}", name);
    std::vector<const pb::Descriptor*> matches;
    std::vector<std::string_view> simple_names;
    for (const pb::Descriptor* message : messages) {
      if (message->full_name() == name.substr(name.starts_with('.') ? 1 : 0)) return get_message_indexes(message);
      if (message->full_name().ends_with(suffix)) matches.push_back(message);
      simple_names.emplace_back(message->name());
    }
    if (matches.size() == 1) return get_message_indexes(matches[0]);
    if (matches.empty())
      return make_error(ErrorCode::bad_input, "the schema has no message {}{}", quote(name),
                        format_suggestion(name, simple_names));
    return make_error(ErrorCode::bad_input, "the message name {} is ambiguous: it matches {} and {}", quote(name),
                      matches[0]->full_name(), matches[1]->full_name());
  }

  Result<std::unique_ptr<Codec>> create_codec(const MessageIndexes& message_indexes) const override {
    const MessageIndexes indexes = message_indexes.empty() ? MessageIndexes{0} : message_indexes;
    const pb::Descriptor* message = nullptr;
    for (const std::int32_t index : indexes) {
      if (index < 0 || index >= (message ? message->nested_type_count() : file_.descriptor->message_type_count()))
        return make_error(ErrorCode::bad_input, "the schema has no message at the indexes [{}]",
                          fmt::join(indexes, ", "));
      message = message ? message->nested_type(index) : file_.descriptor->message_type(index);
    }
    return std::make_unique<ProtobufCodec>(shared_from_this(), *message);
  }

 private:
  ProtoFile file_;
};

}  // namespace

Result<SchemaPointer> parse_protobuf_schema(const SchemaDefinition& definition) {
  return std::make_shared<const ProtobufSchema>(MQ_TRY(load_proto_file(definition)));
}

}  // namespace mq::schema::protobuf
