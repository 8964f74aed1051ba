"""Runs the same tests with each client library on three brokers. Each program in drivers/ takes BOOTSTRAP and one of:

    create TOPIC PARTITIONS REPLICAS
    create_partitions TOPIC PARTITIONS
    describe TOPIC                 prints each partition, its leader and the size of its ISR
    configure TOPIC NAME VALUE
    get_config TOPIC NAME          prints the value
    delete_records TOPIC OFFSET    of partition 0
    delete TOPIC
    members GROUP                  prints the member count
    delete_group GROUP
    produce TOPIC CODEC            a record from each line: timestamp, key, value and the header "note"
    member GROUP TOPIC             prints committed records after their partition and offset, until its input closes
    seek TOPIC TIME                prints the first record of partition 0 from that time on
    copy GROUP SOURCE TARGET COUNT commit|abort     keys and values, with the group's offsets, in one transaction

A driver sets only the configs that its command requires, and leaves the rest to its library's defaults.
"""

import json
import subprocess
import time

import pytest

from support.libraries import COMMANDS
from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until
from support.programs import manage_programs

pytestmark = [pytest.mark.peers, pytest.mark.clients]

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
# The features for which a library has no API, on any broker.
UNSUPPORTED_FEATURES = {
    "librdkafka-debian": {"delete_records", "delete_group"},
    "kafka-go": {"delete_records", "transactions"},
    "kafkajs": {"snappy", "lz4", "zstd"},
    "aiokafka": {"delete_group"},
}
START_TIMESTAMP = int(time.time() - 3600) * 1000
READ_UNCOMMITTED_FLAGS = ["--isolation", "read_uncommitted"]


class Client:
    def __init__(self, library, cluster, name):
        self.library = library
        self.name = name
        self.command = [*COMMANDS[library](), cluster.bootstrap]

    def supports_feature(self, feature):
        return feature not in UNSUPPORTED_FEATURES.get(self.library, ())

    def run_driver(self, *arguments, input=""):
        return subprocess.run([*map(str, [*self.command, *arguments])], input=input, capture_output=True, text=True,
                              timeout=90)

    def __call__(self, *arguments, input=""):
        """Runs a driver command and returns its output lines."""
        completed_process = self.run_driver(*arguments, input=input)
        assert completed_process.returncode == 0, completed_process.stderr
        return completed_process.stdout.splitlines()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), 3) as brokers:
        yield brokers


@pytest.fixture(params=COMMANDS)
def client(request, cluster):
    """The client's `name` is unique to the test, for use in topic and group names."""
    return Client(request.param, cluster, f"{request.param}-{request.function.__name__[5:30]}")


def make_records(numbers):
    """Returns records 10 ms apart that compress in any codec. Clients do not compress an incompressible batch."""
    return [f"{START_TIMESTAMP + 10 * number} key-{number} {number}→{'x' * 300} note-{number}" for number in numbers]


def produce_records(cluster, topic, lines, *flags):
    records = [{"timestamp": int(timestamp), "key": key, "value": value,
                "headers": [{"key": "note", "value": header_value}]}
               for timestamp, key, value, header_value in map(str.split, lines)]
    cluster.run_mq("produce", topic, "-f", "json", *flags, input="\n".join(map(json.dumps, records)))


def produce_aborted_records(cluster, topic, lines):
    """Writes an open transaction, which the next producer with the same transactional id aborts."""
    with manage_programs() as start_program:
        writer = start_program(MQ, "produce", topic, "-b", cluster.bootstrap, "--transactional-id", topic)
        for line in lines:
            writer.write_line(line)
        wait_until(lambda: len(cluster.read_records(topic, *READ_UNCOMMITTED_FLAGS))
                   - len(cluster.read_records(topic)) == len(lines),
                   "the open transaction")
    cluster.run_mq("produce", topic, "--transactional-id", topic)


def read_stored_records(cluster, topic):
    """Returns the committed records of `topic` in the output format of the drivers."""
    return ["{partition} {offset} {timestamp} {key} {value} {headers[0][value]}".format(**record)
            for record in cluster.read_records(topic)]


def describe_group(cluster, group, *flags):
    return parse_json_lines(cluster.run_mq("group", "describe", group, "--json", *flags, check=False).stdout)


def get_committed_offsets(cluster, group):
    return {row["partition"]: row["committed"]
            for row in describe_group(cluster, group) if row["committed"] is not None}


def get_end_offsets(cluster, topic):
    return {row["partition"]: row["high_watermark"] for row in cluster.describe_topic(topic)}


def test_topics_are_administered(cluster, client):
    topic = client.name
    client("create", topic, 2, 3)
    assert [len(row["replicas"]) for row in cluster.describe_topic(topic)] == [3, 3]
    rejected_result = client.run_driver("create", topic, 2, 3)
    assert rejected_result.returncode != 0 and "alreadyexists" in rejected_result.stderr.lower().replace(" ", "")

    client("create_partitions", topic, 3)
    leaders = [row["leader"] for row in cluster.describe_topic(topic)]
    assert sorted(client("describe", topic)) == [f"{partition} {leaders[partition]} 3" for partition in range(3)]

    client("configure", topic, "retention.ms", 86400123)
    assert client("get_config", topic, "retention.ms") == ["86400123"]

    if client.supports_feature("delete_records"):
        produce_records(cluster, topic, make_records(range(10)), "-p", 0)
        client("delete_records", topic, 7)
        assert [record["offset"] for record in cluster.read_records(topic)] == [7, 8, 9]

    client("delete", topic)
    assert topic not in cluster.run_mq("topic", "list").stdout.split()


