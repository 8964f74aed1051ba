mq-mirror(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-mirror - migrate, back up, restore or import topics, keeping their offsets

# SYNOPSIS

*mq mirror* SOURCE DESTINATION [FLAG...]

# DESCRIPTION

Copies topics with their partitions, configs, committed records and group offsets, and the schemas
in \_schemas. SOURCE and DESTINATION are each a cluster of mq or Apache Kafka, as HOST:PORT[,...] or
profile:NAME, or the path of a data directory. SOURCE may also be Kafka's log directories, or those
of several brokers, separated by commas. It is never changed. A directory as DESTINATION must be
missing, empty, or a data directory of one mq broker.

In mq and in a directory, each record keeps its offset. In Kafka, records are renumbered, and group
offsets are translated so that no consumer skips a record. Until the copy is complete, mq rejects
producers to its topics.

The same command resumes a copy that was killed, and adds the new records to one that is complete.
It fails if a topic in DESTINATION has records of its own, or if SOURCE was truncated or its topic
created again. A corrupt SOURCE gives exit status 4.

With --follow it keeps copying, and shows the lag. On SIGINT or SIGTERM it copies what remains, and
exits with status 0. If DESTINATION is a cluster, it first waits for the transactions that are open
in SOURCE.

# FLAGS

*-t, --topic* TOPIC
	Copy this topic. The default is all whose names do not start with \_\_. May be repeated.

*--include* REGEX
	Copy the topics whose whole name matches.

*-f, --follow*
	Keep copying new records, topics and group offsets until a signal arrives.

*--acls*
	Copy all ACLs too.

*--replication-factor* N
	Replicas of the topics that it creates. The default is the broker's.

*--source-config* FILE
	Read client properties for SOURCE.

*--destination-config* FILE
	Read client properties for DESTINATION.

*--dry-run*
	List what would be copied, and change nothing.

*--json*
	Print one JSON object a line.

# EXAMPLES

Back up a cluster, or add to the last backup:

```
mq mirror 127.0.0.1:9092 backup
```

See what a restore would copy:

```
mq mirror --dry-run backup restored
```

# SEE ALSO

*mq*(1), *mq-config*(5)
