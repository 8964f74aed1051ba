// Fuzzes the HTTP request parser, the schema registry's routes, and the records of _schemas. A part that starts with a
// brace is a record's key and value, separated by a newline. Any other part is an HTTP request.
#include "coordinator/schema/registry_api.h"
#include "fuzz/target.h"
#include "http/message.h"
#include "http/router.h"
#include "schema/json_tree.h"

namespace mq::fuzz {
namespace {

std::string format_request(std::string_view method_and_target, std::string_view body = "") {
  return fmt::format("{} HTTP/1.1\r\nAccept: */*;q=.2\r\nContent-Length: {}\r\n\r\n{}", method_and_target, body.size(),
                     body);
}

std::optional<http::Request> parse_in_fragments(std::string_view bytes, std::size_t fragment_size) {
  using enum http::RequestParser::Progress;
  http::RequestParser parser(4096);
  std::string input;
  for (std::size_t index = 0; index < bytes.size() + fragment_size; index += fragment_size) {
    input += bytes.substr(std::min(index, bytes.size()), fragment_size);
    const auto progress = parser.parse_input(input);
    if (!progress) return std::nullopt;
    if (progress == complete) return parser.get_request();
  }
  return std::nullopt;
}

void execute_request(coordinator::SchemaStore& store, const http::Request& request) {
  std::ignore = http::select_media_type(request.find_header("Accept").value_or(""), {"application/json"});
  const std::int32_t previous_max_id = store.get_max_id();
  const coordinator::RegistryResult result = coordinator::execute_registry_request(
      store, {request.method, request.path, request.query, {request.body}}, [](auto...) { return true; });
  MQ_CHECK(result.response.status == 200 ||
           (result.records.empty() && schema::parse_json_tree(result.response.body.bytes, 1)));
  for (const auto& [key, value] : result.records) MQ_CHECK(store.apply_record(key, value).has_value());
  MQ_CHECK(store.get_max_id() >= previous_max_id);
}

}  // namespace

std::vector<std::string> get_seeds() {
  const std::string record = R"({"keytype":"SCHEMA","subject":"a","version":1,"magic":1})"
                             "\n"
                             R"({"id":3,"schema":"{\"type\":\"fixed\",\"name\":\"F\",\"size\":1}","deleted":false})";
  const std::string body =
      R"({"schema":"[\"F\"]","references":[{"name":"F","subject":"a","version":1}],"metadata":{}})";
  return {
      join_parts({record, format_request("POST /subjects/b%2F/versions?normalize=true", body),
                  format_request("POST /compatibility/subjects/a/versions/latest?verbose=true", body),
                  format_request("GET /schemas?latestOnly=true&offset=1&limit=2&subjectPrefix=:*:"),
                  format_request("GET /subjects/a/versions/1/referencedby"), format_request("DELETE /subjects/a")}),
      join_parts({record, format_request("DELETE /subjects/a/versions/1"),
                  std::string(R"({"keytype":"CLEAR_SUBJECT","subject":"a"})") + "\n{}",
                  format_request("GET /schemas/ids/3/versions"), format_request("DELETE /subjects/a?permanent=true")}),
      join_parts(
          {"PUT /mode/:.c:a HTTP/1.1\nTransfer-Encoding: chunked\n\n11\r\n{\"mode\":\"IMPORT\"}\r\n0\r\n\r\n",
           format_request("POST /subjects/:.c:a/versions", R"({"schemaType":"JSON","schema":"{}","id":9,"version":2})"),
           format_request("PUT /config", R"({"compatibility":"FULL_TRANSITIVE","normalize":true})"),
           format_request("GET /contexts"), format_request("GET /schemas/ids/9/schema?format=serialized")}),
  };
}

void run_target(std::string_view input) {
  coordinator::SchemaStore store;
  for (const std::string_view part : split_parts(input)) {
    if (part.starts_with('{')) {
      const std::size_t key_size = part.find('\n');
      const bool has_value = key_size != std::string_view::npos;
      std::ignore = store.apply_record(part.substr(0, key_size),
                                       has_value ? record::NullableBytes(part.substr(key_size + 1)) : std::nullopt);
    } else if (const auto request = parse_in_fragments(part, 1 + part.size() % 64)) {
      execute_request(store, *request);
    }
  }
  std::ignore = store.find_schema(store.get_max_id());
}

}  // namespace mq::fuzz
