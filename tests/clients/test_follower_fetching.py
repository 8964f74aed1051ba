"""librdkafka fetches from the follower in its rack (KIP-392)."""

import json

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from support.mq import Cluster
from support.processes import wait_until


class RackCluster(Cluster):
    def make_command(self, node):
        return [*super().make_command(node), f"--set=broker.rack=rack-{node}"]


def test_a_consumer_reads_from_its_rack_and_returns_to_the_leader(tmp_path):
    configs = {"log.sync": "false",
               "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}
    values, source_nodes = [], []

    def record_source_node(text):
        partition = json.loads(text)["topics"].get("t", {}).get("partitions", {}).get("0")
        source_nodes.extend([partition["broker"]] if partition else [])

    def wait_for_records(count, source_node):
        def has_records():
            values.extend(message.value() for message in consumer.consume(100, 0.05) if not message.error())
            return len(values) >= count and source_nodes[-1:] == [source_node]

        wait_until(has_records, f"{count} records, from node {source_node}", timeout=60)
        assert values == [str(number).encode() for number in range(count)]

    with RackCluster(tmp_path, 3, configs) as cluster:
        cluster.run_mq("topic", "create", "t", "--replica-assignment", "1:2:3")
        cluster.run_mq("produce", "t", input="0\n1\n")
        consumer = Consumer({"bootstrap.servers": cluster.bootstrap, "group.id": "unused", "enable.auto.commit": False,
                             "client.rack": "rack-3", "statistics.interval.ms": 50, "stats_cb": record_source_node})
        try:
            consumer.assign([TopicPartition("t", 0, OFFSET_BEGINNING)])
            wait_for_records(2, 3)
            cluster.run_mq("produce", "t", input="2\n")
            wait_for_records(3, 3)
            cluster.run_mq("topic", "reassign", "t", "--replicas", "1,2")
            cluster.run_mq("produce", "t", input="3\n")
            wait_for_records(4, 1)
        finally:
            consumer.close()
