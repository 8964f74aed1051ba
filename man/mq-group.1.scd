mq-group(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-group - list, describe, delete and wait for groups, and reset offsets

# SYNOPSIS

*mq group* COMMAND [FLAG...]

# DESCRIPTION

A command line of kafka-consumer-groups.sh, such as `mq group --bootstrap-server HOST:PORT
\--describe --group billing`, prints that tool's tables. Unlike that tool, mq exits 1 if a group is
missing or rejects a change.

# COMMANDS

## mq group list [FLAG...]

Print the names of groups.

*--json*
	Print one JSON object a line.

These flags of Kafka's tool work too: --state, --type, --timeout.

*--new-consumer*
	Not supported: omit it, since every group's offsets are stored by the brokers.

## mq group describe [GROUP...] [FLAG...]

Show the members, committed offsets and lag of groups.

For each partition it gives the committed offset, the end offset, the lag, and the member that reads
it. Without GROUP it describes all consumer, share and Streams groups. For a share group, the
committed offset is the lowest unfinished one, and the lag excludes the finished records above it.

The lag is the number of offsets from the commit, or from the log start offset if that is greater,
to the high watermark. Offsets that were deleted before the group read them are reported as expired.
The lag is an upper bound on the records that remain, since transaction markers, aborted records and
compacted records have offsets too. A partition without a commit has no lag, and a group has no
total lag while a partition with a commit is offline.

blocked\_by is the oldest open transaction at or after the commit. A read\_committed consumer stops at
its first offset until it ends; see `mq transaction`.

*--summary*
	Print a line for each group instead, with its total lag.

*--members*
	Print a line for each member instead.

*-w, --watch*
	Repeat until interrupted. On a terminal it redraws the screen, and in a pipe each row ends with its
	time.

*--interval* DURATION
	The time between samples. The default is 2s.

*-n, --count* N
	Exit after N samples.

*--json*
	Print one JSON object a line.

*-g, --group* GROUP
	Another way to give GROUP. May be repeated.

These flags of Kafka's tool work too: --all-groups, --offsets, --state, --verbose, --timeout.

*--new-consumer*
	Not supported: omit it, since every group's offsets are stored by the brokers.

## mq group reset [GROUP...] [FLAG...]

Reset or export the offsets of groups that have no members.

Each new offset is clamped to its partition's range. Without --topic, the topics are those for which
the group, the file or the other group has offsets. With several groups, nothing changes unless each
of them passes a dry run.

The rows of a CSV file are TOPIC,PARTITION,OFFSET for exactly one GROUP, and otherwise
GROUP,TOPIC,PARTITION,OFFSET. A file with groups needs no GROUP. `mq group --reset-offsets`, as in
Kafka, is a dry run unless --execute is given.

*--to* earliest|latest|OFFSET|-N|TIME
	The new offset. An offset beyond the end of every partition is an error.

*--shift-by* N
	Move each committed offset by N, which is negative to read records again.

*--from-file* CSV
	Take the offsets from this file, or with - from standard input.

*--from-group* OTHER
	Copy the offsets of this group, which may have members.

*--export*
	Print the new offsets, or else the current ones, as CSV. Nothing changes without --execute.

*--execute*
	Reset the offsets although --export or --reset-offsets is given.

*-t, --topic* TOPIC[:N,...]
	Only in this topic or these partitions, which the group need not have read yet. May be repeated.

*-p, --partition* N
	Only this partition. May be repeated.

*--all-groups*
	Select all consumer groups.

*--dry-run*
	Show what would change, and change nothing.

*--json*
	Print one JSON object a line.

*-g, --group* GROUP
	Another way to give GROUP. May be repeated.

These flags of Kafka's tool work too: --reset-offsets, --to-earliest, --to-latest, --to-current,
\--to-offset, --to-datetime, --by-duration, --all-topics, --timeout.

*--new-consumer*
	Not supported: omit it, since every group's offsets are stored by the brokers.

## mq group delete-offsets GROUP [FLAG...]

Delete a group's offsets of topics that no member subscribes to.

It prints the deleted offsets.

*-t, --topic* TOPIC[:N,...]
	The topic, or only these partitions. It is required. May be repeated.

*-p, --partition* N
	Only this partition. May be repeated.

*--json*
	Print one JSON object a line.

*-g, --group* GROUP
	Another way to give GROUP.

These flags of Kafka's tool work too: --timeout.

*--new-consumer*
	Not supported: omit it, since every group's offsets are stored by the brokers.

## mq group wait GROUP [FLAG...]

Wait until a group has caught up.

It waits for the group to exist and for its lag to be at most --max-lag, and exits 1 at the
deadline. The lag is summed over all partitions of the topics for which the group has an offset or
an assignment. A partition without an offset counts from its start. Transaction markers and aborted
records directly after an offset do not count.

*--deadline* DURATION
	How long to wait. It is required.

*--max-lag* N
	The greatest total lag that counts as caught up. The default is 0.

*--members* N
	Also wait until the group has exactly N members and is not rebalancing.

*-g, --group* GROUP
	Another way to give GROUP.

## mq group delete [GROUP...] [FLAG...]

Delete groups that have no members, and their offsets.

*-g, --group* GROUP
	Another way to give GROUP. May be repeated.

These flags of Kafka's tool work too: --all-groups, --timeout.

*--topic*
	Not supported: use `mq group delete-offsets GROUP --topic TOPIC`.

*--new-consumer*
	Not supported: omit it, since every group's offsets are stored by the brokers.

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

*--validate-regex*
	Not supported: `mq consume --include REGEX` has the same RE2 syntax, and reports an invalid
	expression.

# EXAMPLES

List groups with their states:

```
mq group list --json
```

Show the lag of every group:

```
mq group describe --summary
```

Watch a group catch up:

```
mq group describe billing --watch
```

Read the last hour again:

```
mq group reset billing --to '1h ago'
```

Skip one record:

```
mq group reset billing --topic orders:3 --shift-by 1
```

Save the offsets:

```
mq group reset billing --export > billing.csv
```

Remove the lag of a topic that the group no longer reads:

```
mq group delete-offsets billing --topic refunds
```

Wait until a service has processed its input:

```
mq group wait billing --deadline 30s
```

Delete a group:

```
mq group delete billing
```

# SEE ALSO

*mq*(1), *mq-config*(5)
