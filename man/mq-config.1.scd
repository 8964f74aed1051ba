mq-config(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-config - list, set and unset the configs of brokers, topics and groups

# SYNOPSIS

*mq config* COMMAND [FLAG...]

# DESCRIPTION

A value's source is, in order of precedence: topic or group, dynamic-broker (--broker ID),
dynamic-default-broker (--broker default), static-broker (the broker's file, flags or environment),
or default. Only dynamic configs can be set here. They take effect without a restart, and are stored
in the cluster's metadata.

This is the command. For the config files and each config, see `man 5 mq-config`.

# COMMANDS

## mq config list [NAME...] [FLAG...]

Print configs with their values and sources.

With --broker default it prints only the configs that are set there. Passwords are hidden.

*--changed*
	Omit the configs whose source is default.

## mq config set NAME=VALUE... [FLAG...]

Set dynamic configs, and print their old and new values.

Durations and sizes may have units, and a retention below 1h or 1MiB requires one. If any name or
value is rejected, nothing changes.

*--dry-run*
	Show what would change, and change nothing.

## mq config unset NAME... [FLAG...]

Delete dynamic configs, so that the next source applies.

*--dry-run*
	Show what would change, and change nothing.

# FLAGS OF EVERY COMMAND

*--broker* ID|default
	The configs of one broker, or the dynamic default of all brokers.

*-t, --topic* TOPIC
	The configs of this topic.

*-g, --group* GROUP
	The configs of this group, which need not exist yet.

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

Show how a broker differs from the defaults:

```
mq config list --broker 1 --changed
```

Change the default retention of all topics:

```
mq config set --broker default log.retention.ms=3d
```

Return a topic to the brokers' retention:

```
mq config unset --topic orders retention.ms
```

# SEE ALSO

*mq*(1), *mq-config*(5)
