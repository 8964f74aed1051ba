"""Tests mq's commands against Apache Kafka, and together with kcat and Kafka's Java client."""

import subprocess

import pytest

from support.kafka import Kafka, run_java
from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
KEYED_LINES = "".join(f"key-{number}:value number {number} → {'x' * (number % 50)}\n" for number in range(2000))


@pytest.fixture(scope="module")
def mq_broker(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), configs={"log.sync": "false"}) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    configs = {"offsets.topic.num.partitions": 2, "transaction.state.log.num.partitions": 2}
    with Kafka(tmp_path_factory.mktemp("kafka"), configs=configs) as cluster:
        yield cluster


@pytest.fixture(params=["mq_broker", pytest.param("kafka", marks=pytest.mark.peers)])
def broker(request):
    return request.getfixturevalue(request.param)


def run_kcat(broker, *arguments, input=None):
    return subprocess.run(["kcat", "-b", broker.bootstrap, *arguments], input=input, capture_output=True, text=True,
                          check=True, timeout=60).stdout


def get_stored_codecs(broker, topic):
    """Ignores batches of a few records, because clients do not compress a batch that would not shrink."""
    batches = parse_json_lines(broker.run_mq("dump-log", "--json",
                                             *broker.get_directory().glob(f"{topic}-0/*.log")).stdout)
    return {batch["compression"] for batch in batches if batch["count"] > 10}


def make_number_lines(start, end):
    return "".join(f"{number}\n" for number in range(start, end))


@pytest.mark.parametrize("codec", CODECS)
def test_kcat_and_mq_read_each_other(broker, codec):
    broker.run_mq("produce", f"to-kcat-{codec}", "-K", ":", "--compression", codec, input=KEYED_LINES)
    assert run_kcat(broker, "-C", "-t", f"to-kcat-{codec}", "-e", "-K", ":", "-X", "check.crcs=true") == KEYED_LINES
    assert get_stored_codecs(broker, f"to-kcat-{codec}") == {codec}

    broker.create_topic(f"from-kcat-{codec}")
    run_kcat(broker, "-P", "-t", f"from-kcat-{codec}", "-K", ":", "-z", codec, input=KEYED_LINES)
    assert broker.run_mq("consume", f"from-kcat-{codec}", "-e", "-K", ":").stdout == KEYED_LINES
    if isinstance(broker, Cluster):  # Kafka 4 lacks the old versions from which this librdkafka infers lz4.
        assert get_stored_codecs(broker, f"from-kcat-{codec}") == {codec}


@pytest.mark.peers
def test_java_and_mq_read_each_other_in_every_codec(mq_broker):
    for codec in CODECS:
        run_java("org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", mq_broker.bootstrap, "--topic",
                 f"java-{codec}",
                 "--compression-codec", codec, input=make_number_lines(1000, 3000))
        assert mq_broker.run_mq("consume", f"java-{codec}", "-e").stdout == make_number_lines(1000, 3000)
        assert get_stored_codecs(mq_broker, f"java-{codec}") == {codec}
        mq_broker.run_mq("produce", "to-java", "--compression", codec, input=make_number_lines(0, 2000))
    assert get_stored_codecs(mq_broker, "to-java") == set(CODECS)
    result = run_java("org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", mq_broker.bootstrap,
                      "--topic", "to-java", "--from-beginning", "--max-messages", 2000 * len(CODECS))
    assert result.stdout == make_number_lines(0, 2000) * len(CODECS)


def test_keys_get_the_same_partitions_as_with_librdkafka(mq_broker):
    for partitioner, flags in [("murmur2", []), ("consistent", ["--partitioner", "crc32"])]:
        mq_broker.create_topic(f"keys-{partitioner}", partitions=15)
        run_kcat(mq_broker, "-P", "-t", f"keys-{partitioner}", "-K", ":", "-X", f"partitioner={partitioner}",
                 input=KEYED_LINES)
        mq_broker.run_mq("produce", f"keys-{partitioner}", "-K", ":", *flags, input=KEYED_LINES)
        assert len({(record["key"], record["partition"])
                    for record in mq_broker.read_records(f"keys-{partitioner}")}) == 2000


