mq-node(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-node - kill, pause or isolate a node of a local cluster

# SYNOPSIS

*mq node* COMMAND [FLAG...]

# DESCRIPTION

Acts on one node of a local cluster, or on the broker of `mq broker -- COMMAND`, and prints the
node's id. None of these commands needs root. NODE is one of:

```
  2                         a node id
  controller                the active controller
  leader:TOPIC[:PARTITION]  the leader of the partition, by default partition 0
  coordinator:GROUP         the coordinator of the group
```

After kill, stop, pause and isolate, the command returns once the other nodes have fenced the node
and elected new leaders. After start, resume and reconnect, it returns once the node is in the ISR
of all its partitions. While a majority of the nodes is unavailable, it waits only for the node's
process. It fails if the node is already in the requested state.

# COMMANDS

## mq node kill NODE [FLAG...]

Crash a node with SIGKILL.

## mq node stop NODE [FLAG...]

Stop a node with a controlled shutdown.

## mq node start NODE [FLAG...]

Start a killed or stopped node, with its data and ports.

## mq node pause NODE [FLAG...]

Freeze a node with SIGSTOP, leaving its connections open.

## mq node resume NODE [FLAG...]

Continue a paused node.

## mq node isolate NODE [FLAG...]

Disconnect a node from the other nodes, but not from clients.

## mq node reconnect NODE [FLAG...]

End the isolation of a node.

# FLAGS OF EVERY COMMAND

*--data-dir* DIR
	The cluster's directory. The default is $MQ\_CLUSTER\_DIR, else $MQ\_DATA\_DIR, else ./mq-data.

*--no-wait*
	Return once the process is in the new state, without waiting for the cluster.

*--profile* NAME
	The profile with the credentials for a cluster that requires them.

*--command-config* FILE
	Read client properties, as a Java client or kcat has them. Flags override them.

*--command-property* NAME=VALUE
	A client property, which overrides that of --command-config. May be repeated.

# EXAMPLES

Fail over a partition:

```
node=$(mq node kill leader:orders:0)
```

Move a group's coordinator:

```
mq node stop coordinator:billing
```

Restart the controller:

```
mq node start $(mq node kill controller)
```

Make a leader unresponsive:

```
mq node pause leader:orders
```

Resume node 2:

```
mq node resume 2
```

Leave clients on a stale leader:

```
mq node isolate leader:orders
```

Reconnect node 2:

```
mq node reconnect 2
```

# SEE ALSO

*mq*(1), *mq-config*(5)
