#include <doctest/doctest.h>

#include <map>

#include "coordinator/schema/registry_api.h"
#include "schema/json_tree.h"

namespace mq::coordinator {
namespace {

std::string make_avro_record(std::string_view fields, std::string_view name = "R") {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, fields);
}

// `extra_fields` starts with a comma.
std::string make_schema_body(std::string_view text, std::string_view extra_fields = "") {
  return fmt::format(R"({{"schema":{}{}}})", schema::serialize_json_tree(boost::json::string(text)), extra_fields);
}

struct RegistryFixture {
  std::string send_request(std::string method, std::string_view target, std::string body = "") {
    const std::size_t query_index = std::min(target.find('?'), target.size());
    const RegistryRequest request{std::move(method),
                                  std::string(target.substr(0, query_index)),
                                  std::string(target.substr(std::min(query_index + 1, target.size()))),
                                  {std::move(body)}};
    const RegistryResult result = execute_registry_request(store, request, [](auto...) { return true; });
    for (const RegistryRecord& record : result.records) REQUIRE(store.apply_record(record.key, record.value));
    log.insert(log.end(), result.records.begin(), result.records.end());
    return result.response.body.bytes;
  }
  // Returns the error code of a failed request, and otherwise the id in its response, or 0.
  std::int32_t get_code(std::string method, std::string_view target, std::string body = "") {
    const auto response = schema::parse_json_tree(send_request(std::move(method), target, std::move(body)), 32).value();
    return find_integer_field(response, "error_code").value_or(find_integer_field(response, "id").value_or(0));
  }
  std::int32_t register_text(std::string_view subject, std::string_view text, std::string_view extra_fields = "") {
    return get_code("POST", fmt::format("/subjects/{}/versions", subject), make_schema_body(text, extra_fields));
  }
  // Replays only the last record of each key, without tombstones.
  void compact_and_reload() {
    std::map<std::string, const RegistryRecord*> last_records;
    for (const RegistryRecord& record : log) last_records[record.key] = &record;
    store = {};
    for (const RegistryRecord& record : log)
      if (last_records[record.key] == &record && record.value) REQUIRE(store.apply_record(record.key, record.value));
  }

  SchemaStore store;
  std::vector<RegistryRecord> log;
};

TEST_CASE_FIXTURE(RegistryFixture, "a schema has one id in all subjects, and is stored in Confluent's format") {
  CHECK(register_text("a", R"( {"type": "int"} )") == 1);
  CHECK(register_text("a", R"("int")") == 1);
  REQUIRE(log.size() == 1);
  CHECK(log[0].key == R"({"keytype":"SCHEMA","subject":"a","version":1,"magic":1})");
  CHECK(
      log[0].value ==
      R"({"subject":"a","version":1,"id":1,"guid":"ef524ea1-b91e-7317-3d93-8ade36c1db32","schema":"\"int\"","deleted":false})");
  CHECK(register_text("b", R"("int")") == 1);
  CHECK(register_text("b", R"("long")") == 2);
  CHECK(send_request("GET", "/schemas/ids/1/subjects") == R"(["a","b"])");
  CHECK(send_request("GET", "/schemas/guids/ef524ea1-b91e-7317-3d93-8ade36c1db32/ids") ==
        R"([{"context":".","id":1}])");
  CHECK(send_request("GET", "/subjects/b/versions/latest/schema") == R"("long")");
  CHECK(send_request("GET", "/subjects?offset=1&limit=1") == R"(["b"])");
  CHECK(get_code("POST", "/subjects/b", make_schema_body(R"("int")")) == 1);
  CHECK(get_code("POST", "/subjects/a", make_schema_body(R"("long")")) == 40403);
  CHECK(get_code("GET", "/subjects/c/versions/1") == 40401);
  CHECK(get_code("GET", "/subjects/a/versions/2") == 40402);
  CHECK(get_code("GET", "/subjects/a/versions/0") == 42202);
  CHECK(register_text("a", R"("unknown")") == 42201);
}

