"""Compares mq's offline tools with Kafka's DumpLogSegments on the files of both brokers."""

import re
from pathlib import Path

import pytest

from support.kafka import Kafka, run_java
from support.mq import Cluster, parse_json_lines, run_mq
from support.processes import wait_until
from support.writer import Writer, make_mq_producer_command

pytestmark = pytest.mark.peers

SEGMENTS_PROGRAM = Path(__file__).with_name("java") / "Segments.java"
TOPICS = ["plain", "idempotent", "gzip", "snappy", "lz4", "zstd", "transactional", "compacted"]
BROKER_CONFIGS = {"log.cleaner.backoff.ms": 100, "offsets.topic.num.partitions": 1,
                  "transaction.state.log.num.partitions": 1}
KAFKA_CONFIGS = {**BROKER_CONFIGS, "log.cleaner.dedupe.buffer.size": 1 << 21}
BATCH_FIELDS = {
    "baseOffset": "base_offset", "lastOffset": "last_offset", "count": "count", "baseSequence": "base_sequence",
    "lastSequence": "last_sequence", "producerId": "producer_id", "producerEpoch": "producer_epoch",
    "partitionLeaderEpoch": "leader_epoch", "isTransactional": "transactional", "isControl": "control",
    "position": "position", "CreateTime": "max_timestamp", "size": "size", "compresscodec": "compression", "crc": "crc",
    "isvalid": "crc_ok",
}
ENTRY_FIELDS = {
    ".index": {"offset": "offset", "position": "position"},
    ".timeindex": {"timestamp": "timestamp", "offset": "offset"},
    ".txnindex": {"producerId": "producer_id", "firstOffset": "first_offset", "lastOffset": "last_offset",
                  "lastStableOffset": "last_stable_offset"},
    ".snapshot": {"producerId": "producer_id", "producerEpoch": "producer_epoch",
                  "coordinatorEpoch": "coordinator_epoch", "lastTimestamp": "timestamp"},
}


def dump_segments(*arguments):
    return parse_json_lines(run_mq("dump-log", "--json", *arguments).stdout)


@pytest.fixture(scope="module", params=["kafka", "mq"])
def directories(request, tmp_path_factory):
    """Returns the data directories of two brokers that replicate the same partitions. Kafka is stopped with SIGKILL."""
    root = tmp_path_factory.mktemp(request.param)
    is_kafka = request.param == "kafka"
    brokers = Kafka(root, 2, KAFKA_CONFIGS) if is_kafka else Cluster(root, 2, BROKER_CONFIGS)
    directories = [brokers.get_directory(node) for node in brokers.ids]
    with brokers:
        run_java(SEGMENTS_PROGRAM, brokers.bootstrap, 2,
                 *(("segment.ms", 700) if is_kafka else ("segment.bytes", 4096)))
        for partition_directory in directories:
            wait_until(lambda: any("delete_horizon" in batch
                                   for batch in dump_segments(partition_directory / "compacted-0")), "compaction")
            run_mq("verify-index", partition_directory)
        if not is_kafka:
            assert brokers.stop_nodes() == [0, 0]
    return directories


@pytest.fixture(scope="module")
def kafka_dump(directories):
    """Returns the DumpLogSegments output lines of each file as dicts, and asserts that the tool reports no error."""
    files = [path for directory in directories for topic in TOPICS for path in sorted(directory.glob(f"{topic}-0/0*"))
             if path.suffix in [".log", *ENTRY_FIELDS] and path.stat().st_size < 1 << 20]
    completed_process = run_java("org.apache.kafka.tools.DumpLogSegments", "--print-data-log", "--files",
                                 ",".join(map(str, files)))
    assert re.findall(".*(?:mismatch|out of order|not found|invalid|exception).*", completed_process.stdout, re.I) == []
    # DumpLogSegments warns of an offset gap at the start of every segment after the first, even in Kafka's files.
    # Compacted segments have actual gaps.
    warning_pattern = r"SLF4J.*|Non-consecutive offsets in (.*/compacted-0/.*(\n  .*)+|.*\n  -1 is followed by \d+)"
    assert re.sub(warning_pattern, "", completed_process.stderr).strip() == ""
    sections = (section.splitlines() for section in completed_process.stdout.split("Dumping ")[1:])
    lines_by_file = {Path(lines[0]): [dict(re.findall(r"(\w+): (\S*)", line)) for line in lines[1:]]
                     for lines in sections}
    assert list(lines_by_file) == files
    return lines_by_file


def to_kafka_fields(line, fields):
    return {kafka_name: str(line[mq_name]).lower() for kafka_name, mq_name in fields.items()}


