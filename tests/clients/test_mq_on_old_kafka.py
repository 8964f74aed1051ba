"""Tests mq's commands on older releases of Apache Kafka."""

import json
import subprocess

import pytest

from support.kafka import OLD_RELEASES, OldKafka
from support.mq import MQ, parse_json_lines

pytestmark = pytest.mark.peers

INPUT_LINES = [str(index) for index in range(10)]


@pytest.fixture(scope="module", params=OLD_RELEASES)
def kafka(request, tmp_path_factory):
    configs = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}
    with OldKafka(tmp_path_factory.mktemp("kafka"), request.param, configs=configs) as broker:
        yield broker


def run_json_command(kafka, *arguments):
    return parse_json_lines(kafka.run_mq(*arguments, "--json").stdout)


def get_topic_configs(kafka, topic):
    rows = run_json_command(kafka, "topic", "describe", topic, "--configs")
    return {row["name"]: row["value"] for row in rows if row["source"] == "topic"}


def test_topic_commands(kafka, tmp_path):
    kafka.create_topic("orders", 2, 1, {"retention.ms": "1d"})
    kafka.run_mq("topic", "create", "orders", "--if-not-exists")
    assert "orders" in kafka.run_mq("topic", "list").stdout.split()
    kafka.run_mq("topic", "alter", "orders", "--partitions", 3, "--config", "segment.bytes=1MiB", "--delete-config",
                 "retention.ms")
    assert get_topic_configs(kafka, "orders") == {"segment.bytes": "1048576"}

    kafka.run_mq("produce", "orders", "-p", 1, input="\n".join(INPUT_LINES))
    kafka.run_mq("topic", "trim", "orders", "-p", 1, "--before", 4)
    assert [(row["start_offset"], row["high_watermark"]) for row in kafka.describe_topic("orders")] == [
        (0, 0), (4, 10), (0, 0)]

    manifest = tmp_path / "topics.yaml"
    manifest.write_text(json.dumps({"topics": [{"name": "orders", "partitions": 4}, {"name": "audit"}]}))
    assert [row["action"] for row in run_json_command(kafka, "topic", "apply", manifest)] == ["grow", "create"]
    assert run_json_command(kafka, "topic", "apply", manifest) == []
    assert run_json_command(kafka, "topic", "elect") == run_json_command(kafka, "topic", "reassign", "orders",
                                                                         "--replicas", 1) == []
    kafka.run_mq("topic", "delete", "orders", "audit")
    assert not {"orders", "audit"} & set(kafka.run_mq("topic", "list").stdout.split())


@pytest.mark.parametrize("compression", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_produce_and_consume(kafka, compression):
    kafka.run_mq("produce", compression, "-z", compression, "-K", ":", "-H", "origin=test", input="a:1\nb:2\n")
    output = kafka.run_mq("consume", compression, "--from", "1h ago", "-e", "-f", r"%o %k %s %h\n").stdout
    assert output == "0 a 1 origin=test\n1 b 2 origin=test\n"


def test_group_commands(kafka):
    kafka.run_mq("produce", "events", input="\n".join(INPUT_LINES))
    assert kafka.run_mq("consume", "events", "-g", "billing", "-n", 4).stdout.split() == INPUT_LINES[:4]
    assert "billing" in kafka.run_mq("group", "list").stdout.split()
    assert [(row["committed"], row["lag"])
            for row in run_json_command(kafka, "group", "describe", "billing")] == [(4, 6)]
    kafka.run_mq("group", "reset", "billing-copy", "--from-group", "billing")
    assert [(row["group"], row["lag"]) for row in run_json_command(kafka, "group", "describe", "--summary")
            if row["group"].startswith("billing")] == [("billing", 6), ("billing-copy", 6)]
    [sample] = run_json_command(kafka, "top", "-n", 1, "--interval", "100ms")
    assert [topic["max_lag"] for topic in sample["topics"] if topic["topic"] == "events"] == [6]
    kafka.run_mq("group", "reset", "billing", "--to", 7)
    assert kafka.run_mq("consume", "events", "-g", "billing", "-e").stdout.split() == INPUT_LINES[7:]
    kafka.run_mq("group", "delete", "billing")
    assert "there is no group" in kafka.run_mq("group", "describe", "billing", check=False).stderr


def test_cluster_check(kafka):
    assert [row["state"] for row in run_json_command(kafka, "cluster", "--check") if row["kind"] == "broker"] == ["up"]


def test_transactional_produce_and_copy(kafka):
    kafka.run_mq("produce", "source", "--transactional-id", "load", input="\n".join(INPUT_LINES))
    assert kafka.run_mq("consume", "source", "-e").stdout.split() == INPUT_LINES
    result = kafka.run_mq("produce", "source", "--transactional-id", "load", "-K", ":", input="a:1\nb\n", check=False)
    assert result.returncode == 2
    kafka.run_mq("consume", "source", "-e", "-g", "copier", "--to", "copy", "--transactional-id", "copier")
    assert kafka.run_mq("consume", "copy", "-e").stdout.split() == INPUT_LINES


def test_transaction_commands(kafka):
    kafka.create_topic("open")
    with subprocess.Popen([MQ, "produce", "open", "--transactional-id", "stuck", "--report", "-b", kafka.bootstrap],
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as producer:
        print("value", file=producer.stdin, flush=True)
        assert producer.stdout.readline()
        producer.kill()
    if kafka.release == "2.8":
        # ListTransactions and DescribeTransactions were added in Kafka 3.0.
        for arguments in (["list"], ["describe", "stuck"], ["abort", "stuck"]):
            result = kafka.run_mq("transaction", *arguments, check=False)
            assert result.returncode == 1 and "Kafka 3.0" in result.stderr
        assert [row["first_offset"] for row in run_json_command(kafka, "transaction", "describe", "-t", "open")] == [0]
        return
    assert {row["transactional_id"]: row["state"] for row in run_json_command(kafka, "transaction", "list")}[
        "stuck"] == "Ongoing"
    assert run_json_command(kafka, "transaction", "describe", "stuck")[0]["partitions"] == ["open-0"]
    assert [row["transactional_id"]
            for row in run_json_command(kafka, "transaction", "describe", "-t", "open")] == ["stuck"]
    kafka.run_mq("transaction", "abort", "stuck")
    assert run_json_command(kafka, "transaction", "describe", "-t", "open") == []
