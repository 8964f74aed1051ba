mq-verify-index(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-verify-index - check a partition's logs and indexes, repair indexes, or compare replicas

# SYNOPSIS

*mq verify-index* PATH... [FLAG...]

# DESCRIPTION

Checks the files of a partition, mq's or Apache Kafka's: every CRC, every entry of the offset, time
and transaction indexes against the log, offsets and epochs rising across segments, and file names
against contents. A PATH is a file, a partition directory, or a data directory. It is safe while a
broker is running.

Each finding names the file, the byte, what was expected and what was found; of an index, only the
first. A last line for each partition gives the result. The exit status is 0 if everything is valid,
3 if only indexes are wrong or missing, and 4 if a log is corrupt or lacks records that a checkpoint
or a producer snapshot shows it had. A torn last batch that was never synced is reported, and is not
corruption. Message formats 0 and 1 are checked too, as are KRaft's snapshots (.checkpoint), which
must end in a footer record. A file that cannot be read gives 1.

\--repair rebuilds the wrong indexes of valid logs, keeping their owner and mode. It never changes a .log,
and rejects a directory that a broker has locked. For a corrupt log, see mq dump-log --salvage-to.

\--compare compares replicas at the offsets that both have, and names the first at which they differ,
with exit status 4. A replica that is shorter, starts later or is compacted further is reported,
with exit status 0. Given data directories, it compares the partitions of the same name.

# FLAGS

*--repair*
	Rebuild the indexes that are wrong or missing.

*--compare*
	Compare the records of replicas instead.

*--files* PATH,...
	The paths, as Kafka's scripts take them. May be repeated.

*--json*
	Print one JSON object a line.

# EXAMPLES

Check a whole data directory:

```
mq verify-index mq-data
```

Rebuild what is wrong in one partition:

```
mq verify-index --repair mq-data/first-0
```

See whether two replicas agree:

```
mq verify-index --compare mq-data/node-1/first-0 mq-data/node-2/first-0
```

# SEE ALSO

*mq*(1), *mq-config*(5)
