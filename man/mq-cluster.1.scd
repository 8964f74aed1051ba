mq-cluster(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-cluster - show the brokers and unhealthy partitions, or drain or remove a broker

# SYNOPSIS

*mq cluster* [COMMAND] [FLAG...]

# DESCRIPTION

By itself it prints a line for the cluster, one for each broker, one for each partition that is
under-replicated, offline or unwritable, and one for each alert. The first field, kind, tells them
apart. Apache Kafka names any one of its brokers as the controller, and has no alerts.

# COMMANDS

## mq cluster drain BROKER [FLAG...]

Cordon a broker and reassign all of its replicas.

It prints the reassignments, and returns when they complete. The broker may be down, unless that
leaves one of its partitions without a leader. If it is interrupted, the reassignments continue, and
it can be run again.

*--undo*
	Uncordon the broker, so that it can be assigned replicas again.

*--no-wait*
	Return once the reassignment has started.

## mq cluster remove BROKER [FLAG...]

Drain a broker, and unregister it permanently.

If it is running, it stops once the metadata quorum no longer needs its vote. Its id cannot be used
again.

# FLAGS OF EVERY COMMAND

*--throttle* SIZE
	Throttle replication to new replicas to SIZE per second per leader, until the wait ends. 0 removes
	a throttle.

*--dry-run*
	Show what would change, and change nothing.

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

# FLAGS

*--check*
	Exit with 1 if a partition is under-replicated or offline, a replica is offline or unwritable, a
	broker is down, there is no controller, or there is an alert.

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

Wait until every replica has caught up:

```
until mq cluster --check; do sleep 1; done
```

Empty broker 3:

```
mq cluster drain 3 --throttle 50MiB
```

Retire broker 1:

```
mq cluster remove 1
```

# SEE ALSO

*mq*(1), *mq-config*(5)
