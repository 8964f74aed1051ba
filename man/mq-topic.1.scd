mq-topic(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-topic - list, create, inspect, change and delete topics

# SYNOPSIS

*mq topic* COMMAND [FLAG...]

# DESCRIPTION

When one of these returns, every live broker shows its effect. Kafka's syntax works too: 'mq topic
\--create --topic orders'. After --list, --describe, --alter and --delete, a --topic that cannot be a
name is an RE2 pattern. With --bootstrap-server and none of mq's own flags, such a command line gets
the output of Kafka's tool, which includes internal topics.

# COMMANDS

## mq topic list [FLAG...]

Print the names of topics.

*-a, --all*
	Include internal topics.

*--json*
	Print one JSON object a line.

These flags of Kafka's tool work too: --topic, --exclude-internal.

## mq topic create TOPIC [FLAG...]

Create a topic.

*--partitions* N
	The partition count. The default is the broker's.

*--replication-factor* N
	The number of replicas per partition. The default is the broker's.

*--config* NAME=VALUE
	A topic config. Durations and sizes may have units. May be repeated.

*--if-not-exists*
	Succeed if it exists already.

*-t, --topic* TOPIC
	Another way to give TOPIC.

These flags of Kafka's tool work too: --replica-assignment.

*--disable-rack-aware*
	Not supported: to choose the brokers, use --replica-assignment.

## mq topic describe [TOPIC...] [FLAG...]

Show each partition's leader, replicas, offsets and size.

Consumers read up to the high watermark. A replica that does not respond has no log end offset here,
and a leader of -1 means that there is none. The size is that of the leader's log. It is missing if
the leader is down, or if the user may not describe the cluster.

*-p, --partition* N
	Only this partition. May be repeated.

*--configs*
	Show the topic's configs instead.

*-a, --all*
	Include internal topics.

*--json*
	Print one JSON object a line.

*-t, --topic* TOPIC
	Another way to give TOPIC.

These flags of Kafka's tool work too: --unavailable-partitions, --under-replicated-partitions,
\--under-min-isr-partitions, --at-min-isr-partitions, --topics-with-overrides, --topic-id,
\--if-exists, --exclude-internal, --partition-size-limit-per-response.

## mq topic alter TOPIC [FLAG...]

Add partitions or alter configs.

*--partitions* N
	Grow to N partitions. Keys then go to other partitions than before.

*--config* NAME=VALUE
	A topic config. Durations and sizes may have units. May be repeated.

*--delete-config* NAME
	Reset a config to its default. May be repeated.

*-t, --topic* TOPIC
	Another way to give TOPIC.

These flags of Kafka's tool work too: --replica-assignment, --if-exists.

*--replication-factor*
	Not supported: use 'mq topic reassign --replicas'.

## mq topic delete TOPIC... [FLAG...]

Delete topics and their records.

*--if-exists*
	Succeed if there is no such topic.

*-t, --topic* TOPIC
	Another way to give TOPIC.

*--force*
	Not supported: mq never prompts; remove it.

## mq topic trim TOPIC [FLAG...]

Delete the oldest records.

*--before* OFFSET|-N|TIME|latest
	Delete the records before this position. An offset needs --partition if there are several, and must
	not be beyond the end.

*-p, --partition* N
	Only this partition. May be repeated.

*--dry-run*
	Show what would change, and change nothing.

*--json*
	Print one JSON object a line.

*-t, --topic* TOPIC
	Another way to give TOPIC.

## mq topic apply FILE [FLAG...]

Create and alter topics to match a manifest.

Creates the topics that are missing, adds partitions, and sets the configs that differ, printing
each change. It never deletes or resets anything, and changes nothing unless the broker accepts
every step in a dry run. The file is like:

```
  topics:
    - name: orders
      partitions: 6
      replication-factor: 3
      config:
        retention.ms: 7d
      records: {file: orders.csv, format: csv, key-field: id}
    - name: audit
```

The records are loaded once, when the topic is created, and the topic is deleted again if that
fails. Their file is relative to the manifest. The names format, key-field, key-separator, delimiter
and null-marker mean the same as the flags of `mq produce`, and the default format is csv for a .csv
or .tsv file and otherwise lines.

The file can instead hold Strimzi's KafkaTopic resources, as several YAML documents or as the list
that kubectl prints.

*--dry-run*
	Show what would change, and change nothing.

*--json*
	Print one JSON object a line.

*--schema-registry-url* URL[,...]
	The schema registry. The default is the property schema.registry.url, else $MQ\_SCHEMA\_REGISTRY\_URL,
	else the profile's, else, with the default broker, http://127.0.0.1:8081.

## mq topic reassign [TOPIC...] [FLAG...]

Reassign partitions, or list the reassignments in progress.

*--replicas* ID[,...]
	The target replicas, the preferred leader first.

*--cancel*
	Cancel the reassignments in progress.

*--balance*
	Spread replicas and leaders evenly over the live brokers and their racks.

*--throttle* SIZE
	Throttle replication to new replicas to SIZE per second per leader, until the wait ends. 0 removes
	a throttle.

*--no-wait*
	Return once the reassignment has started.

*--dry-run*
	Show what would change, and change nothing.

*-p, --partition* N
	Only this partition. May be repeated.

*--json*
	Print one JSON object a line.

*-t, --topic* TOPIC
	Another way to give TOPIC.

## mq topic elect [TOPIC...] [FLAG...]

Run a preferred leader election.

*--unclean*
	Instead elect any live replica for partitions without a leader. Acknowledged records that it lacks
	are lost.

*-p, --partition* N
	Only this partition. May be repeated.

*--json*
	Print one JSON object a line.

*-t, --topic* TOPIC
	Another way to give TOPIC.

# FLAGS OF EVERY COMMAND

*-b, --bootstrap-server, --broker-list* HOST:PORT[,...]
	The bootstrap brokers. The default is the property bootstrap.servers, else $MQ\_BROKERS, else the
	profile's, else 127.0.0.1:9092.

*--profile* NAME
	A cluster named in ~/.config/mq/config.yaml, with its security configs.

*--command-config* FILE
	Read client properties, as a Java client or kcat has them. Flags override them.

*--command-property* NAME=VALUE
	A client property, which overrides that of --command-config. May be repeated.

# EXAMPLES

List all topics, internal ones too:

```
mq topic list --all
```

Create a topic with one day of retention:

```
mq topic create orders --partitions 3 --config retention.ms=1d
```

Show the in-sync replicas:

```
mq topic describe orders --json | jq .isr
```

Add up the size of a topic:

```
mq topic describe orders --json | jq -s 'map(.size_bytes) | add'
```

Keep only the latest value of each key:

```
mq topic alter prices --config cleanup.policy=compact
```

Clean up after a test:

```
mq topic delete scratch --if-exists
```

Keep the last hour:

```
mq topic trim orders --before '1h ago'
```

See what differs:

```
mq topic apply topics.yaml --dry-run
```

Reassign one partition:

```
mq topic reassign orders --partition 0 --replicas 2,3
```

Balance replicas onto a new broker, with a throttle:

```
mq topic reassign --balance --throttle 50MiB
```

Rebalance the leaders after a restart:

```
mq topic elect
```

# SEE ALSO

*mq*(1), *mq-config*(5)
