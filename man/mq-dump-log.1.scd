mq-dump-log(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-dump-log - print or salvage the contents of a partition's files

# SYNOPSIS

*mq dump-log* PATH... [FLAG...]

# DESCRIPTION

Prints the files of a partition, mq's or Apache Kafka's, without a broker and without changing them.
A PATH is a file, a partition directory, or a data directory. A .log gives a line for each batch,
and an .index, .timeindex, .txnindex, .snapshot or leader-epoch-checkpoint a line for each entry.
Message formats 0, 1 and 2 are read.

The records of \_\_consumer\_offsets, \_\_transaction\_state, \_\_share\_group\_state, \_\_remote\_log\_metadata
and \_\_cluster\_metadata are decoded into named fields, as are those of a KRaft snapshot (.checkpoint)
that is named as a PATH. With --json, "data" has every field. As with Kafka's DumpLogSegments, that
includes SCRAM keys and the passwords in configs. A record of an unknown type or version is printed
as bytes, with exit status 1.

A command line of Kafka's tool, which names files with --files and has none of mq's own flags, is
printed in that tool's layout, unless it has --remote-log-metadata-decoder.

With -f it prints the data records instead, as mq consume would. Those of aborted transactions are
left out, and so are those of transactions that have no marker yet, which is reported. It finds the
markers in later segments too. --include-aborted prints them all. Records below the log start offset
are left out unless --include-deleted is given. A compaction that a crash interrupted is read as the
broker would finish it. Batches and --records always show everything, markers included.

\--key, --header, --grep and --filter select data records as in mq consume. They imply -f lines, or
with --json -f json.

\--decode prints Avro, Protobuf and JSON Schema records as JSON, and implies the same. It takes the
schemas from the topic \_schemas in the same data directory, and leaves out a data directory's
internal topics. A record that cannot be decoded is named and printed as it is, with exit status 1.

At corrupt data it names the bytes on standard error, continues with the next valid batch, and exits
4. No record is printed from a batch that fails its CRC. A torn last batch is reported, and is not
corruption.

An offset beyond the end is exit status 2. If --from is an offset below the start, what is left is
printed, with exit status 1.

\--salvage-to writes all the valid batches, at their own offsets and with new indexes. To recover a
partition that has no valid replica, stop the broker and replace its directory with the copy. The
copy keeps aborted records with their markers; if a marker is lost, its transaction's records are
dropped or made non-transactional, according to the .txnindex. Messages of formats 0 and 1 are
converted to format 2. Records that only the write-ahead log holds are not copied, and the exit
status is then at least 1: start the broker once to replay them, and salvage again.

# FLAGS

*--records, --print-data-log, --deep-iteration*
	Print each batch's records after it.

*-f, --format* FORMAT
	Print only the data records: as lines, json, raw, length, or by a template.

*--key-separator* S
	With -f lines, print the key and this before each value.

*--delimiter* S
	With -f lines, end each record with this.

*--null-marker* TEXT
	With -f, print this for a null key or value.

*--include-aborted*
	With -f, also print the records of aborted and open transactions.

*--include-deleted*
	With -f or --offset, also print the records below the log start offset.

*--from* OFFSET|-N|TIME
	Start there, seeking by the index.

*--until* OFFSET|TIME
	Stop before there.

*--offset* N
	Show how that offset is found: segment, index entry, position, batch, record.

*--summary*
	Print one line a partition.

*--salvage-to* DIR
	Write a valid copy of the partition as this new directory, or of several partitions into it.

*--offsets-decoder*
	Read the records as those of \_\_consumer\_offsets, whatever the directory's name.

*--transaction-log-decoder*
	Read the records as those of \_\_transaction\_state.

*--share-group-state-decoder*
	Read the records as those of \_\_share\_group\_state.

*--cluster-metadata-decoder*
	Read the records as those of Kafka's \_\_cluster\_metadata.

*--remote-log-metadata-decoder*
	Read the records as those of \_\_remote\_log\_metadata.

*--files* PATH,...
	The paths, as Kafka's scripts take them. May be repeated.

*--json*
	Print one JSON object a line.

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
	With --decode, take the schemas from this registry.

*--schemas-from* DIR
	With --decode, the data directory that has the topic \_schemas, if not that of PATH.

These flags of Kafka's tool work too: --skip-record-metadata, --max-bytes, --index-sanity-check,
\--verify-index-only, --key-decoder-class, --value-decoder-class.

*--max-message-size*
	Not supported: mq reads batches of any size; remove it.

# EXAMPLES

See the batches and records of a segment:

```
mq dump-log --records mq-data/first-0/00000000000000000000.log
```

Follow a read through the index:

```
mq dump-log mq-data/first-0 --offset 170417
```

Find the records of a key without a broker:

```
mq dump-log mq-data/first-0 --key id7 --json
```

Recover the valid records of a corrupt partition:

```
mq dump-log broken/first-0 -f json | mq produce first -f json
```

# SEE ALSO

*mq*(1), *mq-config*(5)
