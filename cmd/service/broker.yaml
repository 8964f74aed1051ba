# One broker, for this host only. /usr/share/doc/mq/docs/operations.md sets up a cluster; see `man 5 mq-config`.
data-dir: /var/lib/mq
listen: 127.0.0.1:9092
