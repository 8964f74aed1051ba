mq-produce(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-produce - write records to a topic

# SYNOPSIS

*mq produce* TOPIC [FILE...] [FLAG...]

# DESCRIPTION

Reads the files, or standard input, and sends each record as soon as the input pauses. Exit status 0
means that every record was acknowledged, or with --acks 0 sent. At bad input it stops, delivers
what came before, says where to resume, and exits 2. That includes a record that the broker rejects
for its size, its timestamp or a missing key. The broker creates a missing topic if its configs
allow.

An explicit partition overrides the key. Keys are partitioned as by Kafka's Java client. With
neither, records are distributed round-robin. Flags override the fields of JSON input.

The formats are:

```
  lines   a line ending in LF or CRLF; a byte-order mark is dropped, an empty line is an empty record,
          but a blank one is skipped with --key-separator or --key-field
  json    an object for each record, on one line or indented, as 'mq consume -f json', 'kcat -J' and
          'rpk topic consume' print; only "value" is required
  csv     a header row, then rows; each becomes a JSON object of strings
  raw     a whole file
  length  a 4-byte big-endian length, then the value; -1 is null
```

CSV is UTF-8, or UTF-16 with a byte-order mark. Its delimiter is a comma, semicolon, tab or '|', or
what a first line such as 'sep=;' declares. Blank rows and a title above the header are skipped.
Cells keep their text, except that a line end in a quoted cell becomes LF, and that a header like 'id,
name' makes spaces around cells insignificant. A row with too many or too few cells is bad input.

With a schema, each key or value is JSON, as 'mq consume --decode' prints it, or a CSV row whose
cells get the types of their fields. A key or a line that is a string needs no quotes, and blank
lines are skipped. A record that does not fit the schema is bad input.

The configs for -X, with their defaults, are:

```
  client.id=mq                             the client id sent to brokers
  request.timeout.ms=30s                   timeout of one request
  acks=all                                 as --acks
  enable.idempotence=true                  no duplicates from retries; needs acks=all
  compression.type=none                    as --compression
  partitioner=round-robin                  as --partitioner
  batch.size=512KiB                        maximum batch size, before compression
  linger.ms=5ms                            maximum batching delay under continuous input
  buffer.memory=16MiB                      maximum unacknowledged bytes
  max.request.size=64MiB                   maximum record size
  max.in.flight.requests.per.connection=5  limited to 5 with idempotence
  delivery.timeout.ms=30s                  timeout for retries of a record
  metadata.max.age.ms=5s                   metadata refresh interval
  transaction.timeout.ms=1m                timeout of an open transaction
```

# FLAGS

*-f, --format* lines|json|csv|raw|length
	The input format. The default is lines.

*-D, --delimiter* S
	Split the input at exactly these bytes, instead of at line ends. With -f csv, the delimiter of
	cells.

*-k, --key* KEY
	The key of every record.

*-K, --key-separator* S
	Split each line into key and value at the first S.

*--key-field* PATH
	The key is this column of a CSV row, or this field of a JSON value, such as id or customer.id.

*--null-marker* TEXT
	A key, value or CSV cell that equals TEXT is null.

*-Z*
	An empty key or value is null, as in kcat.

*-c, --count* N
	Stop after N records.

*-H, --header* NAME=VALUE
	A header for every record. It replaces those of that name in the input. May be repeated.

*-p, --partition* N|auto
	The partition of every record. With auto, those in the input are ignored.

*--timestamp* TIME|now
	The time of every record. With now, those in the input are ignored.

*--acks* 0|1|all
	The acknowledgements that a write requires: none, the leader, or all in-sync replicas. The default
	is all; the others turn idempotence off.

*-z, --compression* none|gzip|snappy|lz4|zstd
	How batches are compressed.

*--partitioner* round-robin|sticky|crc32
	With sticky, records without a key fill one batch after another. With crc32, keys are partitioned
	as by librdkafka and kcat.

*--transactional-id* ID
	Write all of the input or none of it. It aborts what an earlier run with this id left open, and
	returns once the records can be read.

*--report*
	Print the partition and offset of each record, in the order of the input.

*--json*
	The same report, as one JSON object a line.

*-X, --set* NAME=VALUE
	A producer config. May be repeated.

*--property* NAME=VALUE
	A reader property of Kafka's console producer, such as parse.key, parse.headers or null.marker. May
	be repeated.

*-t, --topic* TOPIC
	Another way to give TOPIC.

*--value-schema* SUBJECT[:VERSION]
	Encode each JSON value or CSV row with this registered schema.

*--key-schema* SUBJECT[:VERSION]
	Encode each key with this registered schema.

*--schema-file* FILE
	Encode values with this .avsc, .proto or .json file, without a registry or a schema id. Further
	files are those that it refers to. May be repeated.

*--message* NAME
	The Protobuf message of the values. The default is the first.

*--key-message* NAME
	The Protobuf message of the keys. The default is the first.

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

These flags of Kafka's tool work too: --producer.config, --producer-property, --reader-property,
\--reader-config, --line-reader, --compression-codec, --sync, --request-required-acks, --batch-size,
\--max-partition-memory-bytes, --max-memory-bytes, --metadata-expiry-ms, --request-timeout-ms,
\--timeout.

*--message-send-max-retries, --retry-backoff-ms*
	Not supported: mq retries with a growing backoff until -X delivery.timeout.ms.

*--max-block-ms*
	Not supported: -X request.timeout.ms limits the wait for metadata, and -X delivery.timeout.ms the
	rest.

*--socket-buffer-size*
	Not supported: the kernel sizes the socket buffers; see -X buffer.memory.

*--old-producer, --new-producer, --key-serializer, --value-serializer, --queue-size, --queue-enqueuetimeout-ms*
	Not supported: it belongs to the Scala producer, which Kafka 2.0 removed; see -f and -X.

# EXAMPLES

Send a file, a record a line:

```
mq produce logs app.log
```

Send keys and values:

```
echo 'id7:hello' | mq produce orders --key-separator :
```

Load a spreadsheet, keyed by a column:

```
mq produce orders -f csv --key-field id orders.csv
```

Encode it with a registered schema:

```
mq produce orders -f csv --value-schema orders-value orders.csv
```

Delete a key from a compacted topic:

```
echo 'id7:NULL' | mq produce orders -K : --null-marker NULL
```

Load a dump completely or not at all:

```
mq produce orders -f json --transactional-id load dump.jsonl
```

# SEE ALSO

*mq*(1), *mq-config*(5)
