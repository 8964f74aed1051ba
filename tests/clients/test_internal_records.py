"""`mq dump-log` agrees with Kafka's DumpLogSegments on the records of Kafka's internal topics and snapshots."""

import json
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support import wire
from support.kafka import Kafka, OldKafka, run_java
from support.kafka_schemas import MessageGenerator, load_schemas, parse_versions
from support.mq import parse_json_lines, run_mq
from support.processes import wait_until

pytestmark = pytest.mark.peers

GROUP_TYPES_PROGRAM = Path(__file__).with_name("java") / "NewGroupTypes.java"
BROKER_CONFIGS = {
    "offsets.topic.num.partitions": 1,
    "share.coordinator.state.topic.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "metadata.log.max.record.bytes.between.snapshots": 1000,
    "log.cleaner.dedupe.buffer.size": 1 << 21,
}
CONTROL_TYPES = {2: "LeaderChangeMessage", 3: "SnapshotHeaderRecord", 4: "SnapshotFooterRecord",
                 5: "KRaftVersionRecord", 6: "VotersRecord"}
CONTROL_ATTRIBUTE = 0x20
SAMPLE_COUNT = 8  # The number of samples for each version of each record type.


def normalize_name(name):
    return name.replace("_", "").lower()


def normalize_fields(value):
    """Removes the difference between camel case and snake case, and between null and absent."""
    if isinstance(value, dict):
        return {normalize_name(name): normalize_fields(field) for name, field in value.items() if field is not None}
    return [normalize_fields(element) for element in value] if isinstance(value, list) else value


def parse_record_line(line):
    """Returns the type, the version and the fields in one of DumpLogSegments' lines for a record."""
    if match := re.search(r"\] key: (\{.*?\}) payload: (\{.*|<DELETE>)$", line):
        key = json.loads(match[1])
        value = {"version": None, "data": {}} if match[2] == "<DELETE>" else json.loads(match[2])
        return int(key["type"]), value["version"] and int(value["version"]), key["data"] | value["data"]
    if match := re.search(r"\] payload: (\{.*)$", line):
        value = json.loads(match[1])
        return value["type"].removesuffix("_RECORD"), value["version"], value["data"]
    match = re.search(r"\] (\w+):? (\{.*)$", line)
    assert match, line
    data = json.loads(match[2])
    return match[1], data["version"], data


def compare_dumps(decoder_flag, paths, *mq_flags):
    """Compares each record of the files `paths`, and returns the set of record kinds found."""
    output = run_java("org.apache.kafka.tools.DumpLogSegments", decoder_flag, "--files",
                      ",".join(map(str, paths))).stdout
    kafka_layout = run_mq("dump-log", decoder_flag, "--files", ",".join(map(str, paths))).stdout
    assert kafka_layout.split("\n") == output.split("\n")
    expected_lines = [line for line in output.splitlines() if line.startswith("| offset:")]
    records = [line for line in parse_json_lines(run_mq("dump-log", "--json", *mq_flags, *paths).stdout)
               if line["type"] == "record"]
    assert len(records) == len(expected_lines)
    kinds_by_type = {}
    for record, line in zip(records, expected_lines):
        assert line.startswith(f"| offset: {record['offset']} CreateTime: {record['timestamp']} ")
        record_type, version, data = parse_record_line(line)
        assert (record["version"], normalize_fields(record["data"])) == (version, normalize_fields(data)), line
        assert record.get("deleted", False) == (version is None)
        assert kinds_by_type.setdefault(record_type, record["kind"]) == record["kind"]
        if isinstance(record_type, str):
            assert normalize_name(record["kind"]) == normalize_name(record_type)
    return set(kinds_by_type.values())


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """Returns a Kafka data directory with classic, KIP-848 and share groups, a SCRAM user and a deleted topic."""
    with Kafka(tmp_path_factory.mktemp("kafka"), configs=BROKER_CONFIGS) as kafka:
        for topic in ("orders", "temporary"):
            kafka.create_topic(topic, configs={"retention.ms": 100_000_000})
        kafka.run_mq("topic", "delete", "temporary")
        kafka.run_mq("produce", "orders", input="a\nb\nc\n")
        kafka.run_mq("user", "set", "alice", input="secret\n")
        for group in ("classic", "deleted"):
            subprocess.run(["kcat", "-b", kafka.bootstrap, "-G", group, "-X", "auto.offset.reset=earliest", "-eq",
                            "orders"], check=True, capture_output=True, timeout=120)
        kafka.run_mq("group", "delete", "deleted")
        run_java(GROUP_TYPES_PROGRAM, kafka.bootstrap, "orders")
        wait_until(lambda: any(kafka.get_directory().glob("__cluster_metadata-0/*[1-9]*.checkpoint")), "a snapshot")
        kafka.stop_nodes()
    return kafka.get_directory()


