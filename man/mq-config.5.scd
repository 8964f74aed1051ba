mq-config(5) "mq"

; Generated from cmd/cli/help.cpp and the table of configs by `./dev man`.

# NAME

mq-config - the config files and configs of mq

# DESCRIPTION

\`mq broker --config FILE` reads a YAML map. Its keys are data-dir, listen, advertise, node-id,
peers, cluster, insecure, manifest and fault-injection, which mean what the flags of those names do;
topics, a list of NAME[:PARTITIONS] or of entries as in a `mq topic apply` manifest; and the configs
below, at the top or under `settings`.

```
  data-dir: /var/lib/mq
  node-id: 2
  peers: {1: "a:9092", 2: "b:9092", 3: "c:9092"}
  topics: ["orders:6"]
  settings:
    log.retention.hours: 24
```

The client commands read profiles from ~/.config/mq/config.yaml, and --profile chooses another than
the default.

```
  default: local
  profiles:
    local: {brokers: "127.0.0.1:9092"}
    staging:
      brokers: ["a:9092", "b:9092"]
      ssl.ca.location: ca.pem
      sasl.username: ann
      sasl.password.file: ann.password
```

A profile also takes security.protocol, sasl.mechanism, ssl.certificate.location, ssl.key.location,
ssl.key.password.file and ssl.endpoint.identification.algorithm. Without a file, the password is
$MQ\_SASL\_PASSWORD.

For OAuth, a profile has either sasl.oauthbearer.token.command, which prints a token and runs
without a shell, or sasl.oauthbearer.token.endpoint.url with sasl.oauthbearer.client.id and
sasl.oauthbearer.client.secret.file. Without a file, the secret is $MQ\_OAUTH\_CLIENT\_SECRET. It also
takes sasl.oauthbearer.scope, sasl.oauthbearer.extensions and https.ca.location.

Java properties files work too: `mq broker --config` reads Kafka's server.properties, and
\--command-config gives a client command the properties of a Java or librdkafka client.

A config with a topic-level name can also be set per topic, and can be changed while the broker
runs. Times are milliseconds or durations such as 7d, and sizes are bytes or such as 64MiB.

# CONFIGS

*log.retention.ms* (topic: *retention.ms*)
	Retention time of records, from their append; -1 is unlimited. Also log.retention.hours and .minutes.
	The default is 604800000.

*log.retention.bytes* (topic: *retention.bytes*)
	Partition size above which the oldest segments are deleted; -1 is unlimited. The default is -1.

*log.segment.bytes* (topic: *segment.bytes*)
	Size at which a segment is rolled. The default is 1073741824.

*log.roll.ms* (topic: *segment.ms*)
	Age at which a segment is rolled. Also log.roll.hours. The default is 604800000.

*log.cleanup.policy* (topic: *cleanup.policy*)
	delete removes old segments; compact retains the latest record of each key; an empty list keeps all
	records. The default is delete.

*log.cleaner.delete.retention.ms* (topic: *delete.retention.ms*)
	Retention time of tombstones in a compacted topic. The default is 86400000.

*log.cleaner.min.compaction.lag.ms* (topic: *min.compaction.lag.ms*)
	Minimum time before a record is eligible for compaction. The default is 0.

*log.cleaner.max.compaction.lag.ms* (topic: *max.compaction.lag.ms*)
	Maximum time that a record remains uncompacted. The default is 9223372036854775807.

*log.cleaner.min.cleanable.ratio* (topic: *min.cleanable.dirty.ratio*)
	Minimum ratio of dirty bytes to total bytes at which a partition is compacted. The default is 0.5.

*log.index.interval.bytes* (topic: *index.interval.bytes*)
	Log bytes between index entries. The default is 4096.

*log.index.size.max.bytes* (topic: *segment.index.bytes*)
	Index size at which a segment is rolled. The default is 10485760.

*message.max.bytes* (topic: *max.message.bytes*)
	Maximum record batch size, after compression by the producer. The default is 1048588.

*compression.type* (topic: *compression.type*)
	Compression codec of stored batches; producer retains the producer's codec. The default is
	producer.

*compression.gzip.level* (topic: *compression.gzip.level*)
	Level at which the broker recompresses for compression.type=gzip; -1 is the default level. The
	default is -1.

