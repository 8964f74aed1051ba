mq-top(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-top - show a live view of brokers, topics and consumer lag

# SYNOPSIS

*mq top* [FLAG...]

# DESCRIPTION

On a terminal it fills the screen. The keys l, r, s and n sort by lag, rate, size and name, and q
quits. A narrow terminal omits some columns. In a pipe it prints one JSON object for each sample,
starting after one interval.

A topic's rates are the growth of its high watermarks and of its leaders' logs since the previous
sample, and its size excludes followers. A group's rate, the trend of its lag and its time to catch
up are computed over the last 30 s. Each sparkline is scaled from 0 to its own maximum. Sizes need
the Describe operation on the cluster.

After the first sample, a failure is reported as a problem above the tables, and the view continues.

# FLAGS

*--sort* lag|rate|size|name
	The order of topics and groups. The default is lag.

*--interval* DURATION
	The time between samples. The default is 2s.

*-n, --count* N
	Exit after N samples.

*-a, --all*
	Include internal topics.

*--json*
	Print JSON on a terminal too.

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

Show the busiest topics first:

```
mq top --sort rate
```

List the groups that are falling behind:

```
mq top -n 1 --interval 30s | jq '.groups[] | select(.lag_per_second > 0)'
```

# SEE ALSO

*mq*(1), *mq-config*(5)