def test_the_metadata_log_dump_matches_kafka(data_directory):
    record_kinds = compare_dumps("--cluster-metadata-decoder",
                                 sorted(data_directory.glob("__cluster_metadata-0/*.log")))
    assert record_kinds >= {"leader_change", "register_broker", "topic", "partition", "config", "remove_topic",
                            "user_scram_credential", "feature_level", "broker_registration_change"}


def test_the_metadata_snapshot_dumps_match_kafka(data_directory):
    record_kinds = compare_dumps("--cluster-metadata-decoder", sorted(data_directory.rglob("*.checkpoint")))
    assert record_kinds >= {"snapshot_header", "snapshot_footer", "feature_level", "register_broker", "topic",
                            "partition"}


def test_the_bootstrap_checkpoint_of_an_upgraded_directory_matches_kafka_and_is_verified(data_directory, tmp_path):
    directory = OldKafka(tmp_path, "3.9").get_directory()
    bootstrap_checkpoint = directory / "bootstrap.checkpoint"
    assert compare_dumps("--cluster-metadata-decoder", [bootstrap_checkpoint]) == {
        "snapshot_header", "feature_level", "snapshot_footer"}
    shutil.copytree(data_directory / "__cluster_metadata-0", directory / "__cluster_metadata-0")
    assert f"{bootstrap_checkpoint}: sound" in run_mq("verify-index", directory).stdout
    bootstrap_checkpoint.write_bytes(bootstrap_checkpoint.read_bytes()[:-1])
    assert run_mq("verify-index", directory, check=False).returncode == 4


def test_the_consumer_offsets_dump_matches_kafka(data_directory):
    record_kinds = compare_dumps("--offsets-decoder", sorted(data_directory.glob("__consumer_offsets-0/*.log")))
    assert record_kinds >= {"offset_commit", "group", "member", "assignment", "share_member", "share_assignment",
                            "share_state_partition_metadata"}


def test_the_share_group_state_dump_matches_kafka(data_directory):
    record_kinds = compare_dumps("--share-group-state-decoder",
                                 sorted(data_directory.glob("__share_group_state-0/*.log")))
    assert record_kinds == {"share_snapshot", "share_update"}


def test_the_whole_data_directory_is_read(data_directory):
    assert "kind=topic name=orders topic_id=" in run_mq("dump-log", data_directory).stdout
    check_results = parse_json_lines(run_mq("verify-index", "--json", data_directory).stdout)
    assert {line.get("verdict") for line in check_results} == {"sound"}


@pytest.mark.parametrize("has_partial_footer", [False, True])
def test_a_truncated_snapshot_is_corrupt(data_directory, tmp_path, has_partial_footer):
    copied_directory = shutil.copytree(data_directory / "__cluster_metadata-0", tmp_path / "__cluster_metadata-0")
    snapshot = max(copied_directory.glob("*.checkpoint"))
    footer_batch = [line for line in parse_json_lines(run_mq("dump-log", "--json", snapshot).stdout)
                    if line["type"] == "batch"][-1]
    snapshot.write_bytes(snapshot.read_bytes()[:footer_batch["position"] + 20 * has_partial_footer])
    assert run_mq("dump-log", snapshot, check=False).returncode == 4
    result = run_mq("verify-index", tmp_path, check=False)
    assert (result.returncode, result.stdout.startswith(f"{snapshot}: byte {footer_batch['position']}:")) == (4, True)


