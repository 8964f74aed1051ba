mq(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq - a Kafka-compatible broker and toolkit

# SYNOPSIS

*mq* COMMAND [FLAG...]

# DESCRIPTION

mq is a message broker that speaks Apache Kafka's protocol and writes its files, and a set of tools
that work with either. Data goes to standard output, and everything else to standard error.

Brokers are taken from -b, else from $MQ\_BROKERS, else from the profile in ~/.config/mq/config.yaml,
and else are 127.0.0.1:9092.

A time is RFC 3339, a date, '15m ago', or @ and milliseconds since 1970; without a zone it is UTC. A
bare integer is an offset. A duration is like 500ms, 10s, 168h or 7d, and a size like 64MiB. A
separator may have any length, and takes \\n, \\r, \\t, \\0 and \\xNN.

A flag that would have no effect is a usage error. A wait of more than 5 s is explained on standard
error. On a terminal, changes are confirmed, durations and sizes have units, and states are coloured
unless $NO\_COLOR is set.

The exit status is:

```
  0    success
  1    failure
  2    usage error or invalid input
  3    an index is wrong or missing
  4    a log is corrupt
  141  the reader of standard output closed the pipe
```

# COMMANDS

*mq-broker*(1)
	Run a broker or a local cluster.

*mq-topic*(1)
	List, create, inspect, change and delete topics.

*mq-produce*(1)
	Write records to a topic.

*mq-consume*(1)
	Read records from topics.

*mq-group*(1)
	List, describe, delete and wait for groups, and reset offsets.

*mq-transaction*(1)
	List, describe and abort transactions.

*mq-schema*(1)
	Register, check and list Avro, Protobuf and JSON schemas.

*mq-config*(1)
	List, set and unset the configs of brokers, topics and groups.

*mq-top*(1)
	Show a live view of brokers, topics and consumer lag.

*mq-cluster*(1)
	Show the brokers and unhealthy partitions, or drain or remove a broker.

*mq-node*(1)
	Kill, pause or isolate a node of a local cluster.

*mq-fault*(1)
	Inject errors, latency and lost responses into a test cluster.

*mq-user*(1)
	List, add and delete users and their SCRAM credentials.

*mq-acl*(1)
	List, add and delete ACLs.

*mq-quota*(1)
	List, set and unset client quotas.

*mq-mirror*(1)
	Migrate, back up, restore or import topics, keeping their offsets.

*mq-dump-log*(1)
	Print or salvage the contents of a partition's files.

*mq-verify-index*(1)
	Check a partition's logs and indexes, repair indexes, or compare replicas.

# FLAGS

*-h, --help*
	Describe a command.

*-V, --version*
	Print the version.

# EXAMPLES

Write a record and read it back, on a temporary broker:

```
mq broker -- sh -c 'echo hi | mq produce t && mq consume t -e'
```

# SEE ALSO

*mq-config*(5)
