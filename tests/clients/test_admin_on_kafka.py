"""Compares `mq group` with kafka-consumer-groups.sh, and tests `mq config` and `mq top`, on Apache Kafka."""

import json
import subprocess

import pytest
from confluent_kafka import Producer

from support.kafka import Kafka, run_java
from support.kafka_flags import find_unknown_flags
from support.mq import MQ, parse_json_lines
from support.processes import wait_until

pytestmark = pytest.mark.peers

GROUPS_TOOL = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
ACTIONS = ["--list", "--describe", "--delete", "--reset-offsets", "--delete-offsets", "--validate-regex"]
INITIAL_OFFSETS = "idle,orders,0,4\nidle,orders,1,6\n"
FIRST_TIMESTAMP = 1_700_000_000_000  # 2023-11-14T22:13:20Z


def run_json_command(kafka, *arguments):
    return parse_json_lines(kafka.run_mq(*arguments, "--json").stdout)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """The topic "orders" has 10 records in each of 2 partitions. The groups "classic" and "consumer" are reading it."""
    with Kafka(tmp_path_factory.mktemp("kafka"), configs={"offsets.topic.num.partitions": 2}) as brokers:
        brokers.create_topic("orders", 2, configs={"retention.ms": -1})
        records = [{"value": "x", "timestamp": FIRST_TIMESTAMP + 1000 * index} for index in range(20)]
        brokers.run_mq("produce", "orders", "-f", "json", "--partitioner", "round-robin",
                       input="\n".join(map(json.dumps, records)))
        members = [subprocess.Popen([MQ, "consume", "orders", "-b", brokers.bootstrap, "-g", protocol, "-X",
                                     f"group.protocol={protocol}"], stdout=subprocess.DEVNULL)
                   for protocol in ("classic", "consumer")]
        try:
            for group in ("classic", "consumer"):
                brokers.run_mq("group", "wait", group, "--members", 1, "--deadline", "100s")
            yield brokers
        finally:
            for member in members:
                member.kill()
                member.wait()


def run_both_tools(kafka, arguments):
    """Returns the sorted rows that each tool prints and the offsets that it leaves, starting from INITIAL_OFFSETS."""
    results = []
    for run_tool in (lambda *flags: run_java(GROUPS_TOOL, *flags), lambda *flags: kafka.run_mq("group", *flags)):
        kafka.run_mq("group", "reset", "--from-file", "-", input=INITIAL_OFFSETS)
        output = run_tool("--bootstrap-server", kafka.bootstrap, *arguments).stdout
        offsets = kafka.run_mq("group", "reset", "idle", "--export", check=False).stdout
        results.append((sorted(line.rstrip() for line in output.splitlines()), offsets))
    return results


def test_each_flag_of_the_groups_tool_is_handled_or_rejected():
    assert find_unknown_flags(GROUPS_TOOL, "group", ACTIONS) == []
    assert find_unknown_flags("kafka.admin.ConsumerGroupCommand", "group", ACTIONS, "2.8") == []


@pytest.mark.parametrize("arguments", [
    "--list",
    "--list --state stable,EMPTY --type",
    "--list --type consumer",
    "--describe --all-groups --timeout 60000",
    "--describe --group idle --group classic --offsets --verbose",
    "--describe --group classic --group consumer --members --verbose",
    "--describe --all-groups --state --verbose",
    "--reset-offsets --group idle --all-topics --to-earliest",
    "--reset-offsets --group idle --topic orders:1 --to-latest --execute",
    "--reset-offsets --group idle --topic orders --to-offset 99 --execute",
    "--reset-offsets --group idle --topic orders --shift-by -5 --execute",
    "--reset-offsets --group idle --topic orders --to-datetime 2023-11-14T22:13:26.000 --execute",
    "--reset-offsets --group idle --topic orders --by-duration P15000DT1H --dry-run",
    "--reset-offsets --group idle --all-topics --to-current --export",
    "--delete-offsets --group idle --topic orders:0",
    "--delete --group idle",
])
def test_output_and_effect_match_the_groups_tool(kafka, arguments):
    expected_result, actual_result = run_both_tools(kafka, arguments.split())
    assert actual_result == expected_result and any(expected_result[0])