def test_records_are_stored_in_the_codec_of_their_producer(cluster, client):
    lines = make_records(range(500))
    for codec in filter(client.supports_feature, CODECS):
        topic = f"{client.name}-{codec}"
        cluster.create_topic(topic, 3, 3)
        client("produce", topic, codec, input="".join(f"{line}\n" for line in lines))
        # Some libraries default to acks=1 or acks=0.
        wait_until(lambda: sum(get_end_offsets(cluster, topic).values()) >= len(lines), "the records to be committed")
        records = [line.split(" ", 2) for line in read_stored_records(cluster, topic)]
        assert sorted(line for _, _, line in records) == lines
        for partition in "012":
            partition_lines = [line for record_partition, _, line in records if record_partition == partition]
            assert partition_lines and partition_lines == sorted(partition_lines)
        segments = cluster.root.glob(f"node-*/{topic}-?/*.log")
        batches = parse_json_lines(cluster.run_mq("dump-log", "--json", *segments).stdout)
        assert {batch["compression"] for batch in batches} == {codec}
        assert sum(batch["count"] for batch in batches) == 3 * len(lines)


def test_a_group_shares_records_and_rebalances(cluster, client):
    topic = group = client.name
    cluster.create_topic(topic, 4, 3)

    def get_assignment_sizes():
        return [len(member["partitions"]) for member in describe_group(cluster, group, "--members")]

    def produce_input(first_number):
        for index, codec in enumerate(filter(client.supports_feature, CODECS)):
            produce_records(cluster, topic,
                            make_records(range(first_number + 40 * index, first_number + 40 * (index + 1))), "-z",
                            codec)
        expected_records = sorted(read_stored_records(cluster, topic))
        wait_until(lambda: len(leaving_member.lines + remaining_member.lines) >= len(expected_records), "the records",
                   timeout=60)
        assert sorted(leaving_member.lines + remaining_member.lines) == expected_records

    with manage_programs() as start_program:
        leaving_member, remaining_member = [start_program(*client.command, "member", group, topic) for _ in range(2)]
        wait_until(lambda: get_assignment_sizes() == [2, 2], "both to join", timeout=60, poll_interval=0.1)
        assert client("members", group) == ["2"]
        produce_input(0)
        assert [len({line.split()[0] for line in member.lines})
                for member in (leaving_member, remaining_member)] == [2, 2]
        assert leaving_member.wait() == 0
        wait_until(lambda: get_assignment_sizes() == [4], "the remaining member to get all partitions", timeout=60,
                   poll_interval=0.1)
        produce_input(1000)
        assert remaining_member.wait() == 0
    assert get_committed_offsets(cluster, group) == get_end_offsets(cluster, topic)

    if client.supports_feature("delete_group"):
        client("delete_group", group)
        assert group not in cluster.run_mq("group", "list").stdout.split()


def test_seeking_by_time_finds_a_record_inside_a_compressed_batch(cluster, client):
    lines = make_records(range(300))
    cluster.create_topic(client.name, 1, 3)
    for first_number in range(0, 300, 100):
        produce_records(cluster, client.name, lines[first_number:first_number + 100], "-z", "gzip")
    for timestamp, offset in [(START_TIMESTAMP + 1500, 150), (START_TIMESTAMP + 2345, 235)]:
        assert client("seek", client.name, timestamp) == [f"0 {offset} {lines[offset]}"]


def test_transactions_copy_committed_records_exactly_once(cluster, client):
    if not client.supports_feature("transactions"):
        pytest.skip(f"{client.library} has no transactional producer or reader")
    group, source_topic, target_topic = client.name, f"{client.name}-in", f"{client.name}-out"
    cluster.create_topic(source_topic, 3, 3)
    cluster.create_topic(target_topic, 3, 3)
    produce_records(cluster, source_topic, make_records(range(50)), "--transactional-id", source_topic)
    produce_aborted_records(cluster, source_topic, ["aborted"] * 9)
    produce_records(cluster, source_topic, make_records(range(50, 100)))

    def read_contents(topic, *flags):
        return sorted((record["key"], record["value"]) for record in cluster.read_records(topic, *flags))

    client("copy", group, source_topic, target_topic, 100, "abort")
    assert read_contents(target_topic, *READ_UNCOMMITTED_FLAGS) == read_contents(source_topic)
    assert read_contents(target_topic) == [] and get_committed_offsets(cluster, group) == {}

    client("copy", group, source_topic, target_topic, 100, "commit")
    # The EndTxn response is sent before the transaction markers are written.
    wait_until(lambda: len(read_contents(target_topic)) >= 100 and get_committed_offsets(cluster, group), "the markers")
    assert read_contents(target_topic) == read_contents(source_topic)
    assert get_committed_offsets(cluster, group) == get_end_offsets(cluster, source_topic)
