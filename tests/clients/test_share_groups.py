"""Tests the share consumers of three libraries and Kafka's share group tools on mq, and mq's commands on Kafka."""

import collections

import pytest

from support.kafka import Kafka, make_java_command, run_java
from support.libraries import COMMANDS
from support.mq import Cluster, parse_json_lines
from support.processes import ROOT, wait_until
from support.programs import BackgroundProducer, find_coordinator, manage_programs

pytestmark = [pytest.mark.peers, pytest.mark.clients]

WORKER_COMMANDS = {"java": lambda: make_java_command(ROOT / "tests/clients/java/ShareWorker.java"),
                   "franz-go": COMMANDS["franz-go"], "librdkafka": COMMANDS["librdkafka"]}
SHARE_CONFIGS = {"log.sync": "false", "group.share.auto.offset.reset": "earliest",
                 "group.share.record.lock.duration.ms": 5000, "group.share.delivery.count.limit": 25,
                 "group.share.session.timeout.ms": 5000, "share.coordinator.state.topic.num.partitions": 1}


def describe_group(brokers, group):
    return parse_json_lines(brokers.run_mq("group", "describe", group, "--json").stdout)


def list_deliveries(workers):
    """Returns a tuple of the value and the delivery count for each delivery."""
    return [tuple(line.split()) for worker in workers for line in worker.lines[:]]


@pytest.mark.parametrize("library", WORKER_COMMANDS)
def test_every_record_is_handled_while_members_and_brokers_are_killed(tmp_path, library):
    with Cluster(tmp_path, 3, SHARE_CONFIGS) as cluster, manage_programs() as start_program:
        cluster.create_topic("jobs", 2, 3)
        workers, values = [], set()

        def start_worker():
            workers.append(start_program(*WORKER_COMMANDS[library](), cluster.bootstrap, "share", "workers", "jobs"))

        def wait_for_progress():
            line_counts = {worker: len(worker.lines) for worker in workers if worker.is_running}
            wait_until(lambda: all(len(worker.lines) > count for worker, count in line_counts.items()),
                       "a record for each member", timeout=120)

        def produce_during(prefix, disturb_cluster):
            """Returns the deliveries that were made until the group has finished all records."""
            previous_deliveries = collections.Counter(list_deliveries(workers))
            with BackgroundProducer(cluster, "jobs", prefix) as producer:
                wait_for_progress()
                disturb_cluster()
                wait_for_progress()
            values.update(producer.written_values)
            wait_until(lambda: {row["lag"] for row in describe_group(cluster, "workers")} == {0}, "a lag of 0",
                       timeout=120, poll_interval=0.2)
            wait_until(lambda: values <= {value for value, _ in list_deliveries(workers)}, "the output of all records")
            deliveries = collections.Counter(list_deliveries(workers)) - previous_deliveries
            assert [value for value, _ in deliveries if not value.startswith(prefix)] == [], "finished records returned"
            return deliveries

        def replace_worker():
            next(worker for worker in workers if worker.is_running).kill()
            start_worker()

        def restart_broker(node):
            cluster.kill_nodes(node)
            wait_for_progress()
            cluster.start_nodes(node)

        for _ in range(3):
            start_worker()
        # Each lock has its own delivery count, so a repeated pair would be a record that two members have locked.
        assert max(produce_during("a", replace_worker).values()) == 1
        # A lock ends with its leader, so the next leader may repeat a delivery count.
        leader = cluster.describe_topic("jobs")[0]["leader"]
        produce_during("b", lambda: restart_broker(leader))
        coordinator = find_coordinator(cluster, "__share_group_state", "workers")
        produce_during("c", lambda: (replace_worker(), restart_broker(coordinator)))


def test_kafkas_share_group_tools_work(tmp_path):
    with Cluster(tmp_path, 3, SHARE_CONFIGS) as cluster:
        def run_tool(name, *arguments):
            return run_java(f"org.apache.kafka.tools.consumer.{name}", "--bootstrap-server", cluster.bootstrap,
                            *arguments).stdout

        def run_groups_tool(*arguments):
            return run_tool("group.ShareGroupCommand", *arguments)

        cluster.run_mq("produce", "jobs", input="a\nb\nc\n")
        output = run_tool("ConsoleShareConsumer", "--topic", "jobs", "--group", "workers", "--max-messages", 3)
        assert output.split() == ["a", "b", "c"]
        assert run_groups_tool("--list", "--state").split() == ["GROUP", "STATE", "workers", "Empty"]
        assert run_groups_tool("--describe", "--group", "workers").split()[-5:] == ["workers", "jobs", "0", "3", "0"]
        run_groups_tool("--reset-offsets", "--group", "workers", "--topic", "jobs", "--to-earliest", "--execute")
        assert [(row["committed"], row["lag"]) for row in describe_group(cluster, "workers")] == [(0, 3)]
        run_groups_tool("--delete-offsets", "--group", "workers", "--topic", "jobs")
        assert describe_group(cluster, "workers") == []
        run_groups_tool("--delete", "--group", "workers")
        assert cluster.run_mq("group", "list").stdout == ""


def test_mq_consumes_and_manages_a_share_group_on_kafka(tmp_path):
    configs = {"group.share.min.heartbeat.interval.ms": 100, "group.share.heartbeat.interval.ms": 100,
               "share.coordinator.state.topic.min.isr": 1, "share.coordinator.state.topic.replication.factor": 1,
               "share.coordinator.state.topic.num.partitions": 1}
    with Kafka(tmp_path, 1, configs) as kafka:
        def consume_records(count):
            return kafka.run_mq("consume", "jobs", "--share-group", "workers", "-n", count, "--deadline", "90s").stdout

        kafka.run_mq("config", "set", "--group", "workers", "share.auto.offset.reset=earliest")
        kafka.run_mq("produce", "jobs", input="a\nb\nc\nd\n")
        assert (consume_records(1), consume_records(2)) == ("a\n", "b\nc\n")
        assert [row["lag"] for row in describe_group(kafka, "workers")] == [1]
        kafka.run_mq("group", "reset", "workers", "--to", "1")
        assert consume_records(1) == "b\n"
        kafka.run_mq("group", "delete", "workers")
        assert "there is no group" in kafka.run_mq("group", "describe", "workers", check=False).stderr