TEST_CASE_FIXTURE(RegistryFixture, "each compatibility level checks its direction and its versions") {
  const std::string optional_field = make_avro_record(R"({"name":"a","type":"int","default":0})");
  const std::string required_field = make_avro_record(R"({"name":"a","type":"int"})");
  const std::string no_field = make_avro_record("");
  // Whether the level allows adding, and removing, a required field through an optional one.
  const std::map<std::string, std::pair<bool, bool>> expected_results{{"NONE", {true, true}},
                                                                      {"BACKWARD", {true, true}},
                                                                      {"FORWARD", {true, true}},
                                                                      {"FULL", {true, true}},
                                                                      {"BACKWARD_TRANSITIVE", {false, true}},
                                                                      {"FORWARD_TRANSITIVE", {true, false}},
                                                                      {"FULL_TRANSITIVE", {false, false}}};
  for (const auto& [level, expected_result] : expected_results) {
    INFO(level);
    REQUIRE(get_code("PUT", "/config", fmt::format(R"({{"compatibility":"{}"}})", level)) == 0);
    const auto is_allowed = [&](const std::string& subject, const std::string& first_text,
                                const std::string& last_text) {
      REQUIRE(register_text(subject, first_text) < 400);
      REQUIRE(register_text(subject, optional_field) < 400);
      return register_text(subject, last_text) != 40901;
    };
    CHECK(is_allowed(level + "-add", no_field, required_field) == expected_result.first);
    CHECK(is_allowed(level + "-remove", required_field, no_field) == expected_result.second);
    const std::string response = send_request(
        "POST", "/compatibility/subjects/" + level + "-add/versions/1?verbose=true", make_schema_body(required_field));
    CHECK(response.contains("cannot read") == (level != "NONE" && !level.starts_with("FORWARD")));
  }
}

TEST_CASE_FIXTURE(RegistryFixture, "deletions survive compaction, and their ids are not reused") {
  register_text("a", R"("int")");
  register_text("a", R"("long")");
  CHECK(get_code("DELETE", "/subjects/a/versions/2?permanent=true") == 40407);
  CHECK(send_request("DELETE", "/subjects/a") == "[1,2]");
  CHECK(get_code("DELETE", "/subjects/a") == 40404);
  compact_and_reload();
  CHECK(send_request("GET", "/subjects") == "[]");
  CHECK(store.find_schema(2));
  CHECK(register_text("a", R"("int")") == 1);
  CHECK(send_request("DELETE", "/subjects/a/versions/2?permanent=true") == "2");
  compact_and_reload();
  CHECK(send_request("GET", "/subjects/a/versions") == "[3]");
  CHECK(get_code("GET", "/schemas/ids/2") == 40403);
  CHECK(register_text("a", R"("long")") == 3);
}

TEST_CASE_FIXTURE(RegistryFixture, "references are resolved up to a depth, and prevent deletion") {
  const auto register_link = [&](int index) {
    const std::string field = fmt::format(R"({{"name":"f","type":"T{}"}})", index - 1);
    return register_text(fmt::format("t{}", index), make_avro_record(field, fmt::format("T{}", index)),
                         fmt::format(R"(,"references":[{{"name":"T{0}","subject":"t{0}","version":-1}}])", index - 1));
  };
  CHECK(register_link(1) == 42201);
  register_text("t0", make_avro_record("", "T0"));
  for (int index = 1; index <= schema::max_reference_depth; ++index) REQUIRE(register_link(index) == index + 1);
  CHECK(register_link(schema::max_reference_depth + 1) == 42201);
  CHECK(send_request("GET", "/subjects/t0/versions/1/referencedby") == "[2]");
  CHECK(get_code("DELETE", "/subjects/t0") == 42206);
  CHECK(get_code("DELETE", "/subjects/t32") == 0);
  CHECK(get_code("DELETE", "/subjects/t31") == 0);
  CHECK(get_code("DELETE", "/subjects/t31?permanent=true") == 42206);
  compact_and_reload();
  CHECK(store.find_schema(33));
}