def test_both_tools_read_a_file_that_mq_has_exported(kafka, tmp_path):
    kafka.run_mq("group", "reset", "--from-file", "-", input=INITIAL_OFFSETS)
    path = tmp_path / "offsets.csv"
    path.write_text(kafka.run_mq("group", "reset", "--all-groups", "--to", 2, "--export").stdout)
    expected_result, actual_result = run_both_tools(
        kafka, ["--reset-offsets", "--group", "idle", "--from-file", path, "--execute"])
    assert actual_result == expected_result and actual_result[1] == "orders,0,2\norders,1,2\n"


def test_a_running_group_does_not_stop_the_reset_of_the_others(kafka):
    kafka.run_mq("group", "reset", "--from-file", "-", input=INITIAL_OFFSETS)
    result = kafka.run_mq("group", "--reset-offsets", "--group", "classic", "--group", "idle", "--all-topics",
                          "--to-earliest", "--execute", check=False)
    assert result.returncode == 1 and "group 'classic' has members" in result.stderr
    rows = run_json_command(kafka, "group", "describe", "classic", "idle", "--summary")
    assert [row["lag"] for row in rows] == [0, 20]


def test_lag_excludes_deleted_records_and_names_a_blocking_transaction(kafka):
    kafka.run_mq("produce", "payments", input="x\n" * 10)
    kafka.run_mq("group", "reset", "blocked", "--topic", "payments", "--to", 2)
    kafka.run_mq("topic", "trim", "payments", "--before", 7)
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": "load"})
    producer.init_transactions(100)
    producer.begin_transaction()
    producer.produce("payments", b"x")
    assert producer.flush(100) == 0
    [row] = run_json_command(kafka, "group", "describe", "blocked")
    assert (row["lag"], row["expired"], row["blocked_by"]) == (4, 5, "load")

    [sample] = run_json_command(kafka, "top", "-n", 1, "--interval", "100ms")
    assert [(row["lag"], row["blocked_by"]) for row in sample["groups"] if row["group"] == "blocked"] == [(4, ["load"])]
    assert {row["topic"] for row in sample["topics"] if row["size_bytes"] > 0} == {"orders", "payments"}
    assert sample["brokers"][0]["free_bytes"] > 0
    producer.abort_transaction(100)
    wait_until(lambda: run_json_command(kafka, "group", "describe", "blocked")[0]["blocked_by"] is None, "the abort")
    kafka.run_mq("group", "delete", "blocked")


def test_broker_configs_are_set_and_unset(kafka):
    def get_segment_size():
        [row] = run_json_command(kafka, "config", "list", "--topic", "orders", "segment.bytes")
        return int(row["value"]), row["source"]

    for broker, size, source in [("default", 64, "dynamic-default-broker"), (1, 32, "dynamic-broker")]:
        kafka.run_mq("config", "set", "--broker", broker, f"log.segment.bytes={size}MiB")
        wait_until(lambda size=size, source=source: get_segment_size() == (size << 20, source), f"the source {source}")
    for broker in (1, "default"):
        kafka.run_mq("config", "unset", "--broker", broker, "log.segment.bytes")
    wait_until(lambda: get_segment_size()[0] == 1 << 30, "the default")
    [row] = run_json_command(kafka, "config", "set", "--broker", 1, "leader.replication.throttled.rate=1GiB")
    assert row["source"] == "dynamic-broker"


def test_unknown_and_static_configs_are_rejected_and_passwords_are_hidden(kafka):
    result = kafka.run_mq("config", "set", "--broker", "default", "log.retension.ms=1", check=False)
    assert result.returncode == 2 and "did you mean 'log.retention.ms'" in result.stderr
    assert kafka.run_mq("config", "set", "--broker", 1, "node.id=2", check=False).returncode != 0
    for flags in (["--dry-run"], []):
        result = kafka.run_mq("config", "set", "--broker", 1, "listener.name.other.ssl.key.password=secret", *flags)
        assert "(hidden)" in result.stdout and "secret" not in result.stdout + result.stderr