*compression.lz4.level* (topic: *compression.lz4.level*)
	The same for lz4. As in Kafka, 9 selects the fast compressor. The default is 9.

*compression.zstd.level* (topic: *compression.zstd.level*)
	The same for zstd. The default is 3.

*max.decompressed.message.bytes* (topic: *max.decompressed.message.bytes*)
	Maximum size of one record in a compressed batch, when it is produced. The default is 2147483639.

*log.message.timestamp.type* (topic: *message.timestamp.type*)
	Whether record timestamps are set by the producer or by the broker. The default is CreateTime.

*log.message.timestamp.before.max.ms* (topic: *message.timestamp.before.max.ms*)
	Maximum time by which a record timestamp may precede the broker's time. The default is
	9223372036854775807.

*log.message.timestamp.after.max.ms* (topic: *message.timestamp.after.max.ms*)
	Maximum time by which a record timestamp may exceed the broker's time. The default is
	9223372036854775807.

*min.insync.replicas* (topic: *min.insync.replicas*)
	Minimum ISR size required to commit a record. By default half the replicas, rounded up.

*unclean.leader.election.enable* (topic: *unclean.leader.election.enable*)
	Allows electing a replica that may lack acknowledged records if no other is eligible. The default
	is false.

*log.key.schema.validation* (topic: *key.schema.validation*)
	Rejects a record whose key does not decode by a schema of the subject TOPIC-key. The default is
	false.

*log.value.schema.validation* (topic: *value.schema.validation*)
	Rejects a record whose value does not decode by a schema of the subject TOPIC-value. The default is
	false.

*log.flush.interval.messages* (topic: *flush.messages*)
	1 syncs every write although log.sync is false; other values have no effect. The default is
	9223372036854775807.

