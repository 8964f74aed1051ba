"""Tests consumer groups with third-party clients and tools."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.kafka import Kafka, make_java_command, run_java
from support.libraries import get_rdkafka_python
from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until
from support.programs import BackgroundProducer, find_coordinator, manage_programs

pytestmark = pytest.mark.peers
TEST_DIRECTORY = Path(__file__).parent
GROUP_TOOL = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
CONSOLE_CONSUMER = "org.apache.kafka.tools.consumer.ConsoleConsumer"


def make_member_command(client_kind, brokers, protocol):
    bootstrap = brokers.bootstrap
    if client_kind == "java":
        return make_java_command(TEST_DIRECTORY / "java/GroupMember.java", bootstrap, "g", "t", protocol)
    if client_kind == "rdkafka":
        return [get_rdkafka_python(), TEST_DIRECTORY / "rdkafka.py", "run_member", bootstrap, "g", "t", protocol]
    if client_kind == "kcat":
        return ["kcat", "-b", bootstrap, "-G", "g", "-q", "-u", "-X", "auto.offset.reset=earliest",
                "-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=100", "t"]
    return [MQ, "consume", "t", "-g", "g", "-b", bootstrap]


def wait_until_each_member_reads(members):
    initial_counts = [len(member.lines) for member in members]
    wait_until(lambda: all(len(member.lines) > initial_count + 20 for member,
                           initial_count in zip(members, initial_counts)),
               "every member to read", timeout=60)


def run_group_tool(brokers, *arguments):
    output = run_java(GROUP_TOOL, "--bootstrap-server", brokers.bootstrap, *arguments).stdout
    return [line.split() for line in output.splitlines()]


@pytest.mark.parametrize("protocol, kinds", [("classic", ["mq", "kcat", "java"]),
                                             ("consumer", ["rdkafka", "java", "rdkafka"])])
def test_members_that_join_leave_and_crash_share_the_records(tmp_path, protocol, kinds):
    configs = {"group.consumer.session.timeout.ms": 3000, "group.consumer.heartbeat.interval.ms": 200}
    with Cluster(tmp_path, 1, configs) as cluster, manage_programs() as start_program:
        cluster.create_topic("t", 6)
        members, all_members = [], []

        def add_member(client_kind):
            members.append(start_program(*make_member_command(client_kind, cluster, protocol)))
            all_members.append(members[-1])
            wait_until_each_member_reads(members)

        def get_consumed_values():
            return Counter(line for member in all_members for line in member.lines)

        def wait_until_all_consumed():
            wait_until(lambda: set(get_consumed_values()) == set(background_producer.written_values),
                       "every record to be handled")

        def remove_member(member, client_kind):
            if client_kind == "kcat":
                # kcat commits, but does not print, a record that arrives just after the signal.
                with background_producer.pause_lock:
                    wait_until_all_consumed()
                    member.process.send_signal(signal.SIGINT)
                    member.wait()
            elif client_kind == "mq":
                member.process.send_signal(signal.SIGINT)
            member.wait()

        with BackgroundProducer(cluster, "t") as background_producer:
            for client_kind in kinds:
                add_member(client_kind)
            for client_kind in kinds:
                remove_member(members.pop(0), client_kind)
                add_member(client_kind)
            # A duplicate value would mean that two members owned a partition at the same time.
            assert max(get_consumed_values().values()) == 1

            killed_members = [members.pop(), members.pop()]
            for member in killed_members:
                member.kill()
        wait_until_all_consumed()
        duplicate_values = {value for value, count in get_consumed_values().items() if count > 1}
        assert duplicate_values <= {line for member in killed_members for line in member.lines}


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_fifty_members_of_librdkafka_get_balanced_assignments(tmp_path, protocol):
    with Cluster(tmp_path, 1, {"log.sync": "false"}) as cluster, manage_programs() as start_program:
        cluster.create_topic("t", 500)
        group_process = start_program(get_rdkafka_python(), TEST_DIRECTORY / "rdkafka.py", "measure_group_rebalance",
                                      cluster.bootstrap,
                                      "t", protocol, 50, 500)
        wait_until(lambda: group_process.lines, "the group to become stable", timeout=60)


def test_no_commit_is_lost_when_its_coordinator_is_killed(tmp_path):
    with Cluster(tmp_path, 3) as cluster, manage_programs() as start_program:
        cluster.create_topic("t")
        committer = start_program(get_rdkafka_python(), TEST_DIRECTORY / "rdkafka.py", "run_committer",
                                  cluster.bootstrap, "g", "t")
        for _ in range(4):
            wait_until_each_member_reads([committer])
            coordinator_node = find_coordinator(cluster, "__consumer_offsets", "g")
            cluster.kill_nodes(coordinator_node)
            wait_until_each_member_reads([committer])
            cluster.start_nodes(coordinator_node)
        assert committer.wait() == 0
        commits = [tuple(map(int, line.split())) for line in committer.lines]
        assert all(acknowledged_offset == fetched_offset for acknowledged_offset, fetched_offset in commits)

        cluster.kill_nodes()
        cluster.start_nodes()
        assert get_committed_offsets(cluster) == {0: commits[-1][0]}


def get_committed_offsets(brokers):
    rows = parse_json_lines(brokers.run_mq("group", "describe", "g", "--json").stdout)
    return {row["partition"]: row["committed"] for row in rows if "committed" in row}


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_kafkas_tool_lists_describes_resets_and_deletes_a_group(tmp_path, protocol):
    with Cluster(tmp_path) as cluster, manage_programs() as start_program:
        cluster.create_topic("t")
        cluster.run_mq("produce", "t", input="a\nb\nc\n")
        member = start_program(*make_member_command("java", cluster, protocol))
        wait_until(lambda: len(member.lines) == 3, "the records")
        assert ["g", protocol.capitalize(), "Stable"] in run_group_tool(cluster, "--list", "--state", "--type")
        row, = [row for row in run_group_tool(cluster, "--describe", "--group", "g") if row[:1] == ["g"]]
        assert row[:6] == ["g", "t", "0", "3", "3", "0"] and row[7] == "/127.0.0.1"

        assert member.wait() == 0
        run_group_tool(cluster, "--reset-offsets", "--group", "g", "--topic", "t", "--to-offset", 1, "--execute")
        assert cluster.run_mq("consume", "t", "-g", "g", "-e").stdout == "b\nc\n"
        run_group_tool(cluster, "--delete", "--group", "g")
        assert cluster.run_mq("group", "list", "--json").stdout == ""


@pytest.mark.parametrize("formatter, topic, expected_text", [
    ("OffsetsMessageFormatter", "__consumer_offsets", {"offset": 2}),
    ("GroupMetadataMessageFormatter", "__consumer_offsets", {"protocolType": "consumer", "generation": 1}),
    ("TransactionLogMessageFormatter", "__transaction_state", {"transactionStatus": "CompleteCommit"}),
])
def test_kafkas_formatters_read_the_internal_topics(tmp_path, formatter, topic, expected_text):
    with Cluster(tmp_path) as cluster:
        cluster.run_mq("produce", "t", "--transactional-id", "x", input="a\nb\nc\n")
        cluster.run_mq("consume", "t", "-g", "g", "-n", 2)
        output = run_java(CONSOLE_CONSUMER, "--bootstrap-server", cluster.bootstrap, "--topic", topic,
                          "--from-beginning",
                          "--max-messages", len(cluster.read_records(topic)),
                          "--formatter", f"org.apache.kafka.tools.consumer.{formatter}").stdout
        records = json.loads("[" + output.replace("}{", "},{") + "]")
        assert any(expected_text.items() <= record["value"]["data"].items() for record in records)


def test_mq_works_with_the_groups_of_a_real_kafka(tmp_path):
    with Kafka(tmp_path, configs={"offsets.topic.num.partitions": 2}) as kafka:
        kafka.create_topic("t")
        kafka.run_mq("produce", "t", input="a\nb\nc\n")
        assert kafka.run_mq("consume", "t", "-g", "g", "-n", 2).stdout == "a\nb\n"
        assert get_committed_offsets(kafka) == {0: 2}
        kafka.run_mq("group", "reset", "g", "--to", 1)
        assert kafka.run_mq("consume", "t", "-g", "g", "-e").stdout == "b\nc\n"
        kafka.run_mq("group", "delete", "g")
        assert kafka.run_mq("group", "list", "--json").stdout == ""
