"""Compares mq's admin commands with Kafka's scripts."""

import struct
import time

from bench.growth_cpu import OFFSET_COMMIT, make_names
from bench.harness import NO_SYNC_CONFIGS, run_java_tool
from bench.row import Table
from support.mq import parse_json_lines
from support.processes import wait_until
from support.wire import RequestClient, encode_single_topic, encode_string

ADMIN_TABLE = Table()
PARTITIONS_PER_TOPIC = 100
RECORDS_PER_PARTITION = 2


def commit_first_offsets(brokers, groups, topics):
    """Divides the partitions of `topics` among `groups`, and commits offset 1 in each."""
    partition_count = len(topics) * PARTITIONS_PER_TOPIC // len(groups)
    bodies = []
    for index, group in enumerate(groups):
        topic_index, first_partition = divmod(index * partition_count, PARTITIONS_PER_TOPIC)
        offsets = [struct.pack(">iq", partition, 1) + encode_string("")
                   for partition in range(first_partition, first_partition + partition_count)]
        # Version 2 has a generation, a member id and a retention time.
        bodies.append(encode_string(group) + struct.pack(">i", -1) + encode_string("") + struct.pack(">q", -1)
                      + encode_single_topic(topics[topic_index], offsets))
    brokers.run_mq("group", "reset", groups[0], "--topic", f"{topics[0]}:0", "--to", 1)  # Creates the offsets topic.
    with RequestClient(brokers.bootstrap, timeout=300) as client:
        for body in bodies:
            wait_until(lambda body=body: client.exchange_request(OFFSET_COMMIT, 2, body).endswith(b"\0\0"),
                       "the coordinator to accept the commit")


@ADMIN_TABLE.add_row("group-summary", "s", 10, lower_is_better=True, broker_kind="mq")
@ADMIN_TABLE.add_row("group-summary-on-kafka", "s", 10, lower_is_better=True, broker_kind="kafka")
def measure_group_summary(harness, broker_kind, group_count=2000, topic_count=100):
    """Both tools compute the lag of all groups on the same broker."""
    topics = make_names("lagging", topic_count)
    record_count = PARTITIONS_PER_TOPIC * RECORDS_PER_PARTITION
    expected_lag = topic_count * (record_count - PARTITIONS_PER_TOPIC)

    def measure_tool(compute_lag):
        start_time = time.monotonic()
        lag = compute_lag()
        seconds = time.monotonic() - start_time
        assert lag == expected_lag, f"the total lag is {lag}, expected {expected_lag}"
        return seconds

    def compute_lag_with_mq():
        output = brokers.run_mq("group", "describe", "--summary", "--json").stdout
        return sum(row["lag"] for row in parse_json_lines(output))

    def compute_lag_with_kafka():
        output = run_java_tool("consumer.group.ConsumerGroupCommand", brokers, "--describe", "--all-groups")
        return sum(int(line.split()[5]) for line in output.splitlines() if line.startswith("group-"))

    configs = NO_SYNC_CONFIGS if broker_kind == "mq" else None
    with harness.create_exclusive_cluster(broker_kind, 1, configs) as brokers:
        brokers.start_nodes()
        for topic in topics:
            brokers.create_topic(topic, PARTITIONS_PER_TOPIC)
            brokers.run_mq("produce", topic, "--partitioner", "round-robin", input="x\n" * record_count)
        commit_first_offsets(brokers, make_names("group", group_count), topics)
        return harness.run_alternating_trials(lambda: measure_tool(compute_lag_with_mq),
                                              lambda: measure_tool(compute_lag_with_kafka))