def generate_messages(schema):
    """Yields a version, the encoded message and its fields, for each version of `schema`."""
    random_generator = random.Random(schema["name"])
    for version in parse_versions(schema["validVersions"]):
        for _ in range(SAMPLE_COUNT):
            yield version, *MessageGenerator(schema, version, random_generator).generate_message()


def encode_frame(schema, version, message):
    return b"\1" + wire.encode_varint(schema["apiKey"]) + wire.encode_varint(version) + message


def write_log(directory, records):
    """`records` are tuples of key, value and batch attributes."""
    path = directory / f"{0:020}.log"
    batches = [wire.encode_batch(1, key, value, attributes=attributes) for key, value, attributes in records]
    path.write_bytes(b"".join(struct.pack(">q", offset) + batch[8:] for offset, batch in enumerate(batches)))
    return path


def test_every_metadata_record_type_and_version_matches_kafka(tmp_path):
    schemas = load_schemas("kafka-metadata").values()
    records = [(None, encode_frame(schema, version, message), 0)
               for schema in schemas for version, message, _ in generate_messages(schema)]
    client_schemas = load_schemas("kafka-clients")
    # DumpLogSegments reads each control record as version 0.
    records += [(struct.pack(">hh", 0, type_id), message, CONTROL_ATTRIBUTE) for type_id, name in CONTROL_TYPES.items()
                for version, message, _ in generate_messages(client_schemas[name]) if version == 0]
    record_kinds = compare_dumps("--cluster-metadata-decoder", [write_log(tmp_path, records)],
                                 "--cluster-metadata-decoder")
    assert len(record_kinds) == len(schemas) + len(CONTROL_TYPES)


@pytest.mark.parametrize("artifact, decoder_flag", [
    ("kafka-group-coordinator", "--offsets-decoder"),
    ("kafka-share-coordinator", "--share-group-state-decoder"),
])
def test_every_coordinator_record_type_and_version_matches_kafka(tmp_path, artifact, decoder_flag):
    schemas = load_schemas(artifact)
    records = []
    for name in (name for name in schemas if name.endswith("Key")):
        key = struct.pack(">h", schemas[name]["apiKey"]) + next(generate_messages(schemas[name]))[1]
        records += [(key, struct.pack(">h", version) + message, 0)
                    for version, message, _ in generate_messages(schemas[name.removesuffix("Key") + "Value"])]
        records.append((key, None, 0))
    assert len(compare_dumps(decoder_flag, [write_log(tmp_path, records)], decoder_flag)) >= 2


def test_every_remote_log_metadata_record_type_has_the_fields_of_its_schema(tmp_path):
    samples = [(encode_frame(schema, version, message), fields) for schema in load_schemas("kafka-storage").values()
               if "apiKey" in schema for version, message, fields in generate_messages(schema)]
    path = write_log(tmp_path, [(None, value, 0) for value, _ in samples])
    lines = parse_json_lines(run_mq("dump-log", "--json", "--remote-log-metadata-decoder", path).stdout)
    assert samples
    assert [normalize_fields(line["data"]) for line in lines if line["type"] == "record"] == [
        normalize_fields(fields) for _, fields in samples]


def test_every_transaction_record_version_has_the_fields_of_its_schema(tmp_path):
    samples = list(generate_messages(load_schemas("kafka-transaction-coordinator")["TransactionLogValue"]))
    key = struct.pack(">h", 0) + wire.encode_string("writer")
    path = write_log(tmp_path, [(key, struct.pack(">h", version) + message, 0) for version, message, _ in samples])
    lines = parse_json_lines(run_mq("dump-log", "--json", "--transaction-log-decoder", path).stdout)
    assert [normalize_fields(line["data"]) for line in lines if line["type"] == "record"] == [
        normalize_fields({"TransactionalId": "writer", **fields}) for _, _, fields in samples]
    arguments = ["--transaction-log-decoder", "--files", path]
    expected_output = run_java("org.apache.kafka.tools.DumpLogSegments", *arguments).stdout
    assert run_mq("dump-log", *arguments).stdout.split("\n") == expected_output.split("\n")
