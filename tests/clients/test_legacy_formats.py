"""Tests message formats 0 and 1 as Apache Kafka 2.8 stores and serves them, with kcat as the oracle."""

import re
import shutil
import subprocess

import pytest

from support.kafka import OldKafka
from support.mq import Cluster, parse_json_lines, run_mq
from support.processes import wait_until

pytestmark = pytest.mark.peers

RECORD_COUNT = 300
FORMAT_VERSIONS = {0: "0.9.0", 1: "0.10.0", 2: "2.8"}
CODECS = ["none", "gzip", "snappy", "lz4"]
# For each topic: the message format, the codec, and further configs.
TOPIC_FORMATS = {
    **{f"v{magic}-{codec}": (magic, codec, {}) for magic in (0, 1) for codec in CODECS},
    **{f"append-time-{codec}": (1, codec, {"message.timestamp.type": "LogAppendTime"}) for codec in ("none", "lz4")},
    **{f"compacted-v{magic}": (magic, "gzip", {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0})
       for magic in (0, 1)},
    "upgraded": (0, "snappy", {}),
}
OUTPUT_FORMAT = "%o %T %k=%s\n"


def produce_records(kafka, topic, codec):
    """Every third record has the same key, so compaction leaves gaps inside the wrappers."""
    lines = "".join(f"key-{i if i % 3 else 'same'}:value-{i}-{'x' * 40}\n" for i in range(RECORD_COUNT))
    subprocess.run(["kcat", "-P", "-b", kafka.bootstrap, "-t", topic, "-K:", "-z", codec, "-X", "batch.num.messages=10",
                    "-X", "linger.ms=100"], input=lines, text=True, check=True, timeout=120)


def read_with_kcat(kafka, topic):
    return subprocess.run(["kcat", "-C", "-b", kafka.bootstrap, "-t", topic, "-eq", "-f", OUTPUT_FORMAT, "-X",
                           "fetch.wait.max.ms=10"], capture_output=True, text=True, check=True, timeout=120).stdout


def dump_batches(directory):
    return parse_json_lines(run_mq("dump-log", "--json", directory).stdout)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    broker_configs = {"log.cleaner.backoff.ms": 100, "log.cleaner.dedupe.buffer.size": 1 << 21}
    with OldKafka(tmp_path_factory.mktemp("kafka"), "2.8", configs=broker_configs) as kafka:
        for topic, (magic, codec, configs) in TOPIC_FORMATS.items():
            kafka.create_topic(topic, configs={"message.format.version": FORMAT_VERSIONS[magic],
                                               "segment.bytes": 3000,
                                               "index.interval.bytes": 300, **configs})
            produce_records(kafka, topic, codec)

        def has_written_format(magic):
            produce_records(kafka, "upgraded", "snappy")
            return dump_batches(kafka.get_directory() / "upgraded-0")[-1]["magic"] == magic

        for magic in (1, 2):
            kafka.run_mq("topic", "alter", "upgraded", "--config", f"message.format.version={FORMAT_VERSIONS[magic]}")
            wait_until(lambda magic=magic: has_written_format(magic), f"format {magic}")
        for topic in ("compacted-v0", "compacted-v1"):
            wait_until(lambda topic=topic: is_compacted(kafka, topic), f"compaction of {topic}", poll_interval=0.2)
        yield kafka


def is_compacted(kafka, topic):
    """Returns whether the cleaner has reached the active segment, so that the log no longer changes."""
    active_base_offset = int(max((kafka.get_directory() / f"{topic}-0").glob("*.log")).stem)
    checkpoint = (kafka.get_directory() / "cleaner-offset-checkpoint").read_text()
    return f"{topic} 0 {active_base_offset}\n" in checkpoint


@pytest.fixture(scope="module")
def kcat_records(kafka):
    """kcat prints timestamp 0 for a message of format 0, which has none. mq prints -1, as Kafka's own tools do."""
    return {topic: re.sub(r"(?m)^(\d+) 0 ", r"\1 -1 ", read_with_kcat(kafka, topic)) for topic in TOPIC_FORMATS}


@pytest.mark.parametrize("topic", TOPIC_FORMATS)
def test_consume_reads_what_kcat_reads(kafka, kcat_records, topic):
    lines = kcat_records[topic].splitlines(keepends=True)
    assert len(lines) < RECORD_COUNT if topic.startswith("compacted") else len(lines) >= RECORD_COUNT
    assert kafka.run_mq("consume", topic, "-e", "-f", OUTPUT_FORMAT).stdout == kcat_records[topic]
    # `start_offset` is inside a wrapper, and the fetch size ends each fetch with a partial message.
    start_offset = lines[17].split()[0]
    result = kafka.run_mq("consume", topic, "-e", "-f", OUTPUT_FORMAT, "--from", start_offset, "-X",
                          "max.partition.fetch.bytes=1111")
    assert result.stdout == "".join(lines[17:])