*log.flush.interval.ms* (topic: *flush.ms*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 9223372036854775807.

*log.segment.delete.delay.ms* (topic: *file.delete.delay.ms*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 60000.

*log.roll.jitter.ms* (topic: *segment.jitter.ms*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 0.

*log.preallocate* (topic: *preallocate*)
	Accepted and reported for Kafka's tools; it has no effect. The default is false.

*leader.replication.throttled.replicas* (topic: *leader.replication.throttled.replicas*)
	Accepted and reported for Kafka's tools; it has no effect.

*follower.replication.throttled.replicas* (topic: *follower.replication.throttled.replicas*)
	Accepted and reported for Kafka's tools; it has no effect.

*remote.storage.enable* (topic: *remote.storage.enable*)
	Only false: mq has no tiered storage. The default is false.

*log.local.retention.ms* (topic: *local.retention.ms*)
	Stored and reported; it applies only to tiered storage. The default is -2.

*log.local.retention.bytes* (topic: *local.retention.bytes*)
	Stored and reported; it applies only to tiered storage. The default is -2.

*log.remote.copy.lag.ms* (topic: *remote.copy.lag.ms*)
	Stored and reported; it applies only to tiered storage. The default is 0.

*log.remote.copy.lag.bytes* (topic: *remote.copy.lag.bytes*)
	Stored and reported; it applies only to tiered storage. The default is -1.

*remote.log.copy.disable* (topic: *remote.log.copy.disable*)
	Stored and reported; it applies only to tiered storage. The default is false.

*remote.log.delete.on.disable* (topic: *remote.log.delete.on.disable*)
	Stored and reported; it applies only to tiered storage. The default is false.

*errors.deadletterqueue.group.enable* (topic: *errors.deadletterqueue.group.enable*)
	Allows share groups to use the topic as a dead-letter topic. The default is false.

*mirror.state* (topic only)
	Set by mq mirror. With copying, producers are rejected and retention is suspended. With backup, no
	record expires until the broker has run for retention.ms. The default is none.

*mirror.checkpoint* (topic only)
	Set by mq mirror, to identify the topic's source and to detect changes on either side.

*log.sync*
	Sync records to disk before acknowledging them. With false, as in Kafka, a power failure of all
	replicas can lose records. The default is true.

*log.write.ahead.bytes*
	Maximum size of the write-ahead log, which makes small appends to all partitions durable with one
	sync. With 0, each partition syncs its own segment. The default is 268435456.

*log.retention.check.interval.ms*
	Interval between retention and compaction checks. The default is 5000.

*log.cleaner.backoff.ms*
	Same as log.retention.check.interval.ms; the smaller value applies. The default is 15000.

*log.scrub.bytes.per.second*
	The rate at which stored batches are read in the background to detect corruption; 0 disables it.
	The default is 8388608.

*producer.id.expiration.ms*
	Time after which a partition expires an idle producer id. The default is 86400000.

*auto.create.topics.enable*
	Producing to a missing topic creates it. The default is true.

*delete.topic.enable*
	Topics can be deleted. The default is true.

*num.partitions*
	Default partition count of new topics. The default is 1.

*default.replication.factor*
	Default replication factor of new topics. By default 3, or the node count if that is lower.

*max.partitions*
	Maximum number of partitions in the cluster. The default is 200000.

*replica.lag.time.max.ms*
	Maximum time that a follower may lag before it is removed from the ISR. Also replica.lag.time.ms.
	The default is 10000.

*broker.session.timeout.ms*
	Time without a heartbeat after which a broker is fenced. The default is 2000.

*controller.quorum.election.timeout.ms*
	Time without contact from the active controller after which an election starts. The default is 500.

*metadata.log.max.entries.between.snapshots*
	Number of metadata log entries between snapshots. The default is 1000.

*auto.leader.rebalance.enable*
	Enables periodic preferred leader election. The default is true.

*leader.imbalance.check.interval.seconds*
	Interval in seconds between preferred leader elections when auto.leader.rebalance.enable=true. The
	default is 10.

*group.initial.rebalance.delay.ms*
	Time that an empty classic group waits for more members before its first rebalance. The default is
	0.

*group.min.session.timeout.ms*
	Minimum session timeout of a classic group member. The default is 1000.

*group.max.session.timeout.ms*
	Maximum session timeout of a classic group member. The default is 1800000.

*group.consumer.session.timeout.ms* (group: *consumer.session.timeout.ms*)
	Session timeout of members with group.protocol=consumer. The default is 45000.

*group.consumer.heartbeat.interval.ms* (group: *consumer.heartbeat.interval.ms*)
	Heartbeat interval of members with group.protocol=consumer in a stable group. The default is 1000.

*group.consumer.assignment.interval.ms* (group: *consumer.assignment.interval.ms*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 0.

*group.share.session.timeout.ms* (group: *share.session.timeout.ms*)
	Session timeout of a share group's members. The default is 45000.

*group.share.heartbeat.interval.ms* (group: *share.heartbeat.interval.ms*)
	Heartbeat interval of a stable share group's members. The default is 1000.

*group.share.record.lock.duration.ms* (group: *share.record.lock.duration.ms*)
	Time after which a record that a share consumer has not acknowledged is released. The default is
	30000.

*group.share.delivery.count.limit* (group: *share.delivery.count.limit*)
	Maximum number of deliveries of a record to a share group. The default is 5.

*group.share.partition.max.record.locks* (group: *share.partition.max.record.locks*)
	Number of a partition's unfinished records at which a share group gets no new records. The default
	is 2000.

*group.share.auto.offset.reset* (group: *share.auto.offset.reset*)
	Where a share group starts in a partition: earliest, latest, or an age as in by\_duration:PT1H. The
	default is latest.

*group.share.isolation.level* (group: *share.isolation.level*)
	With read\_committed, a share group gets no records of open or aborted transactions. The default is
	read\_uncommitted.

*group.share.renew.acknowledge.enable* (group: *share.renew.acknowledge.enable*)
	Allows a share consumer to renew its acquisition locks. The default is true.

*group.share.assignment.interval.ms* (group: *share.assignment.interval.ms*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 0.

*group.share.assignor.offload.enable* (group: *share.assignor.offload.enable*)
	Accepted and reported for Kafka's tools; it has no effect. The default is true.

*group.errors.deadletterqueue.topic.name* (group: *errors.deadletterqueue.topic.name*)
	The dead-letter topic for the records that a share group rejects or that reach its delivery count
	limit.

*group.errors.deadletterqueue.copy.record.enable* (group: *errors.deadletterqueue.copy.record.enable*)
	Copies the key, value and headers of a record to the dead-letter topic, and not only its position.
	The default is false.

*errors.deadletterqueue.topic.name.prefix*
	The required prefix of dead-letter topic names. The default is dlq..

*errors.deadletterqueue.auto.create.topics.enable*
	Creates a missing dead-letter topic. The default is false.

*group.streams.session.timeout.ms* (group: *streams.session.timeout.ms*)
	Session timeout of a Streams group's members. The default is 45000.

*group.streams.heartbeat.interval.ms* (group: *streams.heartbeat.interval.ms*)
	Heartbeat interval of a stable Streams group's members. The default is 1000.

*group.streams.num.standby.replicas* (group: *streams.num.standby.replicas*)
	Number of standby tasks for each stateful task of a Streams group. The default is 0.

*group.streams.initial.rebalance.delay.ms* (group: *streams.initial.rebalance.delay.ms*)
	Time for which an empty Streams group waits for more members before it assigns tasks. The default
	is 0.

*group.streams.task.offset.interval.ms* (group: *streams.task.offset.interval.ms*)
	Interval at which a Streams group's members report their changelog offsets. The default is 60000.

*group.streams.acceptable.recovery.lag* (group: *streams.acceptable.recovery.lag*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 10000.

*group.streams.assignment.interval.ms* (group: *streams.assignment.interval.ms*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 0.

*group.streams.assignor.name* (group: *streams.assignor.name*)
	The task assignor of a Streams group. The default is sticky.

*group.streams.assignor.offload.enable* (group: *streams.assignor.offload.enable*)
	Accepted and reported for Kafka's tools; it has no effect. The default is true.

*group.streams.num.warmup.replicas* (group: *streams.num.warmup.replicas*)
	Accepted and reported for Kafka's tools; it has no effect. The default is 2.

*group.streams.rack.aware.assignment.tags* (group: *streams.rack.aware.assignment.tags*)
	Accepted and reported for Kafka's tools; it has no effect.

*group.streams.max.size*
	Maximum number of members in one Streams group. The default is 1000.

*group.share.max.size*
	Maximum number of members in one share group. The default is 1000.

*group.share.max.share.sessions*
	Maximum number of share sessions on one broker. The default is 2000.

*share.coordinator.state.topic.num.partitions*
	Partition count of \_\_share\_group\_state at creation. The default is 8.

*share.coordinator.state.topic.replication.factor*
	Replication factor of \_\_share\_group\_state. By default as for any topic.

*share.coordinator.state.topic.min.isr*
	min.insync.replicas of \_\_share\_group\_state. By default as for any topic.

*share.coordinator.state.topic.segment.bytes*
	Segment size of \_\_share\_group\_state. The default is 16777216.

*group.max.size*
	Maximum number of members in one group. The default is 100000.

*coordinator.max.ids*
	Maximum number of groups, or transactional ids, in each partition of their internal topic. The
	default is 100000.

*offset.metadata.max.bytes*
	Maximum size of the metadata in an offset commit. The default is 4096.

*offsets.retention.minutes*
	Retention time of committed offsets after no member subscribes to their topic. The default is
	10080.

*offsets.retention.check.interval.ms*
	Interval between checks for expired offsets. The default is 600000.

*offsets.topic.num.partitions*
	Partition count of \_\_consumer\_offsets at creation. The default is 8.

*offsets.topic.replication.factor*
	Replication factor of \_\_consumer\_offsets. By default as for any topic.

*offsets.topic.segment.bytes*
	Segment size of \_\_consumer\_offsets. A new coordinator loads up to this many uncompacted bytes. The
	default is 16777216.

*transaction.max.timeout.ms*
	Maximum transaction timeout that a producer may request. The default is 900000.

*transactional.id.expiration.ms*
	Time after which an idle transactional id expires. The default is 604800000.

*transaction.state.log.num.partitions*
	Partition count of \_\_transaction\_state at creation. The default is 8.

*transaction.state.log.replication.factor*
	Replication factor of \_\_transaction\_state. By default as for any topic.

*transaction.state.log.min.isr*
	min.insync.replicas of \_\_transaction\_state. By default as for any topic.

*transaction.state.log.segment.bytes*
	Segment size of \_\_transaction\_state. The default is 16777216.

*broker.rack*
	This broker's rack. A partition's replicas are spread over racks.

*replica.selector.class*
	With the RackAwareReplicaSelector, a consumer fetches from an in-sync replica in its client.rack.

*num.network.threads*
	Number of network threads. By default one per two cores, up to 8.

*socket.request.max.bytes*
	Maximum request size. The default is 104857600.

*fetch.max.bytes*
	Maximum record bytes in one fetch response. The default is 57671680.

*max.connections*
	Maximum number of open connections. By default half the descriptor limit.

*max.connections.bytes*
	Memory limit for incomplete requests and unsent responses. Above it, the longest-stalled
	connections are closed. The default is 536870912.

*connections.max.idle.ms*
	Time after which an idle client connection is closed. The default is 600000.

*leader.replication.throttled.rate*
	Maximum bytes per second that a broker sends to the adding replicas of reassignments. Dynamic. The
	default is 9223372036854775807.

*follower.replication.throttled.rate*
	Accepted and reported for Kafka's tools; it has no effect. The default is 9223372036854775807.

*cordoned.log.dirs*
	With \*, this broker is assigned no new partitions. Dynamic.

*security.protocol*
	Security protocol for client and inter-broker connections. The default is PLAINTEXT.

*listeners*
	Listeners, as NAME://HOST:PORT,... Brokers use that of --listen, or else the first of these.

*advertised.listeners*
	Address that each listener advertises to clients, as NAME://HOST:PORT,...

*listener.security.protocol.map*
	NAME:PROTOCOL,... for listeners that neither use security.protocol nor are named after a protocol.

*ssl.certificate.location*
	A PEM file with this broker's certificate, followed by its chain.

*ssl.key.location*
	A PEM file with the private key, if that is not in the certificate file.

*ssl.key.password.file*
	A file with the key's password, if it has one. Also $MQ\_SSL\_KEY\_PASSWORD.

*ssl.ca.location*
	A PEM file with the CA certificates for verifying brokers and clients. For brokers, by default the
	system's.

*ssl.client.auth*
	Whether clients present a certificate, whose subject is then their principal. The default is none.

*ssl.endpoint.identification.algorithm*
	With none, other brokers' host names are not checked. The default is https.

*sasl.enabled.mechanisms*
	SASL mechanisms enabled for client authentication. The default is
	SCRAM-SHA-512,SCRAM-SHA-256,PLAIN.

*sasl.oauthbearer.jwks.endpoint.url*
	The OAuth issuer's public keys, as an https or file URL, or an http URL on loopback. OAUTHBEARER
	needs it.

*sasl.oauthbearer.jwks.endpoint.refresh.ms*
	Interval between reloads of those keys. A token with an unknown key triggers one too. The default
	is 3600000.

*sasl.oauthbearer.expected.issuer*
	The claim iss of a valid token. OAUTHBEARER needs it.

*sasl.oauthbearer.expected.audience*
	Audiences, separated by commas, of which a token's claim aud must have one. OAUTHBEARER needs it.

*sasl.oauthbearer.sub.claim.name*
	The claim of a token that has the user name. The default is sub.

*sasl.oauthbearer.clock.skew.seconds*
	Tolerance for a token's claims exp and nbf. The default is 30.

*https.ca.location*
	A PEM file with the CA certificates for verifying the OAuth issuer. By default the system's.

*connections.max.reauth.ms*
	Time within which a SASL client must re-authenticate; 0 is unlimited. A token's expiry limits it
	too. The default is 0.

*admin.password.file*
	A file with the password of the super user admin. Also $MQ\_ADMIN\_PASSWORD.

*super.users*
	Additional principals that bypass authorization, as User:NAME;User:CN=NAME;...

*cluster.secret.file*
	A file with the secret for inter-broker authentication. Also $MQ\_CLUSTER\_SECRET.

*max.acls*
	Maximum number of ACLs in the cluster, and likewise of users, of quota entities and of groups with
	configs. The default is 100000.

*metrics.listen*
	HOST:PORT for /metrics, /healthz and /readyz. With authentication on, /metrics requires it too.

*schema.registry.listen*
	HOST:PORT for the schema registry's REST API. The registry is off without it; --schema-registry
	sets a default.

*log.format*
	Format of broker log lines. The default is text.

*log.level*
	Minimum severity of broker log lines. The default is info.

# SEE ALSO

*mq*(1), *mq-broker*(1), *mq-config*(1)
