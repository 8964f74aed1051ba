mq-fault(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-fault - inject errors, latency and lost responses into a test cluster

# SYNOPSIS

*mq fault* COMMAND [FLAG...]

# DESCRIPTION

Makes the brokers of a test cluster fail the requests of clients. Only brokers that were started
with --fault-injection, or with `-- COMMAND` and no --data-dir, accept faults. With authentication,
these commands need the Alter permission on the cluster.

A fault applies on all brokers, including one that restarts while another is running. It never
applies to the traffic between brokers, to `mq fault` or to `mq node`.

# COMMANDS

## mq fault add [FLAG...]

Add a fault.

Adds a fault for the requests that match every given filter. It lasts until its count is reached or
it is cleared. Faults apply in the order in which they were added, so several can match one request.

With --topic or --partition, --error fails only the matching partitions or topics of a request, and
the others are executed. Without --api, a fault matches every API except the connection handshake
(ApiVersions and SASL).

*--error* NAME
	Reject the request with this Kafka error, without executing it.

*--latency* DURATION
	Delay the request, and so the later requests on its connection.

*--drop-response*
	Execute the request, and close the connection instead of responding.

*--disconnect*
	Close the connection without executing the request.

*--api* NAME
	Only requests of this API, such as Produce, Fetch, Heartbeat or OffsetCommit.

*-t, --topic* TOPIC
	Only requests that name this topic.

*-p, --partition* N
	Only requests that name this partition.

*-g, --group* GROUP
	Only requests that name this group.

*--client-id* ID
	Only requests with this client.id.

*--node* ID
	Only requests to this broker.

*-n, --count* N
	Only the next N matching requests, counted over all brokers.

*--probability* P
	Apply to each matching request with this probability, such as 0.1.

*--json*
	Print one JSON object a line.

## mq fault list [FLAG...]

Print each fault and the number of requests that it has hit.

*--json*
	Print one JSON object a line.

## mq fault clear [ID...] [FLAG...]

Remove all faults, or those with the given ids.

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

Lose one acknowledgement:

```
mq fault add --api Produce --topic orders --count 1 --drop-response
```

Force a rebalance:

```
mq fault add --api Heartbeat --group billing --count 1 --error REBALANCE_IN_PROGRESS
```

Slow down a tenth of the fetches:

```
mq fault add --api Fetch --probability 0.1 --latency 2s
```

Check that every fault has occurred:

```
mq fault list --json | jq -se 'all(.hit_count > 0)'
```

Return to normal operation:

```
mq fault clear
```

# SEE ALSO

*mq*(1), *mq-config*(5)