@pytest.mark.parametrize("topic", TOPIC_FORMATS)
def test_dump_log_reads_what_kcat_reads(kafka, kcat_records, topic):
    directory = kafka.get_directory() / f"{topic}-0"
    assert run_mq("dump-log", directory, "-f", OUTPUT_FORMAT).stdout == kcat_records[topic]
    lines = kcat_records[topic].splitlines(keepends=True)
    assert run_mq("dump-log", directory, "-f", OUTPUT_FORMAT, "--from",
                  lines[170].split()[0]).stdout == "".join(lines[170:])
    assert run_mq("dump-log", directory, "-f", "json").stdout == kafka.run_mq("consume", topic, "-e", "-f",
                                                                              "json").stdout

    magic, codec, _ = TOPIC_FORMATS[topic]
    batches = dump_batches(directory)
    assert {batch["magic"] for batch in batches} == ({0, 1, 2} if topic == "upgraded" else {magic})
    assert codec in {batch["compression"] for batch in batches}
    assert sum(batch["size"] for batch in batches) == sum(segment_file.stat().st_size
                                                          for segment_file in directory.glob("*.log"))


def test_verify_index_accepts_every_partition(kafka):
    check_results = parse_json_lines(run_mq("verify-index", "--json", kafka.get_directory()).stdout)
    assert [line.get("verdict") for line in check_results] == ["sound"] * len(check_results)
    assert len(check_results) >= len(TOPIC_FORMATS)


def test_verify_index_finds_an_incomplete_time_index(kafka, tmp_path):
    copied_directory = shutil.copytree(kafka.get_directory() / "v1-none-0", tmp_path / "v1-none-0")
    # With a topic id and no leader-epoch-checkpoint, the directory must not be treated as a new mq partition.
    (copied_directory / "partition.metadata").write_text("version: 0\ntopic_id: bXEtdGVzdHMta2Fma2EtMQ")
    min(copied_directory.glob("*.timeindex")).write_bytes(b"")
    assert run_mq("verify-index", copied_directory, check=False).returncode == 3


@pytest.mark.parametrize("topic", ["v0-none", "v1-lz4"])
def test_verify_index_rebuilds_indexes(kafka, tmp_path, topic):
    copied_directory = shutil.copytree(kafka.get_directory() / f"{topic}-0", tmp_path / f"{topic}-0")
    for index_path in copied_directory.glob("*index"):
        index_path.unlink()
    assert run_mq("verify-index", copied_directory, check=False).returncode == 3
    run_mq("verify-index", "--repair", copied_directory)
    run_mq("verify-index", copied_directory)


@pytest.mark.parametrize("topic", ["v0-lz4", "v1-none", "append-time-lz4"])
def test_consume_copies_to_another_topic(kafka, kcat_records, topic):
    kafka.create_topic(f"copy-{topic}")
    kafka.run_mq("consume", topic, "-e", "--to", f"copy-{topic}")
    copied_records = read_with_kcat(kafka, f"copy-{topic}")
    if TOPIC_FORMATS[topic][0] == 0:  # A record without a timestamp gets the time of the copy.
        copied_records = re.sub(r"(?m)^(\d+) \d{13} ", r"\1 -1 ", copied_records)
    assert copied_records == kcat_records[topic]


@pytest.mark.parametrize("topic", ["v0-none", "v1-gzip", "upgraded"])
def test_mq_serves_the_recovered_copy_of_a_corrupt_log(kafka, kcat_records, tmp_path, topic):
    copied_directory = shutil.copytree(kafka.get_directory() / f"{topic}-0", tmp_path / f"{topic}-0")
    corrupt_batch = dump_batches(copied_directory)[3]
    with open(corrupt_batch["file"], "r+b") as segment_file:
        segment_file.seek(corrupt_batch["position"] + corrupt_batch["size"] - 12)
        segment_file.write(b"corrupt")
    assert run_mq("verify-index", copied_directory, check=False).returncode == 4
    assert run_mq("dump-log", copied_directory, "--salvage-to", tmp_path / "salvaged", check=False).returncode == 4

    with Cluster(tmp_path / "mq") as cluster:
        cluster.create_topic(topic)
        cluster.stop_nodes()
        directory = cluster.get_directory() / f"{topic}-0"
        shutil.copy(directory / "partition.metadata", tmp_path / "salvaged")
        shutil.rmtree(directory)
        shutil.move(tmp_path / "salvaged", directory)
        cluster.start_nodes()
        lost_offsets = range(corrupt_batch["base_offset"], corrupt_batch["last_offset"] + 1)
        expected_lines = [line for line in kcat_records[topic].splitlines() if int(line.split()[0]) not in lost_offsets]
        assert read_with_kcat(cluster, topic).splitlines() == expected_lines
