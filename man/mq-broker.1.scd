mq-broker(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-broker - run a broker or a local cluster

# SYNOPSIS

*mq broker* [FLAG...] [-- COMMAND...]

# DESCRIPTION

Runs a broker, or a local cluster of them, until SIGINT or SIGTERM. Once every partition that can
have a leader has one, it prints the addresses for clients as one line. Producing to a missing topic
creates it.

With `-- COMMAND`, the brokers live as long as the command does, on free ports, and unless
\--data-dir is given in a temporary directory and without syncing. The command finds them in
$MQ\_BROKERS and $KAFKA\_BOOTSTRAP\_SERVERS, and its exit status is passed on. It can crash or isolate
nodes with `mq node`, which finds them through $MQ\_CLUSTER\_DIR, and make requests fail with `mq
fault`. With --schema-registry it also gets $SCHEMA\_REGISTRY\_URL and $MQ\_SCHEMA\_REGISTRY\_URL.

\--fault-seed injects faults that a correct client survives, for as long as the command runs:
retriable errors, lost responses, and one node at a time that is killed, stopped, paused or
isolated. Each is logged on standard error, and the same seed gives the same schedule.

Flags override environment variables, which override the config file. A variable is the name of a
flag or a config in capitals: MQ\_DATA\_DIR, MQ\_LOG\_RETENTION\_HOURS. The file and the configs are
described in mq-config(5).

The config file can be Kafka's server.properties. Its names that mean nothing to mq are listed once
as ignored, and one about security, retention or durability that mq cannot honour is an error.
Kafka's own data is never changed.

The data directory keeps the retention and cleanup configs of the previous start, and a local
cluster keeps all its configs, until they are set again or discarded with --unset. A directory that
was served with authentication is served without it only with --insecure.

# FLAGS

*--data-dir* DIR
	The data directory. The default is ./mq-data.

*--listen* HOST:PORT
	The listener address; port 0 picks a free one. The default is this node's entry in --peers, or
	127.0.0.1:9092.

*--advertise* HOST:PORT
	The address that is advertised to clients.

*--insecure*
	Allow unauthenticated access beyond loopback, or to data that had authentication.

*--cluster* N
	Run N brokers, each a process of its own, on consecutive ports and in DIR/node-K.

*--node-id* ID
	This node's id in --peers. In a local cluster, start or stop only that node.

*--peers* ID=HOST:PORT,...
	Form or join a cluster of these nodes, this one included.

*--config* FILE
	Read options and configs from a YAML file or server.properties.

*--set* NAME=VALUE
	Set a config, such as log.retention.hours=24. May be repeated.

*--unset* NAME
	Discard the value of a config that was kept from a previous start. May be repeated.

*--topic* NAME[:PARTITIONS]
	Create the topic, if it is missing, before being ready. May be repeated.

*--manifest* FILE
	Apply a `mq topic apply` file, with its records, or Strimzi's KafkaTopic resources, before being
	ready. May be repeated.

*--schema-registry*
	Serve a schema registry on schema.registry.listen: by default 127.0.0.1:8081, or a free port if the
	broker's own is.

*--fault-injection*
	Accept `mq fault`. This is implied by a command without --data-dir.

*--fault-seed* N
	Run the fault schedule N during the command. It needs --cluster 3 or more.

*--detach*
	Return once ready, or with --peers once listening, and log to DIR/mq.log.

*--stop*
	Stop the brokers that hold the data directory, and wait for them.

*--recover-quorum*
	Form a new metadata quorum from this node alone, after a majority of voters is lost permanently,
	and exit.

# EXAMPLES

One broker on 127.0.0.1:9092:

```
mq broker
```

Three brokers on ports 9092 to 9094, in the background:

```
mq broker --cluster 3 --detach
```

A temporary broker for a test run:

```
mq broker --topic orders:6 -- pytest -x
```

A test run with fixtures, under faults:

```
mq broker --cluster 3 --manifest topics.yaml --fault-seed 7 -- pytest -x
```

With Kafka's config file, in a new directory:

```
mq broker --config server.properties --data-dir mq-data
```

One of three hosts:

```
mq broker --config broker.yaml --node-id 2 --peers 1=a:9092,2=b:9092,3=c:9092
```

# SEE ALSO

*mq*(1), *mq-config*(5)
