mq-transaction(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-transaction - list, describe and abort transactions

# SYNOPSIS

*mq transaction* COMMAND [FLAG...]

# COMMANDS

## mq transaction list [FLAG...]

Print each transactional id and its state.

*--json*
	Print one JSON object a line.

## mq transaction describe [ID] [FLAG...]

Show one transaction, or all that are open in partitions.

Consumers with read\_committed stop at the first offset of a partition's oldest open transaction.
Without ID, this prints every open one, and marks that oldest as holds\_readers.

*-t, --topic* TOPIC
	Only in this topic. May be repeated.

*-p, --partition* N
	Only this partition. May be repeated.

*--json*
	Print one JSON object a line.

## mq transaction abort ID [FLAG...]

Abort a transactional id's open transaction, and fence its producer.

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

List those that are open:

```
mq transaction list | grep Ongoing
```

See why a consumer is stuck:

```
mq transaction describe --topic orders
```

Unblock consumers without waiting for the timeout:

```
mq transaction abort load
```

# SEE ALSO

*mq*(1), *mq-config*(5)