def test_every_partition_is_valid(directories):
    check_results = parse_json_lines(run_mq("verify-index", "--json", *directories).stdout)
    assert {line.get("verdict") for line in check_results} == {"sound"}
    results_by_partition = {Path(line["path"]).name: line for line in check_results}
    assert all(results_by_partition[f"{topic}-0"]["segments"] > 1 for topic in TOPICS)


def test_the_replicas_are_identical(directories):
    lines = parse_json_lines(run_mq("verify-index", "--json", "--compare", *directories).stdout)
    assert sum(line.get("agree", False) for line in lines) >= len(TOPICS)


def test_both_tools_dump_the_same_batches_and_records(kafka_dump):
    codecs = set()
    for path in (path for path in kafka_dump if path.suffix == ".log"):
        kafka_lines = [line for line in kafka_dump[path] if "CreateTime" in line]
        mq_lines = dump_segments("--records", path)
        assert len(mq_lines) == len(kafka_lines), path
        for line, kafka_line in zip(mq_lines, kafka_lines):
            if line["type"] == "batch":
                assert to_kafka_fields(line, BATCH_FIELDS) == {name: kafka_line[name] for name in BATCH_FIELDS}
                codecs.add(line["compression"])
                continue
            assert (line["offset"], line["timestamp"]) == (int(kafka_line["offset"]), int(kafka_line["CreateTime"]))
            assert line.get("marker", "").upper() == kafka_line.get("endTxnMarker", "")
            assert (line.get("key"), line.get("value")) == (kafka_line.get("key"), kafka_line.get("payload"))
            assert f"[{','.join(header['key'] for header in line.get('headers', []))}]" == kafka_line["headerKeys"]
    assert codecs == {"none", "gzip", "snappy", "lz4", "zstd"}


@pytest.mark.parametrize("suffix", ENTRY_FIELDS)
def test_both_tools_dump_the_same_index_entries(kafka_dump, suffix):
    fields = ENTRY_FIELDS[suffix]
    compared_count = 0
    for path in (path for path in kafka_dump if path.suffix == suffix):
        kafka_lines = [{name: line[name] for name in fields} for line in kafka_dump[path] if set(fields) <= set(line)]
        assert [to_kafka_fields(line, fields) for line in dump_segments(path)] == kafka_lines, path
        compared_count += len(kafka_lines)
    assert compared_count >= 10


def test_aborted_records_are_omitted_unless_requested(directories):
    def parse_numbers(*arguments):
        records = parse_json_lines(run_mq("dump-log", directories[0] / "transactional-0", "-f", "json",
                                          *arguments).stdout)
        return [int(record["value"].split("-")[1]) for record in records if record["value"]]

    assert parse_numbers("--include-aborted") == [i for i in range(600) if i % 37]
    assert parse_numbers() == [i for i in range(600) if i % 37 and i // 20 % 3 != 1]


def test_compaction_kept_the_latest_committed_values(directories):
    expected_values = {f"key-{i % 90}": i if i % 37 else None for i in range(600) if i // 20 % 3 != 1}
    for directory in directories:
        records = parse_json_lines(run_mq("dump-log", directory / "compacted-0", "-f", "json").stdout)
        assert {record["key"]: record["value"] and int(record["value"].split("-")[1])
                for record in records} == expected_values
        assert len(records) < 400


def test_the_internal_topics_are_decoded(directories):
    lines = dump_segments(*(partition_directory for directory in directories
                            for partition_directory in directory.glob("__*_*t*-0")))
    commit_record = next(line for line in lines if line.get("kind") == "offset_commit")
    assert (commit_record["group"], commit_record["topic"], commit_record["partition"],
            commit_record["committed"]) == ("readers", "plain", 0, 7)
    assert any(line.get("kind") == "group" and line["members"] for line in lines)
    states = {line["state"] for line in lines if line.get("transactional_id") == "writer"}
    assert {"Ongoing", "PrepareAbort", "CompleteCommit"} <= states


def test_kafka_reads_the_newest_segment_of_a_busy_partition(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.create_topic("t")
        segment_path = broker.get_directory() / "t-0/00000000000000000000.log"
        with Writer(make_mq_producer_command(broker.bootstrap, "t"), tmp_path, "x" * 200) as writer:
            wait_until(lambda: segment_path.stat().st_size > 5 << 20, "5 MiB of small appends")
            acknowledged_count = len(writer.get_acknowledged_offsets())
            output = run_java("org.apache.kafka.tools.DumpLogSegments", "--files", segment_path).stdout
    assert "isvalid: false" not in output
    assert sum(map(int, re.findall(r" count: (\d+)", output))) >= acknowledged_count
