// Fuzzes properties files, and the values in them that have a syntax of their own: JAAS configs, PEM text and
// listeners. The entries of a file must survive encoding and parsing again, and no error may contain a control byte
// other than a tab.
#include "tools/properties.h"

#include <algorithm>

#include "fuzz/target.h"
#include "launcher/options.h"
#include "security/key_store.h"
#include "tools/jaas_config.h"

namespace mq::fuzz {
namespace {

std::string escape_property_text(std::string_view text) {
  std::string escaped_text;
  for (const unsigned char character : text)
    escaped_text += character < 0x80 ? fmt::format("\\u{:04x}", character) : fmt::format("\\{:c}", character);
  return escaped_text;
}

template <class T>
void check_error_is_printable(const Result<T>& result) {
  if (result) return;
  MQ_CHECK(std::ranges::none_of(result.error().message,
                                [](unsigned char character) { return character < ' ' && character != '\t'; }));
}

void check_round_trip(const tools::Property& entry) {
  const auto entries = require_value(tools::parse_property_entries(
      escape_property_text(entry.name) + '=' + escape_property_text(entry.value), "file", tools::PropertySyntax::java));
  MQ_CHECK(entries.size() == 1 && entries[0].name == entry.name && entries[0].value == entry.value);
}

}  // namespace

std::vector<std::string> get_seeds() {
  const std::string secure_broker = R"(listeners=A://:1,B://:2,C://:3
controller.listener.names=C
inter.broker.listener.name=B
advertised.listeners=A://:1
listener.security.protocol.map=A:SASL_SSL,B:SSL
ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN
listener.name.a.plain.sasl.jaas.config=\
  org.apache.kafka.common.security.plain.PlainLoginModule required /* c */ a=b user_admin='\\101"'; // d
)";
  return {"\xef\xbb\xbf# comment\r\n! comment\\\na\\ b : \\u00e9\\ud83d\\ude00\\t\\\\\r  c d\\ \n  e\\",
          std::string("\xff\xfex\0=\0y\0\n\0", 10),
          "ssl.keystore.key=-----BEGIN PRIVATE KEY----- \\\n  AAAA \\\n  -----END PRIVATE KEY-----\n",
          "node.id=1\nlog.dirs=a,b\nlog.retention.hours=1\nzookeeper.connect=127.0.0.1:1\nport=1\nadvertised.port=2\n",
          secure_broker};
}

void run_target(std::string_view input) {
  check_error_is_printable(tools::Properties::parse_text(input, "file", tools::PropertySyntax::librdkafka));
  const auto entries = tools::parse_property_entries(input, "file", tools::PropertySyntax::java);
  check_error_is_printable(entries);
  if (!entries) return;
  for (const tools::Property& entry : *entries) {
    check_round_trip(entry);
    check_error_is_printable(tools::JaasConfig::parse_property({"sasl.jaas.config", entry.value}));
    if (const auto pem = security::normalize_pem(entry.value)) MQ_CHECK(pem->starts_with(security::pem_prefix));
  }
  // A manifest would be read from the disk.
  if (std::ranges::contains(*entries, "manifest", &tools::Property::name)) return;
  launcher::Options options;
  check_error_is_printable(launcher::read_server_properties(options, input, "file"));
}

}  // namespace mq::fuzz
