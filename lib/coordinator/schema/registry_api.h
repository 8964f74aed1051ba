#pragma once
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "codec/codec.h"
#include "coordinator/schema/schema_store.h"
#include "security/acl.h"

// Confluent's REST API, as a function from a store and a request to a response and records.
namespace mq::coordinator {

struct RegistryRequest {
  std::string method;
  std::string path;   // Percent-encoded.
  std::string query;  // Percent-encoded.
  codec::Blob body;

  void visit_fields(auto& f) { f(method)(path)(query)(body); }
};

struct RegistryResponse {
  std::int32_t status = 200;
  codec::Blob body;

  void visit_fields(auto& f) { f(status)(body); }
};

struct RegistryResult {
  RegistryResponse response;
  // The caller must apply and replicate these records, atomically, before it sends the response.
  std::vector<RegistryRecord> records;
  // The response is the schema of an id, which an outdated store returns correctly too.
  bool is_immutable = false;
};

// Returns whether the caller may perform an operation on a Kafka resource.
using RegistryAuthorizer = std::function<bool(security::Operation, security::Resource, std::string_view name)>;

// Parses and compares schemas, so it may take long.
[[nodiscard]] RegistryResult execute_registry_request(const SchemaStore& store, const RegistryRequest& request,
                                                      const RegistryAuthorizer& is_authorized);

// `error_code` is an HTTP status, or one of Confluent's codes, whose first three digits are the status.
[[nodiscard]] RegistryResponse make_registry_error(std::int32_t error_code, std::string_view message);

// Returns the request by which a broker gets the schema `id` of `subject` with all its references. HTTP cannot express
// it. Its response has the status 404 if no version of `subject` has that id.
[[nodiscard]] RegistryRequest make_definition_request(std::string_view subject, const schema::SchemaId& id);
[[nodiscard]] Result<schema::SchemaDefinition> parse_definition_response(const RegistryResponse& response);

}  // namespace mq::coordinator