TEST_CASE_FIXTURE(RegistryFixture, "modes restrict writes, and an import keeps ids and versions") {
  register_text("a", R"("int")");
  CHECK(register_text("b", R"("long")", R"(,"id":7)") == 42205);
  CHECK(get_code("PUT", "/mode", R"({"mode":"IMPORT"})") == 42205);
  CHECK(get_code("PUT", "/mode/b", R"({"mode":"IMPORT"})") == 0);
  CHECK(register_text("b", R"("long")") == 42205);
  CHECK(register_text("b", R"("long")", R"(,"id":1)") == 42205);
  CHECK(register_text("b", R"("long")", R"(,"id":7,"version":5)") == 7);
  CHECK(register_text("b", R"("bytes")", R"(,"id":9,"version":5)") == 42205);
  CHECK(send_request("GET", "/subjects/b/versions") == "[5]");
  CHECK(register_text("c", R"("bytes")") == 8);
  CHECK(get_code("PUT", "/mode", R"({"mode":"READONLY"})") == 0);
  CHECK(register_text("a", R"("int")") == 1);
  CHECK(register_text("a", R"("long")") == 42205);
  CHECK(get_code("DELETE", "/subjects/a") == 42205);
}

TEST_CASE_FIXTURE(RegistryFixture, "metadata distinguishes schemas, and is inherited by the next version") {
  register_text("a", R"("int")");
  CHECK(register_text("a", R"("int")", R"(,"metadata":{"properties":{"owner":"x"}})") == 2);
  CHECK(register_text("a", R"("long")") == 3);
  CHECK(get_code("GET", "/subjects/a/metadata?key=owner&value=x") == 3);
  CHECK(get_code("GET", "/subjects/a/metadata?key=owner&value=y") == 40403);
}

TEST_CASE_FIXTURE(RegistryFixture, "a request without a schema adds metadata to the latest schema") {
  const std::string body = R"({"metadata":{"properties":{"confluent:version":"2"}}})";
  CHECK(get_code("POST", "/subjects/a/versions", body) == 42201);
  register_text("a", R"("int")");
  CHECK(get_code("POST", "/subjects/a/versions", "{}") == 42201);
  CHECK(get_code("POST", "/subjects/a/versions", body) == 2);
  CHECK(send_request("GET", "/subjects/a/versions/2/schema") == R"("int")");
  CHECK(register_text("a", R"("long")") == 3);
  CHECK(get_code("GET", "/subjects/a/metadata?key=confluent:version&value=3") == 3);
}

TEST_CASE_FIXTURE(RegistryFixture,
                  "a subject keeps its config and mode until its last version is deleted permanently") {
  for (const std::string target : {"/subjects/a", "/subjects/a/versions/1"}) {
    INFO(target);
    register_text("a", R"("int")");
    send_request("PUT", "/config/a", R"({"compatibility":"FULL"})");
    send_request("PUT", "/mode/a", R"({"mode":"READWRITE"})");
    REQUIRE(get_code("DELETE", target) == 0);
    CHECK(send_request("GET", "/config/a") == R"({"compatibilityLevel":"FULL"})");
    CHECK(get_code("GET", "/mode/a") == 0);
    REQUIRE(get_code("DELETE", target + "?permanent=true") == 0);
    CHECK(get_code("GET", "/config/a") == 40408);
    CHECK(get_code("GET", "/mode/a") == 40409);
  }
}

TEST_CASE_FIXTURE(RegistryFixture, "a config update keeps absent fields, removes null ones, and returns the result") {
  send_request("PUT", "/config/a", R"({"compatibility":"FULL"})");
  CHECK(send_request("PUT", "/config/a", R"({"normalize":true})") == R"({"compatibility":"FULL","normalize":true})");
  CHECK(send_request("PUT", "/config/a", R"({"compatibility":null})") == R"({"normalize":true})");
  CHECK(send_request("GET", "/config/a") == R"({"compatibilityLevel":"BACKWARD","normalize":true})");
}

TEST_CASE_FIXTURE(RegistryFixture, "references within a subject do not prevent its deletion") {
  send_request("PUT", "/config", R"({"compatibility":"NONE"})");
  register_text("a", make_avro_record("", "T"));
  REQUIRE(register_text("a", make_avro_record(R"({"name":"f","type":"T"})"),
                        R"(,"references":[{"name":"T","subject":"a","version":1}])") == 2);
  CHECK(get_code("DELETE", "/subjects/a/versions/1") == 42206);
  CHECK(send_request("DELETE", "/subjects/a") == "[1,2]");
  CHECK(send_request("DELETE", "/subjects/a?permanent=true") == "[1,2]");
}

