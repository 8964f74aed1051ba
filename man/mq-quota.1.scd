mq-quota(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-quota - list, set and unset client quotas

# SYNOPSIS

*mq quota* COMMAND [FLAG...]

# DESCRIPTION

A quota limits a user, a client id, or the two together, on each broker separately. A client that
exceeds it is slowed down, and loses nothing. The most specific quota applies, and a default applies
to each user or client id by itself. Without authentication, every client is the user ANONYMOUS.

```
  producer_byte_rate        bytes a second in Produce requests, such as 10MiB
  consumer_byte_rate        bytes a second of fetched records
  request_percentage        the share of one network thread's time
  controller_mutation_rate  partitions created or deleted a second
```

# COMMANDS

## mq quota list [FLAG...]

Print the quotas, or those of a user or a client id.

## mq quota set NAME=VALUE... [FLAG...]

Set quotas, and print their old and new values.

*--dry-run*
	Show what would change, and change nothing.

## mq quota unset NAME... [FLAG...]

Remove quotas.

*--dry-run*
	Show what would change, and change nothing.

# FLAGS OF EVERY COMMAND

*--user* NAME
	The quotas of this user.

*--default-user*
	The quotas of each user that has none of its own.

*--client-id* ID
	The quotas of this client.id.

*--default-client-id*
	The quotas of each client.id that has none of its own.

*--json*
	Print one JSON object a line.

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

List all of them:

```
mq quota list
```

Limit a user's writes:

```
mq quota set --user loader producer_byte_rate=10MiB
```

Limit the reads of each client id:

```
mq quota set --default-client-id consumer_byte_rate=50MiB
```

Remove a user's limit:

```
mq quota unset --user loader producer_byte_rate
```

# SEE ALSO

*mq*(1), *mq-config*(5)
