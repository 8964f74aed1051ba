// Runs the operations of schema/schema.h for tests/support/schema_driver.py: one JSON request per line of stdin, and
// one JSON response per line of stdout. Payloads are hexadecimal.
#include <boost/algorithm/hex.hpp>
#include <boost/json/value_from.hpp>
#include <iostream>
#include <string>

#include "base/json.h"
#include "schema/json_tree.h"
#include "schema/schema.h"
#include "support/require_value.h"

namespace mq::schema {
namespace {

std::string get_string(const boost::json::value& object, const char* key) {
  return std::string(object.at(key).as_string());
}

Result<SchemaPointer> parse_definition(const boost::json::value& json) {
  SchemaDefinition definition{parse_type_name(get_string(json, "type")).value(), get_string(json, "text"), {}};
  for (const boost::json::value& reference : json.at("references").as_array())
    definition.references.push_back({get_string(reference, "name"), get_string(reference, "text")});
  SchemaPointer schema = MQ_TRY(parse_schema(definition));
  MQ_TRY(schema->check_as_new());
  return schema;
}

class Driver {
 public:
  Result<boost::json::value> handle_request(const boost::json::value& request) {
    if (request.at("schema") != definition_) {
      schema_ = MQ_TRY(parse_definition(request.at("schema")));
      definition_ = request.at("schema");
      codec_.reset();
    }
    const std::string operation = get_string(request, "operation");
    if (operation == "parse")
      return boost::json::object{{"canonical", schema_->get_canonical_text()},
                                 {"normalized", schema_->get_normalized_text()}};
    if (operation == "format") {
      const auto text = schema_->get_formatted_text(get_string(request, "format"));
      return text ? boost::json::value(*text) : boost::json::value();
    }
    if (operation == "compatibility")
      return boost::json::value_from(schema_->find_incompatibilities(*MQ_TRY(parse_definition(request.at("writer")))));
    return run_codec(operation, request);
  }

 private:
  Result<boost::json::value> run_codec(const std::string& operation, const boost::json::value& request) {
    if (!codec_) {
      const std::string message = get_string(definition_, "message");
      codec_ =
          MQ_TRY(schema_->create_codec(message.empty() ? MessageIndexes{} : MQ_TRY(schema_->find_message(message))));
    }
    Buffer output;
    if (operation == "encode") {
      const InputStyle style = get_string(request, "style") == "csv" ? InputStyle::csv : InputStyle::json;
      MQ_TRY(codec_->encode_value(get_string(request, "json"), style, output));
      return boost::json::value(boost::algorithm::hex(std::string(output.view())));
    }
    const std::string payload = boost::algorithm::unhex(get_string(request, "payload"));
    MQ_TRY(operation == "decode" ? codec_->decode_payload(payload, output) : codec_->validate_payload(payload));
    return boost::json::value(std::string(output.view()));
  }

  boost::json::value definition_;
  SchemaPointer schema_;
  std::unique_ptr<Codec> codec_;
};

}  // namespace
}  // namespace mq::schema

int main() {
  mq::schema::Driver driver;
  for (std::string line; std::getline(std::cin, line);) {
    const auto result = driver.handle_request(mq::require_value(mq::schema::parse_json_tree(line, 8)));
    boost::json::object response;
    if (result)
      response["result"] = *result;
    else
      response["error"] = mq::escape_unprintable(result.error().message);
    std::cout << mq::schema::serialize_json_tree(response) << '\n' << std::flush;
  }
}
