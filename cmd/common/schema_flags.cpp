#include "common/schema_flags.h"

#include "tools/schema_file.h"

namespace mq::cmd {
namespace {

constexpr Flag message_flag{"--message", "NAME", "The Protobuf message of the values. The default is the first."};

Result<tools::WriterSchema> load_schema_file_flags(const Arguments& arguments) {
  return tools::WriterSchema::make(MQ_TRY(tools::load_schema_files(arguments.get_all("--schema-file"))), std::nullopt,
                                   arguments.get_string("--message"));
}

}  // namespace

std::vector<Flag> make_encoding_flags() {
  return {{"--value-schema", "SUBJECT[:VERSION]", "Encode each JSON value or CSV row with this registered schema."},
          {"--key-schema", "SUBJECT[:VERSION]", "Encode each key with this registered schema."},
          {"--schema-file", "FILE",
           "Encode values with this .avsc, .proto or .json file, without a registry or a schema id. Further files are "
           "those that it refers to.",
           true, CompletionType::file},
          message_flag,
          {"--key-message", "NAME", "The Protobuf message of the keys. The default is the first."},
          registry_url_flag};
}

std::vector<Flag> make_decoding_flags() {
  return {{"--decode", "",
           "Print Avro, Protobuf and JSON Schema records as JSON, by the schema ids in them. Filters see that JSON."},
          {"--schema-file", "FILE",
           "Decode values with this .avsc, .proto or .json file, without a registry. Further files are those that it "
           "refers to.",
           true, CompletionType::file},
          message_flag};
}

Result<tools::WriterSchemas> parse_writer_schemas(const Arguments& arguments,
                                                  const tools::ClientConfig& client_config) {
  MQ_TRY(arguments.check_mutually_exclusive({"--value-schema", "--schema-file"}));
  MQ_TRY(arguments.check_requires("--message", {"--value-schema", "--schema-file"}));
  MQ_TRY(arguments.check_requires("--key-message", {"--key-schema"}));
  MQ_TRY(arguments.check_requires("--schema-registry-url", {"--value-schema", "--key-schema"}));
  const auto fetch_schema = [&](std::string_view flag,
                                std::string_view name_flag) -> Result<std::optional<tools::WriterSchema>> {
    const auto name = MQ_TRY(arguments.get_parsed(flag, tools::SubjectVersion::parse));
    if (!name) return std::nullopt;
    tools::RegistryClient registry(MQ_TRY(client_config.registry.resolve_endpoints(client_config.cluster)));
    return tools::WriterSchema::fetch_from_registry(registry, *name, arguments.get_string(name_flag));
  };
  tools::WriterSchemas schemas;
  schemas.key = MQ_TRY(fetch_schema("--key-schema", "--key-message"));
  schemas.value = MQ_TRY(fetch_schema("--value-schema", "--message"));
  if (arguments.has_argument("--schema-file")) schemas.value = MQ_TRY(load_schema_file_flags(arguments));
  return schemas;
}

bool has_decoding_flag(const Arguments& arguments) {
  return arguments.has_argument("--decode") || arguments.has_argument("--schema-file");
}

Result<std::unique_ptr<tools::RecordDecoder>> parse_record_decoder(
    const Arguments& arguments, const std::function<Result<tools::SchemaSource>()>& open_source) {
  MQ_TRY(arguments.check_mutually_exclusive({"--schema-registry-url", "--schema-file"}));
  MQ_TRY(arguments.check_requires("--message", {"--schema-file"}));
  MQ_TRY(arguments.check_requires("--schema-registry-url", {"--decode"}));
  if (arguments.has_argument("--schema-file"))
    return tools::RecordDecoder::make_for_schema(MQ_TRY(load_schema_file_flags(arguments)));
  if (!arguments.has_argument("--decode")) return nullptr;
  return std::make_unique<tools::RecordDecoder>(MQ_TRY(open_source()));
}

}  // namespace mq::cmd
