"""Tests a rolling restart of librdkafka consumers from the classic group protocol to KIP-848, and back."""

import contextlib
import itertools
from collections import Counter

import pytest
from confluent_kafka import Consumer, KafkaError, Producer

from support.mq import Cluster, parse_json_lines
from support.processes import wait_until

PARTITION_COUNT = 6
MEMBER_COUNT = 3


class Application:
    """The consumers of group "g", which one thread polls, so that their rebalance callbacks have a total order."""

    def __init__(self, broker):
        self.broker = broker
        self.consumers = []
        self.owners = {}
        self.violations = []
        self.consumed_values = set()
        self.produced_count = 0
        self.producer = Producer({"bootstrap.servers": broker.bootstrap, "enable.idempotence": True})

    def start_consumer(self, configs):
        def add_partitions(consumer, partitions):
            for partition in partitions:
                if self.owners.setdefault(partition.partition, consumer) is not consumer:
                    self.violations.append(f"partition {partition.partition} has two owners")

        def remove_partitions(_, partitions):
            for partition in partitions:
                self.owners.pop(partition.partition, None)

        def report_loss(consumer, partitions):
            self.violations.append(f"a member lost {partitions}")
            remove_partitions(consumer, partitions)

        consumer = Consumer({"bootstrap.servers": self.broker.bootstrap, "group.id": "g", "fetch.wait.max.ms": 20,
                             "auto.offset.reset": "earliest", **configs})
        consumer.subscribe(["t"], on_assign=add_partitions, on_revoke=remove_partitions, on_lost=report_loss)
        self.consumers.append(consumer)

    def stop_oldest_consumer(self):
        self.consumers.pop(0).close()

    def stop_consumers(self):
        while self.consumers:
            self.stop_oldest_consumer()

    def poll_consumers(self):
        for consumer in self.consumers:
            while (message := consumer.poll(0)) is not None:
                if message.error():
                    # An upgrade fails the pending JoinGroup requests, and librdkafka reports that.
                    assert message.error().code() == KafkaError.REBALANCE_IN_PROGRESS, message.error()
                else:
                    self.consumed_values.add(int(message.value()))

    def produce_records(self):
        for partition in range(PARTITION_COUNT):
            self.producer.produce("t", str(self.produced_count), partition=partition)
            self.produced_count += 1

    def wait_for_balance(self):
        """Produces and consumes until each consumer has its share of the partitions, then consumes the rest."""
        def is_balanced():
            self.produce_records()
            self.poll_consumers()
            return sorted(Counter(self.owners.values()).values()) == expected_counts

        def has_consumed_all_records():
            self.poll_consumers()
            return len(self.consumed_values) == self.produced_count

        expected_counts = [PARTITION_COUNT // MEMBER_COUNT] * MEMBER_COUNT
        wait_until(is_balanced, "a balanced assignment", timeout=60, poll_interval=0.01)
        self.produce_records()
        wait_until(has_consumed_all_records, "all records", timeout=60, poll_interval=0.01)


@pytest.mark.parametrize("assignor", ["range", "cooperative-sticky"])
def test_a_rolling_restart_upgrades_a_group_and_another_rolls_it_back(tmp_path, assignor):
    classic_configs = {"partition.assignment.strategy": assignor, "heartbeat.interval.ms": 100}
    with Cluster(tmp_path, 1, {"group.consumer.heartbeat.interval.ms": 100}) as broker, \
            contextlib.ExitStack() as exit_stack:
        broker.create_topic("t", PARTITION_COUNT)
        application = Application(broker)
        exit_stack.callback(application.stop_consumers)
        for _ in range(MEMBER_COUNT):
            application.start_consumer(classic_configs)
        application.wait_for_balance()

        group_types = []
        for configs, _ in itertools.product([{"group.protocol": "consumer"}, classic_configs], range(MEMBER_COUNT)):
            application.stop_oldest_consumer()
            application.start_consumer(configs)
            application.wait_for_balance()
            [group] = parse_json_lines(broker.run_mq("group", "list", "--json").stdout)
            group_types.append(group["type"].lower())

        assert group_types == ["consumer"] * (2 * MEMBER_COUNT - 1) + ["classic"]
        assert application.violations == []
        assert application.consumed_values == set(range(application.produced_count))
