"""A broker whose latest records are only in its write-ahead log, as after a power failure."""

import os
import shutil
import subprocess
import time

import pytest

from faults.operator_steps import restore_directory
from support.mq import MQ, Cluster, run_mq
from support.processes import wait_until

BLOCK_SIZE = 4096
PATH_CHECK_INTERVAL_SECONDS = 0.25
SYNCED_LINES = "a\nb\n"
UNSYNCED_LINES = "c\nd\ne\n"


def list_write_ahead_files(broker):
    return [path for path in broker.get_directory().glob("write-ahead-log/*") if path.name != "marker.wal"]


@pytest.fixture
def killed_broker(tmp_path):
    """Its topic "old" has SYNCED_LINES in the segment. The write-ahead log has UNSYNCED_LINES of "old" and "new"."""
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "old", input=SYNCED_LINES)
        assert broker.stop_nodes() == [0]
        assert list_write_ahead_files(broker) == []
        shutil.copytree(broker.get_directory() / "old-0", tmp_path / "synced-copy")
        broker.start_nodes()
        for line in UNSYNCED_LINES.splitlines():
            for topic in ("old", "new"):
                broker.run_mq("produce", topic, input=line)
        watermarks_path = broker.get_directory() / "high-watermarks"
        wait_until(lambda: " 5\n" in watermarks_path.read_text(), "the stored high watermark")
        broker.kill_nodes()
        yield broker


def drop_unsynced_writes(broker):
    [synced_segment] = (broker.root / "synced-copy").glob("*.log")
    os.truncate(broker.get_directory() / "old-0" / synced_segment.name, synced_segment.stat().st_size)
    (broker.get_directory() / "old-0/recovery-hint").unlink(missing_ok=True)
    shutil.rmtree(broker.get_directory() / "new-0")


def test_a_start_restores_the_records(killed_broker):
    drop_unsynced_writes(killed_broker)
    killed_broker.start_nodes()
    assert killed_broker.run_mq("consume", "old", "-e").stdout == SYNCED_LINES + UNSYNCED_LINES
    assert killed_broker.run_mq("consume", "new", "-e").stdout == UNSYNCED_LINES
    killed_broker.run_mq("cluster", "--check")


def test_a_start_repairs_a_corrupt_batch(killed_broker):
    [segment_path] = killed_broker.get_directory().glob("new-0/*.log")
    expected_bytes = segment_path.read_bytes()
    segment_path.write_bytes(expected_bytes[:100] + bytes(50) + expected_bytes[150:])
    killed_broker.start_nodes()
    assert segment_path.read_bytes() == expected_bytes


def test_the_offline_tools_count_the_records_that_the_segments_lack(killed_broker):
    directory = killed_broker.get_directory()
    assert "write-ahead" not in run_mq("verify-index", directory).stderr
    drop_unsynced_writes(killed_broker)
    expected_notices = [f"{name}: 3 records from offset {offset} on only in the write-ahead log"
                        for name, offset in (("old-0", 2), ("new-0", 0))]
    diagnostics = run_mq("verify-index", directory).stderr
    assert all(notice in diagnostics for notice in expected_notices)
    dump_result = run_mq("dump-log", directory / "old-0", "-f", "lines")
    assert dump_result.stdout == SYNCED_LINES and expected_notices[0] in dump_result.stderr


def test_a_salvage_without_the_unreplayed_records_exits_1(killed_broker, tmp_path):
    directory = killed_broker.get_directory()
    run_mq("dump-log", directory / "old-0", "--salvage-to", tmp_path / "complete")
    drop_unsynced_writes(killed_broker)
    for source in (directory / "old-0", directory):
        result = run_mq("dump-log", source, "--salvage-to", tmp_path / f"copy-{source.name}", check=False)
        assert result.returncode == 1 and "omits any records that only the write-ahead log holds" in result.stderr
    assert run_mq("dump-log", tmp_path / "copy-old-0", "-f", "lines").stdout == SYNCED_LINES


@pytest.mark.parametrize("mistake", ["remove", "move", "replace"])
def test_a_running_broker_detects_the_loss_of_the_directory(tmp_path, mistake):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", input="a\n")
        directory, moved_directory = broker.get_directory() / "write-ahead-log", tmp_path / "moved"
        directory.rename(moved_directory)
        if mistake == "remove":
            shutil.rmtree(moved_directory)
        if mistake == "replace":
            shutil.copytree(moved_directory, directory)
        values = ["a"]

        def produce_and_check(predicate):
            values.append(f"value-{len(values)}")
            broker.run_mq("produce", "t", input=values[-1])
            return predicate()

        assert produce_and_check(lambda: "was removed, moved or replaced" in broker.read_log())
        wait_until(lambda: produce_and_check(
            lambda: any(values[-1].encode() in path.read_bytes() for path in list_write_ahead_files(broker))),
            "a record in the write-ahead log")
        broker.kill_nodes()
        broker.start_nodes()
        assert "is missing after a crash" not in broker.read_log()
        assert broker.run_mq("consume", "t", "-e").stdout.split() == values


