"""Tests the offline tools on an Apache Kafka data directory after a crash, with Kafka's recovery as the oracle."""

import shutil
import struct

import pytest

from support.kafka import Kafka
from support.mq import run_mq

pytestmark = pytest.mark.peers

FIRST_TIMESTAMP = 1_700_000_000_000
SEGMENT_SUFFIXES = [".log", ".index", ".timeindex"]
# The stages of a compaction that merges the first two segments. Each value has the suffix of each new file, and whether
# the old segments still exist.
SWAP_STATES = {
    "cleaned": ([".cleaned"] * 3, True),
    "half-renamed": ([".swap", ".cleaned", ".cleaned"], True),
    "swap-beside-old": ([".swap"] * 3, True),
    "swap-alone": ([".swap"] * 3, False),
    "log-installed": (["", ".swap", ".swap"], False),
}


def write_segments(kafka, topic):
    """Writes three segments of two batches each. A timestamp beyond segment.ms rolls the segment."""
    kafka.run_mq("topic", "create", topic, "--config", "segment.ms=1000", "--config", "retention.ms=-1")
    for batch_index in range(6):
        record = f'{{"value":"{batch_index}","timestamp":{FIRST_TIMESTAMP + batch_index // 2 * 5000}}}'
        kafka.run_mq("produce", topic, "-f", "json", input=record)


def interrupt_compaction(directory, state_suffixes, keeps_old_segments):
    """Writes the files of an interrupted compaction whose new segment omits the batch at offset 1."""
    first_segment, second_segment, _ = sorted(directory.glob("*.log"))
    first_batches = first_segment.read_bytes()
    time_index = struct.pack(">qi", FIRST_TIMESTAMP + 5000, 2)
    contents = [first_batches[:len(first_batches) // 2] + second_segment.read_bytes(), b"", time_index]
    for suffix, state_suffix, content in zip(SEGMENT_SUFFIXES, state_suffixes, contents, strict=True):
        if not keeps_old_segments:
            first_segment.with_suffix(suffix).unlink()
            second_segment.with_suffix(suffix).unlink()
        first_segment.with_suffix(suffix + state_suffix).write_bytes(content)


def test_the_offline_tools_read_what_kafka_recovers(tmp_path):
    with Kafka(tmp_path, 1) as kafka:
        topics = [*SWAP_STATES, "trimmed"]
        for topic in topics:
            write_segments(kafka, topic)
        kafka.run_mq("topic", "trim", "trimmed", "--before", 3)
        kafka.stop_nodes()
        [data_directory] = {path.parent for path in kafka.get_directory().rglob("trimmed-0")}
        for topic, state in SWAP_STATES.items():
            interrupt_compaction(data_directory / f"{topic}-0", *state)

        dumped_records = {topic: run_mq("dump-log", data_directory / f"{topic}-0", "-f", "lines").stdout
                          for topic in topics}
        for topic in topics:
            run_mq("verify-index", data_directory / f"{topic}-0")
            run_mq("dump-log", data_directory / f"{topic}-0", "--salvage-to", tmp_path / f"{topic}-0")
            assert run_mq("dump-log", tmp_path / f"{topic}-0", "-f", "lines").stdout == dumped_records[topic]

        directory_without_logs = tmp_path / "copy/trimmed-0"
        shutil.copytree(data_directory / "trimmed-0", directory_without_logs,
                        ignore=shutil.ignore_patterns("*.log", "*index"))
        assert run_mq("verify-index", directory_without_logs, check=False).returncode == 4

        kafka.start_nodes()
        recovered_records = {topic: kafka.run_mq("consume", topic, "-e").stdout for topic in topics}
    assert dumped_records == recovered_records
    assert {text.replace("\n", "") for text in recovered_records.values()} == {"012345", "02345", "345"}
