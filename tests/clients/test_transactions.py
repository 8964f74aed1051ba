"""Tests exactly-once semantics with third-party clients."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from support.kafka import make_java_command, run_java
from support.libraries import get_rdkafka_python
from support.mq import MQ, Cluster
from support.processes import wait_until
from support.programs import BackgroundProducer, find_coordinator, manage_programs

TEST_DIRECTORY = Path(__file__).parent
requires_peers = pytest.mark.peers


def read_values(brokers, topic, *arguments):
    return brokers.run_mq("consume", topic, "-e", *arguments).stdout.split()


def make_copier_command(kind, bootstrap):
    if kind == "java":
        return make_java_command(TEST_DIRECTORY / "java/Copier.java", bootstrap, "in", "out")
    if kind == "rdkafka":
        return [get_rdkafka_python(), TEST_DIRECTORY / "rdkafka.py", "run_copier", bootstrap, "in", "out"]
    return [MQ, "consume", "in", "-g", "copier", "--to", "out", "--transactional-id", "copier", "-b", bootstrap]


@pytest.mark.parametrize("kind", [pytest.param("java", marks=requires_peers),
                                  pytest.param("rdkafka", marks=requires_peers), "mq"])
def test_a_copy_has_each_record_once_although_brokers_and_copiers_are_killed(tmp_path, kind):
    with Cluster(tmp_path, 3) as cluster, manage_programs() as start_program:
        cluster.create_topic("in", 3)
        cluster.create_topic("out", 3)
        copiers = [start_program(*make_copier_command(kind, cluster.bootstrap))]

        def wait_until_copied(record_count):
            def has_copied_count():
                if not copiers[-1].is_running:
                    copiers.append(start_program(*make_copier_command(kind, cluster.bootstrap)))
                return len(read_values(cluster, "out")) >= record_count

            wait_until(has_copied_count, f"{record_count} records to be copied", timeout=90, poll_interval=0.1)

        node_selectors = [lambda: cluster.describe_topic("out")[0]["leader"],
                          lambda: find_coordinator(cluster, "__transaction_state", "copier"),
                          lambda: find_coordinator(cluster, "__consumer_offsets", "copier")]
        with BackgroundProducer(cluster, "in") as background_producer:
            for select_node in node_selectors:
                wait_until_copied(len(background_producer.written_values) + 50)
                cluster.kill_nodes(node := select_node())
                wait_until_copied(len(read_values(cluster, "out")) + 50)
                copiers[-1].kill()
                cluster.start_nodes(node)
        wait_until_copied(len(background_producer.written_values))
        assert Counter(read_values(cluster, "out")) == Counter(background_producer.written_values)


@requires_peers
@pytest.mark.parametrize("protocol", ["classic", "streams"])
def test_kafka_streams_counts_each_word_once_when_a_broker_is_killed(tmp_path, protocol):
    """With the Streams protocol there are two instances with standby tasks, and one of them is killed too."""
    text = Path("/usr/share/common-licenses/GPL-3").read_text()
    lines = text.splitlines(keepends=True)
    configs = {"group.streams.session.timeout.ms": 10_000, "group.streams.num.standby.replicas": 1}
    with Cluster(tmp_path, 3, configs) as cluster, manage_programs() as start_program:
        cluster.create_topic("text", 3)
        cluster.create_topic("counts", 3)
        instances = [start_program(*make_java_command(TEST_DIRECTORY / "java/WordCount.java", cluster.bootstrap, "text",
                                                      "counts", tmp_path / f"state{index}", protocol))
                     for index in range(2 if protocol == "streams" else 1)]

        def run_streams_tool(*arguments):
            return run_java("org.apache.kafka.tools.streams.StreamsGroupCommand", "--bootstrap-server",
                            cluster.bootstrap, *arguments).stdout

        def has_group_state(state, member_count):
            summary = json.loads(cluster.run_mq("group", "describe", "word-count", "--summary", "--json").stdout)
            return (summary["state"], summary["members"]) == (state, member_count)

        def read_counts():
            return {record["key"]: int(record["value"]) for record in cluster.read_records("counts")}

        cluster.run_mq("produce", "text", input="".join(lines[:200]))
        wait_until(read_counts, "the first counts", timeout=90, poll_interval=0.2)
        if protocol == "streams":
            wait_until(lambda: has_group_state("Stable", 2), "both instances", timeout=90, poll_interval=0.2)
            assert run_streams_tool("--describe", "--group", "word-count", "--members").count("STANDBY") == 2
        cluster.run_mq("produce", "text", input="".join(lines[200:400]))
        for instance in instances[1:]:
            instance.kill()
        cluster.kill_nodes(find_coordinator(cluster, "__consumer_offsets", "word-count"))
        cluster.run_mq("produce", "text", input="".join(lines[400:]))
        expected_counts = Counter(re.findall("[A-Za-z]+", text))
        wait_until(lambda: sum(read_counts().values()) >= expected_counts.total(), "all the counts", timeout=120,
                   poll_interval=0.2)
        assert read_counts() == expected_counts
        if protocol == "classic":
            return

        instances[0].kill()
        wait_until(lambda: has_group_state("Empty", 0), "the session timeout", timeout=60, poll_interval=0.2)
        assert run_streams_tool("--list", "--state").split() == ["GROUP", "STATE", "word-count", "Empty"]
        cluster.run_mq("group", "reset", "word-count", "--topic", "text", "--to", "earliest")
        rows = map(json.loads, cluster.run_mq("group", "describe", "word-count", "--json").stdout.splitlines())
        assert {row["committed"] for row in rows if row["topic"] == "text"} == {0}
        run_streams_tool("--delete", "--group", "word-count", "--delete-all-internal-topics")
        assert cluster.run_mq("group", "list").stdout == ""
        assert cluster.run_mq("topic", "list").stdout.split() == ["counts", "text"]


def send_command(producer, line):
    initial_line_count = len(producer.lines)
    producer.write_line(line)
    return wait_until(lambda: producer.lines[initial_line_count:], f"the result of {line}")[0]


def make_transactional_producer_command(cluster, timeout_ms=60000):
    return [get_rdkafka_python(), TEST_DIRECTORY / "rdkafka.py", "run_transactional_producer", cluster.bootstrap, "t",
            "x", timeout_ms]


@requires_peers
@pytest.mark.parametrize("attempt", ["late", "commit"])
def test_a_fenced_producer_can_neither_write_nor_commit(tmp_path, attempt):
    with Cluster(tmp_path) as cluster, manage_programs() as start_program:
        cluster.create_topic("t")
        fenced_producer = start_program(*make_transactional_producer_command(cluster))
        assert send_command(fenced_producer, "a") == "done"
        cluster.run_mq("produce", "t", "--transactional-id", "x", input="b\n")
        assert send_command(fenced_producer, attempt).startswith("failed")
        assert read_values(cluster, "t") == ["b"]
        assert read_values(cluster, "t", "--isolation", "read_uncommitted") == ["a", "b"]


@requires_peers
def test_an_abandoned_transaction_times_out_and_unblocks_its_consumers(tmp_path):
    with Cluster(tmp_path) as cluster, manage_programs() as start_program:
        cluster.create_topic("t")
        producer = start_program(*make_transactional_producer_command(cluster, timeout_ms=2000))
        assert send_command(producer, "abandoned") == "done"
        producer.kill()
        cluster.run_mq("produce", "t", input="later\n")
        cluster.kill_nodes()
        cluster.start_nodes()
        assert wait_until(lambda: read_values(cluster, "t"), "the timeout") == ["later"]


@requires_peers
def test_kafkas_tool_shows_an_open_transaction_and_aborts_it(tmp_path):
    with Cluster(tmp_path) as cluster, manage_programs() as start_program:
        def run_tool(*arguments):
            output = run_java("org.apache.kafka.tools.TransactionsCommand", "--bootstrap-server", cluster.bootstrap,
                              *arguments)
            return output.stdout.split()

        cluster.create_topic("t")
        assert send_command(start_program(*make_transactional_producer_command(cluster)), "open") == "done"
        cluster.run_mq("produce", "t", input="later\n")
        assert read_values(cluster, "t") == []
        assert {"x", "Ongoing"} <= set(run_tool("list"))
        assert {"Ongoing", "t-0"} <= set(run_tool("describe", "--transactional-id", "x"))
        run_tool("abort", "--topic", "t", "--partition", 0, "--start-offset", 0)
        assert read_values(cluster, "t") == ["later"]