@pytest.mark.parametrize("has_lost_power", [False, True])
def test_a_corrupt_block_stops_the_start_until_the_log_is_moved_away(killed_broker, has_lost_power):
    [path] = list_write_ahead_files(killed_broker)
    corrupt_bytes = bytearray(path.read_bytes())
    corrupt_bytes[2 * BLOCK_SIZE + 50] ^= 1
    path.write_bytes(corrupt_bytes)
    if has_lost_power:
        drop_unsynced_writes(killed_broker)
    result = run_mq(*killed_broker.make_command(1)[1:], check=False, timeout=30)
    assert result.returncode != 0 and f"{path.name}' is corrupt at byte {2 * BLOCK_SIZE}" in result.stderr
    assert path.read_bytes() == corrupt_bytes

    path.parent.rename(killed_broker.root / "corrupt-copy")
    killed_broker.start_nodes()
    assert "is missing after a crash" in killed_broker.read_log()
    if has_lost_power:
        killed_broker.wait_until_offline("old")
    else:
        assert killed_broker.run_mq("consume", "old", "-e").stdout == SYNCED_LINES + UNSYNCED_LINES


def test_two_corrupt_last_blocks_are_not_a_torn_tail(killed_broker):
    [path] = list_write_ahead_files(killed_broker)
    corrupt_bytes = bytearray(path.read_bytes())
    for block_number in (1, 2):
        corrupt_bytes[-block_number * BLOCK_SIZE + 50] ^= 1
    path.write_bytes(corrupt_bytes)
    result = run_mq(*killed_broker.make_command(1)[1:], check=False, timeout=30)
    assert result.returncode != 0 and f"is corrupt at byte {len(corrupt_bytes) - 2 * BLOCK_SIZE}" in result.stderr


@pytest.mark.parametrize("mistake", ["truncate", "move"])
def test_a_write_to_a_truncated_or_moved_segment_is_refused(tmp_path, mistake):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", input="a\n")
        [segment_path] = broker.get_directory().glob("t-0/*.log")
        os.truncate(segment_path, 0) if mistake == "truncate" else segment_path.parent.rename(tmp_path / "moved")
        time.sleep(PATH_CHECK_INTERVAL_SECONDS)
        assert broker.run_mq("produce", "t", "-X", "delivery.timeout.ms=1s", input="b\n", check=False).returncode == 1
        broker.wait_until_offline("t")


def test_a_truncated_segment_that_appends_extend_again_loses_no_replicated_record(tmp_path):
    lines = [f"{index:0100}\n" for index in range(3000)]
    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t", replicas=3)
        [segment_path] = cluster.get_directory(cluster.describe_topic("t")[0]["leader"]).glob("t-0/*.log")
        with subprocess.Popen([MQ, "produce", "t", "-b", cluster.bootstrap, "-X", "linger.ms=0"],
                              stdin=subprocess.PIPE, bufsize=0) as producer:
            for index, line in enumerate(lines):
                producer.stdin.write(line.encode())
                time.sleep(0.0005)
                if index == len(lines) // 2:
                    os.truncate(segment_path, 0)
        assert producer.returncode == 0
        assert cluster.run_mq("consume", "t", "-e").stdout == "".join(lines)


def test_a_replaced_directory_is_reported_as_lost_without_a_stored_watermark(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", input="a\n")
        broker.stop_nodes()
        directory, watermarks_path = broker.get_directory() / "t-0", broker.get_directory() / "high-watermarks"
        shutil.copytree(directory, tmp_path / "old-copy")
        old_watermarks = watermarks_path.read_bytes()
        broker.start_nodes()
        for value in ("x" * 100_000, "only in the write-ahead log"):
            broker.run_mq("produce", "t", input=value)
        broker.kill_nodes()
        restore_directory(tmp_path / "old-copy", directory)
        watermarks_path.write_bytes(old_watermarks)
        broker.start_nodes()
        broker.wait_until_offline("t")
        [copy_directory] = broker.get_directory().glob("t-0.*.damaged")
        assert run_mq("dump-log", copy_directory, "-f", "lines").stdout == "only in the write-ahead log\n"
        broker.run_mq("topic", "delete", "t")
        wait_until(lambda: not copy_directory.exists(), "the deletion of the copy")


def test_a_recreated_topic_inherits_no_entry(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", input="deleted\n")
        broker.run_mq("topic", "delete", "t")
        broker.create_topic("t")
        broker.kill_nodes()
        broker.start_nodes()
        assert broker.read_records("t") == []
        assert list_write_ahead_files(broker) == []


def test_many_partitions_stop_cleanly(tmp_path):
    lines = [f"{number}:{number}" for number in range(3000)]
    with Cluster(tmp_path) as broker:
        broker.create_topic("t", 300)
        broker.run_mq("produce", "t", "-K:", input="\n".join(lines))
        assert broker.stop_nodes() == [0]
        assert list_write_ahead_files(broker) == []
        segment_paths = [path for path in broker.get_directory().glob("t-*/*.log") if path.stat().st_size > 0]
        assert all(path.with_name("recovery-point").exists() for path in segment_paths)
        run_mq("verify-index", broker.get_directory())
        broker.start_nodes()
        assert sorted(broker.run_mq("consume", "t", "-e", "-f", "%k:%s\\n").stdout.split()) == sorted(lines)
