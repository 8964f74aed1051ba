"""Imports of directories whose broker has crashed."""

import os
import shutil

import pytest

from support.mirror import ServedDirectory, produce_numbers, read_committed_records, run_mirror
from support.mq import Cluster, run_mq
from support.processes import wait_until
from support.wire import parse_batches

FIRST_SEGMENT = "00000000000000000000.log"


def test_records_that_are_only_in_the_write_ahead_log_are_copied(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", 4)
        for first_number in range(0, 100, 20):
            produce_numbers(source, "t", range(first_number, first_number + 20))
        expected = read_committed_records(source, "t")
    # A power failure loses the bytes that were synced only in the write-ahead log.
    segment = max(source.get_directory().glob(f"t-*/{FIRST_SEGMENT}"), key=lambda path: path.stat().st_size)
    *_, (last_header, last_body) = parse_batches(segment.read_bytes().rstrip(b"\0") + b"\0")
    assert any(last_body in path.read_bytes() for path in source.get_directory().glob("write-ahead-log/*"))
    os.truncate(segment, segment.read_bytes().index(last_body) + last_header.length // 4 - 61)
    assert run_mirror(source.get_directory(), tmp_path / "import") == {"t": 100}
    with ServedDirectory(tmp_path / "import") as imported:
        assert read_committed_records(imported, "t") == expected


@pytest.mark.parametrize("lost_part", ["contents", "files", "directory"])
def test_a_partition_that_was_never_synced_is_copied(tmp_path, lost_part):
    with Cluster(tmp_path / "source") as source:
        source.run_mq("produce", "t", input="a\nb\nc\n")
    directory = source.get_directory() / "t-0"
    if lost_part == "directory":
        shutil.rmtree(directory)
    for path in directory.glob("*"):
        os.truncate(path, 0) if lost_part == "contents" else path.unlink()
    assert run_mirror(source.get_directory(), tmp_path / "import") == {"t": 3}


def test_a_write_ahead_log_that_is_missing_after_a_crash_is_reported(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.run_mq("produce", "t", input="a\n")
        watermarks_path = source.get_directory() / "high-watermarks"
        wait_until(lambda: watermarks_path.exists() and watermarks_path.read_text().endswith(" 1\n"),
                   "the stored high watermark")
    assert "missing" not in run_mq("mirror", source.get_directory(), tmp_path / "first").stderr
    shutil.rmtree(source.get_directory() / "write-ahead-log")
    assert "is missing after a crash" in run_mq("mirror", source.get_directory(), tmp_path / "second").stderr


def test_an_acknowledged_commit_without_markers_is_copied(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t")
        produce_numbers(source, "t", range(5), "--transactional-id", "writer")
        wait_until(lambda: "CompleteCommit" in source.run_mq("transaction", "list").stdout, "the end of the commit")
        source.stop_nodes()
    # The last batches are the marker and the state CompleteCommit.
    for pattern in ("t-0", "__transaction_state-*"):
        for segment in source.get_directory().glob(f"{pattern}/{FIRST_SEGMENT}"):
            sizes = [12 + header.length for header, _ in parse_batches(segment.read_bytes())]
            copy = tmp_path / "crashed" / segment.parent.name / segment.name
            copy.parent.mkdir(parents=True)
            copy.write_bytes(segment.read_bytes()[:sum(sizes[:-1])])
    assert run_mirror(tmp_path / "crashed", tmp_path / "import") == {"t": 5}
    for segment in tmp_path.glob("crashed/__transaction_state-*/*.log"):
        os.truncate(segment, 0)
    assert run_mirror(tmp_path / "crashed", tmp_path / "undecided") == {"t": 0}