@pytest.mark.peers
def test_topics_are_managed_on_kafka(kafka):
    kafka.create_topic("managed", partitions=2, configs={"max.message.bytes": 3000})
    assert "managed" in kafka.run_mq("topic", "list").stdout.split()
    kafka.run_mq("topic", "alter", "managed", "--partitions", 3, "--config", "retention.ms=1h")
    kafka.run_mq("produce", "managed", "-p", 2, input=make_number_lines(0, 5000))
    kafka.run_mq("topic", "trim", "managed", "-p", 2, "--before", 10)
    assert kafka.run_mq("consume", "managed", "-e").stdout == make_number_lines(10, 5000)
    partition_state = kafka.describe_topic("managed")[2]
    assert (partition_state["start_offset"], partition_state["high_watermark"],
            partition_state["log_end_offsets"]) == (10, 5000, {"1": 5000})
    assert "may soon delete" in kafka.run_mq("produce", "managed", "--timestamp", "2h ago", input="old\n").stderr
    kafka.run_mq("topic", "reassign", "managed", "--replicas", 1)
    kafka.run_mq("cluster", "--check")
    kafka.run_mq("topic", "delete", "managed")
    assert kafka.run_mq("consume", "managed", "-e", check=False).returncode == 1


@pytest.mark.peers
def test_groups_are_managed_on_kafka(kafka):
    kafka.run_mq("produce", "grouped", input=make_number_lines(0, 10))
    assert kafka.run_mq("consume", "grouped", "-g", "readers", "-n", 3).stdout == make_number_lines(0, 3)
    [partition_state] = parse_json_lines(kafka.run_mq("group", "describe", "readers", "--json").stdout)
    assert (partition_state["committed"], partition_state["end"], partition_state["lag"]) == (3, 10, 7)
    kafka.run_mq("group", "reset", "readers", "--to", 8)
    assert kafka.run_mq("consume", "grouped", "-g", "readers", "-e").stdout == make_number_lines(8, 10)
    assert "readers" in kafka.run_mq("group", "list").stdout.split()
    kafka.run_mq("group", "delete", "readers")
    assert kafka.run_mq("group", "describe", "readers", check=False).returncode == 1


@pytest.mark.parametrize("leader", ["mq", "kcat"])
def test_mq_and_kcat_share_a_group(broker, leader, tmp_path):
    name = f"led-by-{leader}"
    broker.create_topic(name, partitions=4)
    commands = {"mq": [MQ, "consume", name, "-g", name, "-b", broker.bootstrap],
                "kcat": ["kcat", "-b", broker.bootstrap, "-uq", "-X", "auto.offset.reset=earliest",
                         "-X", "heartbeat.interval.ms=200", "-G", name, name]}

    def get_assignment_sizes():
        result = broker.run_mq("group", "describe", name, "--members", "--json", check=False)
        return [len(member["partitions"]) for member in parse_json_lines(result.stdout)]

    def get_consumed_values():
        return sorted(int(line) for member in commands for line in (tmp_path / member).read_text().split())

    members = []
    try:
        for member, expected_sizes in zip(sorted(commands, key=lambda client: client != leader), [[4], [2, 2]]):
            with open(tmp_path / member, "w") as output:
                members.append(subprocess.Popen(commands[member], stdout=output))
            wait_until(lambda: get_assignment_sizes() == expected_sizes, f"{member} to join", poll_interval=0.1)
        broker.run_mq("produce", name, input=make_number_lines(0, 100))
        wait_until(lambda: len(get_consumed_values()) >= 100, "the records")
        assert get_consumed_values() == list(range(100))
        assert len((tmp_path / "mq").read_text().split()) == 50
    finally:
        for process in members:
            process.kill()
            process.wait()


@pytest.mark.peers
@pytest.mark.parametrize("version", [2, 0])
def test_transactions_work_on_kafka(kafka, version):
    run_java("org.apache.kafka.tools.FeatureCommand", "--bootstrap-server", kafka.bootstrap,
             "upgrade" if version else "downgrade", "--feature", f"transaction.version={version}")
    name = f"version-{version}"
    kafka.create_topic(name, partitions=3)
    rejected_result = kafka.run_mq("produce", name, "-K", ":", "--transactional-id", name, input="k:lost\nbad\n",
                                   check=False)
    assert rejected_result.returncode == 2
    kafka.run_mq("produce", name, "--transactional-id", name, input=make_number_lines(0, 300))
    for limit_flags in [["-n", 100], ["-e"]]:
        kafka.run_mq("consume", name, "-g", name, "--to", f"{name}-copy", "--transactional-id", name, *limit_flags)
    assert sorted(int(record["value"]) for record in kafka.read_records(f"{name}-copy")) == list(range(300))
    assert parse_json_lines(kafka.run_mq("transaction", "describe", name,
                                         "--json").stdout)[0]["state"] == "CompleteCommit"
    assert kafka.run_mq("transaction", "describe", "--topic", name).stdout == ""
