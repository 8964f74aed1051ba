mq-consume(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-consume - read records from topics

# SYNOPSIS

*mq consume* [TOPIC...] [FLAG...]

# DESCRIPTION

Prints records as they arrive, starting at the end like 'tail -f'. With -e, --until, --expect-count
or a new group, it starts at the beginning. It reads committed records only, checks their CRC, and
never creates a topic. On a terminal, control bytes in records are shown escaped.

A group's offset is committed only for records that have been written out and, with a pipe, read
from it. After a failed write nothing more is. No writer can know what the reader did with its
input: 'mq consume t -g g | head -1' may commit more than one record, where -n 1 commits exactly
one.

It joins a group by the protocol that the group has, classic or consumer (KIP-848). A new or empty
classic group gets KIP-848 on Kafka 4 and later, unless session.timeout.ms is given, and the classic
protocol on other brokers.

With --share-group, each record goes to one member of the group, and is acknowledged by the same
rule. Filters are refused, because each skipped record would use up one of its deliveries. Limit the
records with -n, not with `head`, which reads more than it prints. A new share group starts at the
end and gets aborted records too, unless its share.auto.offset.reset and share.isolation.level say
otherwise.

If records are deleted before they are read, or an unclean election truncates the log, it names the
offsets, continues with the first record that it has not read, and finally exits 1.

A record has to match all of --key, --header, --grep and --filter. All partitions are read, even for
\--key. -n and --expect-count count matches, and a group commits past the other records. A value that
is not JSON is a string for --filter, so it does not match an expression on its fields, and neither
does a null value. An expression cannot read files or the environment.

\--decode converts each value to JSON, and each key that has a schema id. A record that cannot be
decoded is named on standard error and printed as it is, and the exit status is then 1. If the
registry is unavailable, it stops before the record. With --to, only the filters see the JSON.

A command line that Kafka's console consumer would accept, with --bootstrap-server and none of mq's
own flags, gets that tool's defaults: a null is printed as 'null', uncommitted records are read, a
new group starts at the end, a missing topic is waited for, and a timeout before --max-messages is
no failure.

The formats are:

```
  lines   the value and a line end
  json    an object a line; bytes that are not UTF-8 go under key_base64 or value_base64
  raw     the values, with nothing between them
  length  a 4-byte big-endian length, then the value; -1 is null
  or a template: %t topic, %p partition, %o offset, %T timestamp, %k key, %s value, %h headers,
          %K and %S their lengths, %R that of the value in 4 bytes
```

The configs for -X, with their defaults, are these, and with --to those of 'mq produce' too:

```
  client.id=mq                             the client id sent to brokers
  request.timeout.ms=30s                   timeout of one request
  isolation.level=read_committed           as --isolation
  check.crcs=true                          stop at a corrupt batch
  fetch.min.bytes=1                        minimum bytes per fetch
  fetch.max.wait.ms=500ms                  maximum wait for fetch.min.bytes
  fetch.max.bytes=4MiB                     maximum bytes per fetch
  max.partition.fetch.bytes=1MiB           maximum bytes per partition in a fetch
  group.protocol=auto                      or classic, or consumer (KIP-848)
  session.timeout.ms=6s                    heartbeat timeout in a classic group
  auto.commit.interval.ms=1s               the time between commits
```

# FLAGS

*--include* REGEX
	Also read the topics whose whole name matches this RE2 pattern, except internal topics and that of
	\--to. Unless there is an end, a topic that is created later is read from its start. Deleting such a
	topic does not stop the others.

*--from-beginning*
	Start at the log start offset.

*--from, --offset* OFFSET|-N|TIME
	Start each partition there; -N is N offsets before its end. A group starts there only where it has
	no offset.

*-o* OFFSET
	kcat's syntax for --from and --until: beginning, end, stored, N, -N, s@MS or e@MS. May be repeated.

*--until* OFFSET|TIME
	Stop each partition before this.

*-e, --until-end*
	Stop at the end offsets that were current at startup.

*-n, -c, --count, --max-messages* N
	Stop after N records.

*--expect-count* N
	Exit 1 unless there are exactly N records. It implies -e unless --until, --deadline or --timeout is
	given.

*--deadline* DURATION
	Stop this long after the start, and wait until then for a missing topic. That is a failure with -n,
	\-e or --until, or if a topic is still missing. The last writes and the commit may take 3s more.

*--timeout* DURATION
	Stop after this long without a record, matching or not. That is a failure only with -n, -e or
	\--until, or if a partition cannot be read.

*--timeout-ms* N
	The same, in milliseconds.

*-p, --partition* N
	Only this partition. May be repeated.

*-g, --group* GROUP
	Share the partitions with this group's members, and resume from its offsets.

*--share-group* GROUP
	Take records from this share group's queue, and acknowledge those that are written out.

*-f, --format* FORMAT
	One of lines, json, raw and length, or a template. The default is lines.

*--json*
	The same as -f json.

*-D, --delimiter* S
	End each record with S instead of a line end.

*-K, --key-separator* S
	Print the key and S before each value.

*--null-marker* TEXT
	Print TEXT for a null key or value, instead of nothing.

*-Z*
	The same as --null-marker NULL, as in kcat.

*--isolation, --isolation-level* read\_committed|read\_uncommitted
	With read\_uncommitted, records of open and aborted transactions are read too.

*--to* TOPIC
	Copy the records to this topic instead of printing them, with their keys, headers and times. They
	keep their partition if both topics have as many, unless -X partitioner is given.

*--transactional-id* ID
	With --to and --group, commit the copies and the offsets together, so that each record is copied
	exactly once.

*-X, --set* NAME=VALUE
	A consumer config. May be repeated.

*--property* NAME=VALUE
	A formatter property of Kafka's console consumer, such as print.key, print.headers or null.literal.
	May be repeated.

*-t, --topic* TOPIC
	Another way to give TOPIC. May be repeated.

*-k, --key* KEY
	Only records with exactly this key.

*-H, --header* NAME=VALUE
	Only records with exactly this header. May be repeated.

*--grep* REGEX
	Only records whose value contains a match of this RE2 pattern.

*--filter* JQ
	Only records for which this jq expression is true. Its input is the object of -f json, in which a
	value that is JSON is parsed.

*--decode*
	Print Avro, Protobuf and JSON Schema records as JSON, by the schema ids in them. Filters see that
	JSON.

*--schema-file* FILE
	Decode values with this .avsc, .proto or .json file, without a registry. Further files are those
	that it refers to. May be repeated.

*--message* NAME
	The Protobuf message of the values. The default is the first.

*--schema-registry-url* URL[,...]
	The schema registry. The default is the property schema.registry.url, else $MQ\_SCHEMA\_REGISTRY\_URL,
	else the profile's, else, with the default broker, http://127.0.0.1:8081.

*-b, --bootstrap-server, --broker-list* HOST:PORT[,...]
	The bootstrap brokers. The default is the property bootstrap.servers, else $MQ\_BROKERS, else the
	profile's, else 127.0.0.1:9092.

*--profile* NAME
	A cluster named in ~/.config/mq/config.yaml, with its security configs.

*--command-config* FILE
	Read client properties, as a Java client or kcat has them. Flags override them.

*--command-property* NAME=VALUE
	A client property, which overrides that of --command-config. May be repeated.

These flags of Kafka's tool work too: --consumer.config, --consumer-property, --formatter-property,
\--formatter-config, --formatter, --key-deserializer, --value-deserializer, --skip-message-on-error,
\--whitelist.

*--enable-systest-events*
	Not supported: it serves Kafka's system tests; wait for the exit status instead.

*--new-consumer, --blacklist, --delete-consumer-offsets, --csv-reporter-enabled, --metrics-dir*
	Not supported: Kafka 2.0 removed it with the Scala consumer; see --include and 'mq group delete'.

# EXAMPLES

Print all records of a topic:

```
mq consume orders -e
```

Follow it from a quarter of an hour ago:

```
mq consume orders --from '15m ago' -f '%p@%o %k=%s\\n'
```

Consume the next ten records of a group:

```
mq consume orders -g billing -n 10
```

Take one job from a queue:

```
mq consume jobs --share-group workers -n 1
```

Print the large orders:

```
mq consume orders -e --filter '.value.amount > 100'
```

Print Avro or Protobuf records as JSON:

```
mq consume orders -e --decode
```

Search a family of topics:

```
mq consume --include 'logs\\..*' -e --grep 'timeout|refused'
```

Fail unless three matching records arrive within five seconds:

```
mq consume orders --from-beginning --key id7 -n 3 --deadline 5s
```

Fail unless a topic is empty:

```
mq consume dead-letters --expect-count 0
```

Copy exactly once:

```
mq consume orders -g copier --to archive --transactional-id copier-1
```

# SEE ALSO

*mq*(1), *mq-config*(5)
