#pragma once
#include <memory>
#include <vector>

#include "cli/command.h"
#include "tools/client_config.h"
#include "tools/record_decoder.h"

// The flags that select a schema registry, and that encode or decode records.
namespace mq::cmd {

inline constexpr Flag registry_url_flag{
    "--schema-registry-url", "URL[,...]",
    "The schema registry. The default is the property schema.registry.url, else $MQ_SCHEMA_REGISTRY_URL, else the "
    "profile's, else, with the default broker, http://127.0.0.1:8081."};

[[nodiscard]] std::vector<Flag> make_encoding_flags();
[[nodiscard]] std::vector<Flag> make_decoding_flags();

[[nodiscard]] Result<tools::WriterSchemas> parse_writer_schemas(const Arguments& arguments,
                                                                const tools::ClientConfig& client_config);

[[nodiscard]] bool has_decoding_flag(const Arguments& arguments);
// Returns null unless records are to be decoded. `open_source` is called only if they need a registry.
[[nodiscard]] Result<std::unique_ptr<tools::RecordDecoder>> parse_record_decoder(
    const Arguments& arguments, const std::function<Result<tools::SchemaSource>()>& open_source);

}  // namespace mq::cmd