TEST_CASE_FIXTURE(RegistryFixture, "an Avro schema with its references resolved matches the one that has them") {
  const std::string_view references = R"(,"references":[{"name":"T","subject":"t","version":1}])";
  const std::string inner_text = make_avro_record("", "T");
  const std::string resolved_text = make_avro_record(fmt::format(R"({{"name":"f","type":{}}})", inner_text));
  register_text("t", inner_text);
  REQUIRE(register_text("a", make_avro_record(R"({"name":"f","type":"T"})"), references) == 2);
  CHECK(send_request("GET", "/schemas/ids/2/schema?format=resolved") == resolved_text);
  CHECK(get_code("POST", "/subjects/a", make_schema_body(resolved_text)) == 2);
  CHECK(get_code("POST", "/subjects/a?normalize=true", make_schema_body(resolved_text)) == 2);
  CHECK(register_text("a", resolved_text) == 2);
  CHECK(get_code("POST", "/subjects/a", make_schema_body(make_avro_record(""))) == 40403);
}

TEST_CASE_FIXTURE(RegistryFixture, "a schema is returned unresolved if its resolved text would be too deep") {
  std::string chain = "[" + make_avro_record("", "T0");
  for (int index = 1; index <= 300; ++index)
    chain +=
        "," + make_avro_record(fmt::format(R"({{"name":"f","type":"T{}"}})", index - 1), fmt::format("T{}", index));
  REQUIRE(register_text("t", chain + "]") == 1);
  const std::string text = make_avro_record(R"({"name":"f","type":"T300"})");
  REQUIRE(register_text("a", text, R"(,"references":[{"name":"T","subject":"t","version":1}])") == 2);
  CHECK(send_request("GET", "/schemas/ids/2/schema?format=resolved") == text);
}

TEST_CASE_FIXTURE(RegistryFixture, "a record of Confluent's registry keeps its GUID") {
  REQUIRE(store.apply_record(make_schema_key({"a", 1}), R"({"id":1,"schema":"\"int\"",
      "metadata":{"sensitive":["b"],"properties":{"b":"2","a":"1"},"tags":{"R.f":["X","PII"]}},
      "ruleSet":{"domainRules":[{"name":"r","type":"CEL","expr":"true","params":{"k":"v"},"disabled":true}]}})"));
  CHECK(get_code("GET", "/schemas/guids/23c9d671-ae4c-06de-cee7-0c00fbddc981") == 0);
  REQUIRE(store.apply_record(make_schema_key({"a", 2}),
                             R"({"id":2,"md5":"AAAAAAAAAAAAAAAAAAAA/w==","schema":"\"long\""})"));
  CHECK(send_request("GET", "/schemas/guids/00000000-0000-0000-0000-0000000000ff/ids") ==
        R"([{"context":".","id":2}])");
}

TEST_CASE_FIXTURE(RegistryFixture, "the records of other registries are replayed") {
  const std::string key = R"({"subject":"a","version":1,"magic":1,"keytype":"SCHEMA"})";
  CHECK(store.apply_record(key,
                           R"({"id":5,"schema":"{\"type\": \"int\"}","guid":"00000000-0000-0000-0000-000000000005"})"));
  CHECK(store.apply_record(make_schema_key({":.c:a", 1}), R"({"id":5,"schema":"\"bytes\""})"));
  CHECK(store.apply_record(R"({"keytype":"NOOP","magic":0})", std::nullopt));
  CHECK(store.apply_record(R"({"keytype":"ASSOCIATION"})", "not JSON"));
  CHECK(!store.apply_record("not JSON", "{}"));
  CHECK(!store.apply_record(make_schema_key({"b", 1}), R"({"id":8,"schemaType":"XML","schema":""})"));
  CHECK(register_text("a", R"("int")") == 5);
  CHECK(register_text("b", R"("long")") == 9);
  CHECK(get_code("GET", "/schemas/guids/00000000-0000-0000-0000-000000000005") == 0);
  CHECK(send_request("GET", "/schemas/ids/5/schema?subject=:.c:a") == R"("bytes")");
  CHECK(send_request("GET", "/contexts") == R"([".",".c"])");
  send_request("DELETE", "/subjects/a");
  send_request("DELETE", "/subjects/a?permanent=true");
  CHECK(log.back().key == key);
}

}  // namespace
}  // namespace mq::coordinator
