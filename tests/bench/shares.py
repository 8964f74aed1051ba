"""Benchmark rows for share groups, with franz-go's share consumers and the default configs of both brokers."""

import functools

from bench.defaults import measure_load, select_metric, warm_up_kafka
from bench.harness import create_topic
from bench.row import Table

SHARE_TABLE = Table()
PARTITION_COUNT = 4
CONSUMER_COUNT = 8
RECORD_COUNT = 2_000_000


def consume_backlog(brokers):
    """The load generator writes the records and joins the group, named after the topic, before it measures."""
    with create_topic(brokers, PARTITION_COUNT) as topic:
        brokers.run_mq("config", "set", "--group", topic, "share.auto.offset.reset=earliest")
        return measure_load(brokers, topic, PARTITION_COUNT, mode="share", records=RECORD_COUNT,
                            consumers=CONSUMER_COUNT)


@functools.cache
def run_share_trials(harness):
    warm_up_kafka(lambda: consume_backlog(harness.get_cluster("kafka", 1))["records_per_second"])
    return harness.compare_with_kafka(consume_backlog, warmup_count=0)


@SHARE_TABLE.add_row("share-consume", "records/s", target=2)
def measure_share_throughput(harness):
    return select_metric(run_share_trials(harness), "records_per_second", max)


@SHARE_TABLE.add_row("share-consume-cpu", "CPU s per million records", target=3, lower_is_better=True)
def measure_share_cpu(harness):
    return select_metric(run_share_trials(harness), "cpu_seconds", min, scale=1e6 / RECORD_COUNT)
