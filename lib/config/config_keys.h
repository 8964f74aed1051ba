#pragma once
#include <cstdint>
#include <limits>
#include <string_view>

namespace mq {

// The definition of a config, used for parsing, Kafka's config APIs and the manual.
struct ConfigKey {
  enum class Kind { flag, number, ratio, millis, bytes, choice, choices, text };

  std::string_view name;
  std::string_view topic_name;  // The name of the topic-level config, if there is one.
  Kind kind = Kind::number;
  std::string_view default_value;  // Empty if the default depends on the cluster.
  std::string_view help;
  std::int64_t min_value = 0;
  std::int64_t max_value = std::numeric_limits<std::int64_t>::max();
  std::string_view choices;  // The allowed values, separated by commas.
  bool is_updatable = false;
  bool is_group_config = false;  // A group may override it, under its name without the prefix "group.".

  [[nodiscard]] constexpr std::string_view get_group_name() const {
    return is_group_config ? name.substr(name.find('.') + 1) : "";
  }

  // Dynamic configs can change while a broker runs. All other configs are read at startup.
  [[nodiscard]] bool is_dynamic() const { return is_updatable || !topic_name.empty(); }
};

// Declares every broker and topic config. A config needs no declaration other than its row in `table`.
namespace config_keys {

using enum ConfigKey::Kind;

inline constexpr std::int64_t int32_max = std::numeric_limits<std::int32_t>::max();
inline constexpr std::int64_t int64_max = std::numeric_limits<std::int64_t>::max();
inline constexpr std::string_view unlimited = "9223372036854775807";
inline constexpr std::string_view no_effect = "Accepted and reported for Kafka's tools; it has no effect.";
inline constexpr std::string_view no_tiered_storage = "Stored and reported; it applies only to tiered storage.";

constexpr ConfigKey allow_for_groups(ConfigKey config_key) {
  config_key.is_group_config = true;
  return config_key;
}

// clang-format off
inline constexpr ConfigKey table[] = {
  // Columns: broker name, topic name, kind, default, description, minimum, maximum, choices.
  {"log.retention.ms", "retention.ms", millis, "604800000",
   "Retention time of records, from their append; -1 is unlimited. Also log.retention.hours and .minutes.", -1},
  {"log.retention.bytes", "retention.bytes", bytes, "-1",
   "Partition size above which the oldest segments are deleted; -1 is unlimited.", -1},
  {"log.segment.bytes", "segment.bytes", bytes, "1073741824", "Size at which a segment is rolled.", 14, int32_max},
  {"log.roll.ms", "segment.ms", millis, "604800000", "Age at which a segment is rolled. Also log.roll.hours.", 1},
  {"log.cleanup.policy", "cleanup.policy", choices, "delete",
   "delete removes old segments; compact retains the latest record of each key; an empty list keeps all records.",
   0, 0, "delete,compact"},
  {"log.cleaner.delete.retention.ms", "delete.retention.ms", millis, "86400000",
   "Retention time of tombstones in a compacted topic."},
  {"log.cleaner.min.compaction.lag.ms", "min.compaction.lag.ms", millis, "0",
   "Minimum time before a record is eligible for compaction."},
  {"log.cleaner.max.compaction.lag.ms", "max.compaction.lag.ms", millis, unlimited,
   "Maximum time that a record remains uncompacted.", 1},
  {"log.cleaner.min.cleanable.ratio", "min.cleanable.dirty.ratio", ratio, "0.5",
   "Minimum ratio of dirty bytes to total bytes at which a partition is compacted."},
  {"log.index.interval.bytes", "index.interval.bytes", bytes, "4096", "Log bytes between index entries.",
   0, int32_max},
  {"log.index.size.max.bytes", "segment.index.bytes", bytes, "10485760",
   "Index size at which a segment is rolled.", 4, int32_max},
  {"message.max.bytes", "max.message.bytes", bytes, "1048588",
   "Maximum record batch size, after compression by the producer.", 0, int32_max},
  {"compression.type", "compression.type", choice, "producer",
   "Compression codec of stored batches; producer retains the producer's codec.", 0, 0,
   "producer,uncompressed,gzip,snappy,lz4,zstd"},
  {"compression.gzip.level", "compression.gzip.level", number, "-1",
   "Level at which the broker recompresses for compression.type=gzip; -1 is the default level.", -1, 9},
  {"compression.lz4.level", "compression.lz4.level", number, "9",
   "The same for lz4. As in Kafka, 9 selects the fast compressor.", 1, 17},
  {"compression.zstd.level", "compression.zstd.level", number, "3", "The same for zstd.", -131072, 22},
  {"max.decompressed.message.bytes", "max.decompressed.message.bytes", bytes, "2147483639",
   "Maximum size of one record in a compressed batch, when it is produced.", 1, 2147483639},
  {"log.message.timestamp.type", "message.timestamp.type", choice, "CreateTime",
   "Whether record timestamps are set by the producer or by the broker.", 0, 0, "CreateTime,LogAppendTime"},
  {"log.message.timestamp.before.max.ms", "message.timestamp.before.max.ms", millis, unlimited,
   "Maximum time by which a record timestamp may precede the broker's time."},
  {"log.message.timestamp.after.max.ms", "message.timestamp.after.max.ms", millis, unlimited,
   "Maximum time by which a record timestamp may exceed the broker's time."},
  {"min.insync.replicas", "min.insync.replicas", number, "",
   "Minimum ISR size required to commit a record. By default half the replicas, rounded up.", 1, int32_max},
  {"unclean.leader.election.enable", "unclean.leader.election.enable", flag, "false",
   "Allows electing a replica that may lack acknowledged records if no other is eligible."},
  {"log.key.schema.validation", "key.schema.validation", flag, "false",
   "Rejects a record whose key does not decode by a schema of the subject TOPIC-key."},
  {"log.value.schema.validation", "value.schema.validation", flag, "false",
   "Rejects a record whose value does not decode by a schema of the subject TOPIC-value."},
  {"log.flush.interval.messages", "flush.messages", number, unlimited,
   "1 syncs every write although log.sync is false; other values have no effect.", 1},
  {"log.flush.interval.ms", "flush.ms", millis, unlimited, no_effect},
  {"log.segment.delete.delay.ms", "file.delete.delay.ms", millis, "60000", no_effect},
  {"log.roll.jitter.ms", "segment.jitter.ms", millis, "0", no_effect},
  {"log.preallocate", "preallocate", flag, "false", no_effect},
  {"leader.replication.throttled.replicas", "leader.replication.throttled.replicas", text, "", no_effect},
  {"follower.replication.throttled.replicas", "follower.replication.throttled.replicas", text, "", no_effect},
  {"remote.storage.enable", "remote.storage.enable", flag, "false", "Only false: mq has no tiered storage."},
  {"log.local.retention.ms", "local.retention.ms", millis, "-2", no_tiered_storage, -2},
  {"log.local.retention.bytes", "local.retention.bytes", bytes, "-2", no_tiered_storage, -2},
  {"log.remote.copy.lag.ms", "remote.copy.lag.ms", millis, "0", no_tiered_storage, -1},
  {"log.remote.copy.lag.bytes", "remote.copy.lag.bytes", bytes, "-1", no_tiered_storage, -1},
  {"remote.log.copy.disable", "remote.log.copy.disable", flag, "false", no_tiered_storage},
  {"remote.log.delete.on.disable", "remote.log.delete.on.disable", flag, "false", no_tiered_storage},
  {"errors.deadletterqueue.group.enable", "errors.deadletterqueue.group.enable", flag, "false",
   "Allows share groups to use the topic as a dead-letter topic."},

  {"log.sync", "", flag, "true",
   "Sync records to disk before acknowledging them. With false, as in Kafka, a power failure of all "
   "replicas can lose records."},
  {"log.write.ahead.bytes", "", bytes, "268435456",
   "Maximum size of the write-ahead log, which makes small appends to all partitions durable with one sync. "
   "With 0, each partition syncs its own segment."},
  {"log.retention.check.interval.ms", "", millis, "5000", "Interval between retention and compaction checks.", 1,
   int32_max},
  {"log.cleaner.backoff.ms", "", millis, "15000",
   "Same as log.retention.check.interval.ms; the smaller value applies.", 1, int32_max},
  {"log.scrub.bytes.per.second", "", bytes, "8388608",
   "The rate at which stored batches are read in the background to detect corruption; 0 disables it."},
  {"producer.id.expiration.ms", "", millis, "86400000", "Time after which a partition expires an idle producer id.", 1,
   int32_max},
  {"auto.create.topics.enable", "", flag, "true", "Producing to a missing topic creates it."},
  {"delete.topic.enable", "", flag, "true", "Topics can be deleted."},
  {"num.partitions", "", number, "1", "Default partition count of new topics.", 1, 100'000},
  {"default.replication.factor", "", number, "",
   "Default replication factor of new topics. By default 3, or the node count if that is lower.", 1, 32767},
  {"max.partitions", "", number, "200000", "Maximum number of partitions in the cluster.", 1, int32_max},
  {"replica.lag.time.max.ms", "", millis, "10000",
   "Maximum time that a follower may lag before it is removed from the ISR. Also replica.lag.time.ms.", 10, int32_max},
  {"broker.session.timeout.ms", "", millis, "2000", "Time without a heartbeat after which a broker is fenced.", 100,
   int32_max},
  {"controller.quorum.election.timeout.ms", "", millis, "500",
   "Time without contact from the active controller after which an election starts.", 100, int32_max},
  {"metadata.log.max.entries.between.snapshots", "", number, "1000",
   "Number of metadata log entries between snapshots.", 1,
   int32_max},
  {"auto.leader.rebalance.enable", "", flag, "true", "Enables periodic preferred leader election."},
  {"leader.imbalance.check.interval.seconds", "", number, "10",
   "Interval in seconds between preferred leader elections when auto.leader.rebalance.enable=true.", 1, int32_max},
  {"group.initial.rebalance.delay.ms", "", millis, "0",
   "Time that an empty classic group waits for more members before its first rebalance.", 0, int32_max},
  {"group.min.session.timeout.ms", "", millis, "1000", "Minimum session timeout of a classic group member.", 1,
   int32_max},
  {"group.max.session.timeout.ms", "", millis, "1800000",
   "Maximum session timeout of a classic group member.", 1, int32_max},
  allow_for_groups({"group.consumer.session.timeout.ms", "", millis, "45000",
   "Session timeout of members with group.protocol=consumer.", 1, int32_max}),
  allow_for_groups({"group.consumer.heartbeat.interval.ms", "", millis, "1000",
   "Heartbeat interval of members with group.protocol=consumer in a stable group.", 1, int32_max}),
  allow_for_groups({"group.consumer.assignment.interval.ms", "", millis, "0", no_effect, 0, int32_max}),
  allow_for_groups({"group.share.session.timeout.ms", "", millis, "45000",
   "Session timeout of a share group's members.", 1, int32_max}),
  allow_for_groups({"group.share.heartbeat.interval.ms", "", millis, "1000",
   "Heartbeat interval of a stable share group's members.", 1, int32_max}),
  allow_for_groups({"group.share.record.lock.duration.ms", "", millis, "30000",
   "Time after which a record that a share consumer has not acknowledged is released.", 1000, 3'600'000}),
  allow_for_groups({"group.share.delivery.count.limit", "", number, "5",
   "Maximum number of deliveries of a record to a share group.", 2, 25}),
  allow_for_groups({"group.share.partition.max.record.locks", "", number, "2000",
   "Number of a partition's unfinished records at which a share group gets no new records.", 100, 10'000}),
  allow_for_groups({"group.share.auto.offset.reset", "", text, "latest",
   "Where a share group starts in a partition: earliest, latest, or an age as in by_duration:PT1H."}),
  allow_for_groups({"group.share.isolation.level", "", choice, "read_uncommitted",
   "With read_committed, a share group gets no records of open or aborted transactions.", 0, 0,
   "read_committed,read_uncommitted"}),
  allow_for_groups({"group.share.renew.acknowledge.enable", "", flag, "true",
   "Allows a share consumer to renew its acquisition locks."}),
  allow_for_groups({"group.share.assignment.interval.ms", "", millis, "0", no_effect, 0, int32_max}),
  allow_for_groups({"group.share.assignor.offload.enable", "", flag, "true", no_effect}),
  allow_for_groups({"group.errors.deadletterqueue.topic.name", "", text, "",
   "The dead-letter topic for the records that a share group rejects or that reach its delivery count limit."}),
  allow_for_groups({"group.errors.deadletterqueue.copy.record.enable", "", flag, "false",
   "Copies the key, value and headers of a record to the dead-letter topic, and not only its position."}),
  {"errors.deadletterqueue.topic.name.prefix", "", text, "dlq.", "The required prefix of dead-letter topic names."},
  {"errors.deadletterqueue.auto.create.topics.enable", "", flag, "false", "Creates a missing dead-letter topic."},
  {"group.share.max.size", "", number, "1000", "Maximum number of members in one share group.", 1, 1000},
  {"group.share.max.share.sessions", "", number, "2000", "Maximum number of share sessions on one broker.", 1,
   int32_max},
  {"share.coordinator.state.topic.num.partitions", "", number, "8",
   "Partition count of __share_group_state at creation.", 1, 10'000},
  {"share.coordinator.state.topic.replication.factor", "", number, "",
   "Replication factor of __share_group_state. By default as for any topic.", 1, 32767},
  {"share.coordinator.state.topic.min.isr", "", number, "",
   "min.insync.replicas of __share_group_state. By default as for any topic.", 1, 32767},
  {"share.coordinator.state.topic.segment.bytes", "", bytes, "16777216", "Segment size of __share_group_state.", 14,
   int32_max},
  {"group.max.size", "", number, "100000", "Maximum number of members in one group.", 1, int32_max},
  {"coordinator.max.ids", "", number, "100000",
   "Maximum number of groups, or transactional ids, in each partition of their internal topic.", 1, int32_max},
  {"offset.metadata.max.bytes", "", bytes, "4096", "Maximum size of the metadata in an offset commit.", 0, 32767},
  {"offsets.retention.minutes", "", number, "10080",
   "Retention time of committed offsets after no member subscribes to their topic.", 1,
   int32_max},
  {"offsets.retention.check.interval.ms", "", millis, "600000",
   "Interval between checks for expired offsets.", 1, int32_max},
  {"offsets.topic.num.partitions", "", number, "8", "Partition count of __consumer_offsets at creation.", 1,
   10'000},
  {"offsets.topic.replication.factor", "", number, "",
   "Replication factor of __consumer_offsets. By default as for any topic.", 1, 32767},
  {"offsets.topic.segment.bytes", "", bytes, "16777216",
   "Segment size of __consumer_offsets. A new coordinator loads up to this many uncompacted bytes.", 14, int32_max},
  {"transaction.max.timeout.ms", "", millis, "900000", "Maximum transaction timeout that a producer may request.", 1,
   int32_max},
  {"transactional.id.expiration.ms", "", millis, "604800000", "Time after which an idle transactional id expires.", 1,
   int32_max},
  {"transaction.state.log.num.partitions", "", number, "8",
   "Partition count of __transaction_state at creation.", 1, 10'000},
  {"transaction.state.log.replication.factor", "", number, "",
   "Replication factor of __transaction_state. By default as for any topic.", 1, 32767},
  {"transaction.state.log.min.isr", "", number, "",
   "min.insync.replicas of __transaction_state. By default as for any topic.", 1, 32767},
  {"transaction.state.log.segment.bytes", "", bytes, "16777216", "Segment size of __transaction_state.", 14, int32_max},
  {"broker.rack", "", text, "", "This broker's rack. A partition's replicas are spread over racks."},
  {"replica.selector.class", "", choice, "",
   "With the RackAwareReplicaSelector, a consumer fetches from an in-sync replica in its client.rack.", 0, 0,
   "org.apache.kafka.common.replica.LeaderSelector,org.apache.kafka.common.replica.RackAwareReplicaSelector"},
  {"num.network.threads", "", number, "", "Number of network threads. By default one per two cores, up to 8.", 1, 256},
  {"socket.request.max.bytes", "", bytes, "104857600", "Maximum request size.", 1024, int32_max},
  {"fetch.max.bytes", "", bytes, "57671680", "Maximum record bytes in one fetch response.", 1024, 1 << 30},
  {"max.connections", "", number, "",
   "Maximum number of open connections. By default half the descriptor limit.", 1, int32_max},
  {"max.connections.bytes", "", bytes, "536870912",
   "Memory limit for incomplete requests and unsent responses. Above it, the longest-stalled connections "
   "are closed.", 1 << 20},
  {"connections.max.idle.ms", "", millis, "600000",
   "Time after which an idle client connection is closed.", 100, int32_max},
  {"leader.replication.throttled.rate", "", bytes, unlimited,
   "Maximum bytes per second that a broker sends to the adding replicas of reassignments. Dynamic.", 1,
   int64_max, "", true},
  {"follower.replication.throttled.rate", "", bytes, unlimited, no_effect, 1, int64_max, "", true},
  {"cordoned.log.dirs", "", text, "", "With *, this broker is assigned no new partitions. Dynamic.", 0, 0,
   "", true},
  {"security.protocol", "", choice, "PLAINTEXT", "Security protocol for client and inter-broker connections.", 0, 0,
   "PLAINTEXT,SSL,SASL_PLAINTEXT,SASL_SSL"},
  {"listeners", "", text, "",
   "Listeners, as NAME://HOST:PORT,... Brokers use that of --listen, or else the first of these."},
  {"advertised.listeners", "", text, "", "Address that each listener advertises to clients, as NAME://HOST:PORT,..."},
  {"listener.security.protocol.map", "", text, "",
   "NAME:PROTOCOL,... for listeners that neither use security.protocol nor are named after a protocol."},
  {"ssl.certificate.location", "", text, "", "A PEM file with this broker's certificate, followed by its chain."},
  {"ssl.key.location", "", text, "", "A PEM file with the private key, if that is not in the certificate file."},
  {"ssl.key.password.file", "", text, "", "A file with the key's password, if it has one. Also $MQ_SSL_KEY_PASSWORD."},
  {"ssl.ca.location", "", text, "",
   "A PEM file with the CA certificates for verifying brokers and clients. For brokers, by default the system's."},
  {"ssl.client.auth", "", choice, "none",
   "Whether clients present a certificate, whose subject is then their principal.", 0, 0,
   "none,requested,required"},
  {"ssl.endpoint.identification.algorithm", "", choice, "https",
   "With none, other brokers' host names are not checked.",
   0, 0, "https,none"},
  {"sasl.enabled.mechanisms", "", choices, "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN",
   "SASL mechanisms enabled for client authentication.", 0, 0,
   "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN,OAUTHBEARER"},
  {"sasl.oauthbearer.jwks.endpoint.url", "", text, "",
   "The OAuth issuer's public keys, as an https or file URL, or an http URL on loopback. OAUTHBEARER needs it."},
  {"sasl.oauthbearer.jwks.endpoint.refresh.ms", "", millis, "3600000",
   "Interval between reloads of those keys. A token with an unknown key triggers one too.", 1000, int32_max},
  {"sasl.oauthbearer.expected.issuer", "", text, "", "The claim iss of a valid token. OAUTHBEARER needs it."},
  {"sasl.oauthbearer.expected.audience", "", text, "",
   "Audiences, separated by commas, of which a token's claim aud must have one. OAUTHBEARER needs it."},
  {"sasl.oauthbearer.sub.claim.name", "", text, "sub", "The claim of a token that has the user name."},
  {"sasl.oauthbearer.clock.skew.seconds", "", number, "30", "Tolerance for a token's claims exp and nbf.",
   0, int32_max},
  {"https.ca.location", "", text, "",
   "A PEM file with the CA certificates for verifying the OAuth issuer. By default the system's."},
  {"connections.max.reauth.ms", "", millis, "0",
   "Time within which a SASL client must re-authenticate; 0 is unlimited. A token's expiry limits it too."},
  {"admin.password.file", "", text, "",
   "A file with the password of the super user admin. Also $MQ_ADMIN_PASSWORD."},
  {"super.users", "", text, "", "Additional principals that bypass authorization, as User:NAME;User:CN=NAME;..."},
  {"cluster.secret.file", "", text, "",
   "A file with the secret for inter-broker authentication. Also $MQ_CLUSTER_SECRET."},
  {"max.acls", "", number, "100000",
   "Maximum number of ACLs in the cluster, and likewise of users, of quota entities and of groups with configs.", 1, int32_max},
  {"metrics.listen", "", text, "",
   "HOST:PORT for /metrics, /healthz and /readyz. With authentication on, /metrics requires it too."},
  {"schema.registry.listen", "", text, "",
   "HOST:PORT for the schema registry's REST API. The registry is off without it; --schema-registry sets a default."},
  {"log.format", "", choice, "text", "Format of broker log lines.", 0, 0, "text,json"},
  {"log.level", "", choice, "info", "Minimum severity of broker log lines.", 0, 0, "debug,info,warn,error,off"},
};
// clang-format on

}  // namespace config_keys
}  // namespace mq
