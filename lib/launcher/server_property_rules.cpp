#include "launcher/server_property_rules.h"

#include <vector>

#include "base/text.h"
#include "config/layered_config.h"

namespace mq::launcher {
namespace {

constexpr std::string_view no_plugins = "mq loads no Java classes";
constexpr std::string_view always_compacts = "mq always compacts topics with cleanup.policy=compact";

// The broker configs of Kafka 0.8 to 4.4 that mq does not have. The first matching rule applies.
constexpr tools::PropertyRule server_property_rules[] = {
    // Security.
    {"authorizer.class.name", "*.standardauthorizer kafka.security.*aclauthorizer", "mq has only Kafka's ACLs"},
    {"allow.everyone.if.no.acl.found", "false", "mq denies what no ACL allows; see 'mq acl add'"},
    {"principal.builder.class", "*.defaultkafkaprincipalbuilder *.defaultprincipalbuilder", no_plugins},
    {"ssl.principal.mapping.rules", "default", "a certificate's principal is its whole subject"},
    {"ssl.allow.dn.changes ssl.allow.san.changes"},
    {"*sasl.oauthbearer.jwt.*.class", "org.apache.kafka.*", no_plugins},
    {"*sasl.server.callback.handler.class *sasl.login.callback.handler.class",
     "org.apache.kafka.common.security.oauthbearer.*", no_plugins},
    {"sasl.*.class *.sasl.*.class security.providers create.topic.policy.class.name alter.config.policy.class.name "
     "client.quota.callback.class",
     "", no_plugins},
    {"config.providers*", "", "mq resolves no ${...} references; secrets can be in files or $MQ_* variables"},
    {"connection.failed.authentication.delay.ms", "? ?? 100", "the delay is always 100 ms"},
    {"delegation.token.secret.key delegation.token.master.key", "", "mq has no delegation tokens"},
    {"max.connections.per.ip max.connections.per.ip.overrides max.connection.creation.rate max.connections",
     "2147483647", "mq's only connection limit is the broker-wide max.connections"},
    {"quota.producer.default quota.consumer.default", "9223372036854775807", "set default quotas with 'mq quota set'"},
    // These apply to mechanisms that are not enabled, to retries, or to what the cluster secret replaces.
    {"sasl.kerberos.* *sasl.oauthbearer.* *sasl.login.* sasl.server.max.receive.size delegation.token.* "
     "sasl.mechanism.inter.broker.protocol sasl.mechanism.controller.protocol sasl.mechanism"},

    // Retention and durability.
    {"log.cleaner.enable", "true", always_compacts},
    {"log.cleaner.threads", "[1-9]*", always_compacts},
    {"remote.log.storage.system.enable confluent.tier.enable confluent.tier.feature", "false",
     "mq has no tiered storage"},
    {"offsets.commit.required.acks", "-1", "a commit always waits for the in-sync replicas"},
    {"transaction.two.phase.commit.enable", "false", "mq has no two-phase commit"},
    {"remote.* rsm.config.* rlmm.config.* follower.fetch.last.tiered.offset.enable"},

    // ZooKeeper and KRaft.
    {"zookeeper.* password.encoder.* broker.id.generation.enable reserved.broker.max.id process.roles controller.* "
     "control.plane.listener.name metadata.* internal.metadata.* initial.broker.registration.timeout.ms "
     "broker.heartbeat.interval.ms early.start.listeners inter.broker.protocol.version server.max.startup.time.ms "
     "alter.config.policy.kraft.compatibility.enable unstable.*"},
    // The JVM's threads, buffers, checkpoints and metrics.
    {"*.threads num.recovery.threads.per.data.dir num.replica.fetchers queued.max.* socket.* *.purgatory.* "
     "*.load.buffer.size request.timeout.ms replica.fetch.* replica.socket.* "
     "replica.lag.max.messages *.checkpoint.interval.ms log.flush.scheduler.interval.ms log.cleaner.io.* "
     "log.cleaner.dedupe.buffer.size log.initial.task.delay.ms log.dir.failure.timeout.ms metric.reporters metrics.* "
     "kafka.metrics.* kafka.csv.metrics.* auto.include.jmx.reporter telemetry.max.bytes *quota.window.*"},
    // Tuning of what mq does in its own way.
    {"add.partitions.to.txn.* controlled.shutdown.* eligible.leader.replicas.enable "
     "leader.imbalance.per.broker.percentage unclean.leader.election.interval.ms log.roll.jitter.hours "
     "log.message.format.version log.message.downconversion.enable max.incremental.fetch.session.cache.slots "
     "max.request.partition.size.limit offsets.commit.timeout.ms offsets.topic.compression.codec "
     "producer.id.expiration.check.interval.ms transaction.*.cleanup.interval.ms "
     "transaction.partition.verification.enable group.consumer.* group.coordinator.*"},
    // Share groups, streams groups, and the components of Confluent Platform.
    {"group.share.* share.* errors.deadletterqueue.* group.streams.* confluent.support.* confluent.metrics.reporter.* "
     "confluent.license* confluent.balancer.* confluent.telemetry.* confluent.*.replication.factor"},
};

constexpr std::string_view data_safety_name_patterns =
    "*acl* *super.user* *principal* *audit* *ldap* *retention* *clean* *compact* *flush* *sync* *replica* *.isr* "
    "*acks*";

}  // namespace

Result<std::string> classify_as_ignored(const tools::Property& property, std::string_view name) {
  MQ_TRY(tools::check_property_name(property));
  if (const tools::PropertyRule* rule = tools::find_property_rule(server_property_rules, name))
    return rule->check_value(property).transform([&] { return property.name; });
  // The error for an unknown config suggests the name that was probably meant, such as log.dirs for logs.dir.
  std::vector<std::string_view> known_names{"log.dirs", "log.retention.hours", "log.retention.minutes", "node.id",
                                            "broker.id"};
  for (const ConfigKey& config_key : get_config_keys()) {
    if (!is_broker_config(config_key.name)) continue;
    known_names.push_back(config_key.name);
    if (config_key.topic_name == name)
      return property.make_located_error(
          fmt::format("{} is a topic config; did you mean '{}'?", name, config_key.name));
  }
  const std::string suggestion = format_suggestion(name, known_names);
  if (!suggestion.empty()) return property.make_located_error("unknown config " + quote(property.name) + suggestion);
  const std::string lower_case_name = to_lower_case(name);
  if (!tools::matches_any_pattern(lower_case_name, tools::security_name_patterns) &&
      !tools::matches_any_pattern(lower_case_name, data_safety_name_patterns))
    return property.name + " (unknown)";
  return property.make_located_error(fmt::format(
      "cannot honour {}: it is unknown, and may be about security, retention or durability", property.name));
}

}  // namespace mq::launcher
