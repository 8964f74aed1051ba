mq-schema(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-schema - register, check and list Avro, Protobuf and JSON schemas

# SYNOPSIS

*mq schema* COMMAND [FLAG...]

# DESCRIPTION

Works with the registry of 'mq broker --schema-registry', and with any other that has Confluent's
API. By convention, the schemas of the topic orders have the subjects orders-value and orders-key.

A registry on the host of a bootstrap broker gets the brokers' user and TLS config. For another, a
profile takes schema.registry.username, with schema.registry.password.file or
$MQ\_SCHEMA\_REGISTRY\_PASSWORD, and the ssl.\* configs with the prefix schema.registry. The properties
of --command-config may also have basic.auth.user.info.

# COMMANDS

## mq schema list [SUBJECT] [FLAG...]

Print the subjects, or the versions of one.

*--deleted*
	Include those that are soft-deleted.

## mq schema get [SUBJECT] [FLAG...]

Print a schema.

SUBJECT selects its latest version, and SUBJECT:N the version N.

*--id* ID|GUID
	The schema with this id, instead of SUBJECT.

*--deleted*
	Also find a version that is soft-deleted.

## mq schema register SUBJECT FILE [FLAG...]

Add a schema to a subject.

Prints its version and id, which are the existing ones if the subject has this schema. It fails if
the schema violates the subject's compatibility level.

*--type* avro|protobuf|json
	The type of FILE. The default follows from .avsc, .proto or .json.

*--reference* NAME=SUBJECT[:VERSION]
	The registered schema for an Avro type's full name, a Protobuf import or a $ref in FILE. May be
	repeated.

*--normalize*
	Ignore orders and spellings that have no meaning.

## mq schema check SUBJECT FILE [FLAG...]

Test whether a schema is compatible with a subject.

Lists each incompatibility, and exits 1 if there is one. It applies the subject's compatibility
level, with SUBJECT:N only to the version N. It changes nothing.

*--type* avro|protobuf|json
	The type of FILE. The default follows from .avsc, .proto or .json.

*--reference* NAME=SUBJECT[:VERSION]
	The registered schema for an Avro type's full name, a Protobuf import or a $ref in FILE. May be
	repeated.

## mq schema delete SUBJECT [FLAG...]

Delete a subject, or one version of it.

SUBJECT:N deletes only the version N. The deletion is soft: records that have the schema's id can
still be decoded.

*--permanent*
	Delete the schema itself. Its records cannot be decoded then, unless another subject has it.

*--if-exists*
	Succeed if there is no such subject or version.

## mq schema config [SUBJECT] [FLAG...]

Print or set the compatibility level and the mode.

Without SUBJECT, it applies to the default of all subjects.

*--compatibility* LEVEL
	One of backward, forward and full, each also with the suffix \_transitive, or none.

*--mode* MODE
	One of readwrite, readonly and import.

*--unset*
	Make SUBJECT follow the default again.

# FLAGS OF EVERY COMMAND

*--json*
	Print one JSON object a line.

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

# EXAMPLES

List the subjects:

```
mq schema list
```

List the versions of one:

```
mq schema list orders-value
```

Save the first version:

```
mq schema get orders-value:1 > order.avsc
```

Register the schema of a topic's values:

```
mq schema register orders-value order.avsc
```

Register a file that imports another:

```
mq schema register orders-value order.proto --reference money.proto=money
```

Test a change before deploying it:

```
mq schema check orders-value order.avsc
```

Withdraw the latest version:

```
mq schema delete orders-value:latest
```

Keep all versions compatible in both directions:

```
mq schema config orders-value --compatibility full_transitive
```

# SEE ALSO

*mq*(1), *mq-config*(5)
