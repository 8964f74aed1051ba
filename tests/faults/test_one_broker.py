import concurrent.futures
import contextlib
import random
import re
import shutil
import socket
import struct
import time

import pytest

from support.mq import Cluster, run_mq
from support.processes import wait_until
from support.writer import Writer, make_mq_producer_command

LARGE_VALUE_SIZE = 100_000  # Too large for the write-ahead log, so its segment is synced.


@pytest.mark.parametrize("kill_count", [15, pytest.param(100, marks=pytest.mark.long)])
def test_kills_under_load_leave_every_acknowledged_record_once_at_its_offset(tmp_path, kill_count):
    random_generator = random.Random(1)
    with Cluster(tmp_path) as broker:
        broker.create_topic("t", 3, configs={"segment.bytes": 20000})
        with Writer(make_mq_producer_command(broker.bootstrap, "t"), tmp_path) as writer:
            for _ in range(kill_count):
                writer.wait_for_acknowledgements()
                time.sleep(random_generator.uniform(0, 0.05))
                broker.kill_nodes()
                broker.start_nodes()
            lines = writer.finish_writing()
        records = broker.read_records("t")
        writer.check_acknowledged(records)
        assert len(records) == len(writer.get_acknowledged_offsets()) == len(lines)


def test_a_busy_log_is_valid_during_writes_and_after_a_kill(tmp_path):
    lines = "".join(f"{number:0999}\n" for number in range(6000))
    with Cluster(tmp_path) as broker, concurrent.futures.ThreadPoolExecutor() as executor:
        broker.create_topic("t")
        directory = broker.get_directory() / "t-0"
        produce_future = executor.submit(broker.run_mq, "produce", "t", "-X", "batch.size=3000", input=lines)
        while concurrent.futures.wait([produce_future], 0.01).not_done:
            run_mq("verify-index", directory)
        produce_future.result()
        broker.kill_nodes()
        [segment_path] = directory.glob("*.log")
        segment_size = segment_path.stat().st_size
        run_mq("verify-index", directory)
        assert run_mq("dump-log", directory, "-f", "lines").stdout == lines

        broker.start_nodes()
        assert broker.run_mq("consume", "t", "-e").stdout == lines
        broker.stop_nodes()
        assert segment_path.stat().st_size == segment_size
        assert not list(directory.glob("*.torn"))


def test_directories_that_are_not_in_the_metadata_are_kept(tmp_path):
    with Cluster(tmp_path) as broker:
        data_directory = broker.get_directory()
        shutil.copytree(data_directory / "metadata", tmp_path / "older")
        broker.run_mq("produce", "t", input="precious\n")
        broker.stop_nodes()
        shutil.copytree(tmp_path / "older", data_directory / "metadata", dirs_exist_ok=True)
        # The broker would otherwise detect the restored metadata from this file.
        (data_directory / "high-watermarks").unlink()
        (data_directory / "notes.deleted").mkdir()
        broker.start_nodes()
        [stray_directory] = data_directory.glob("t-0.*.stray")
        assert b"precious" in next(stray_directory.glob("*.log")).read_bytes()
        wait_until(lambda: stray_directory.name in broker.run_mq("cluster", "--check", check=False).stderr, "an alert")
        shutil.rmtree(stray_directory)
        wait_until(lambda: broker.run_mq("cluster", "--check", check=False).returncode == 0, "the alert to end")
        broker.stop_nodes()
        assert (data_directory / "notes.deleted").exists()


@pytest.mark.parametrize("is_topic_deleted", [False, True])
def test_a_missing_directory_is_reported_as_lost_only_if_its_partition_is_still_assigned(tmp_path, is_topic_deleted):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", input="x\n")
        broker.stop_nodes()
        watermarks_path = broker.get_directory() / "high-watermarks"
        stale_watermarks = watermarks_path.read_text()
        if is_topic_deleted:
            broker.start_nodes()
            broker.run_mq("topic", "delete", "t")
            broker.stop_nodes()
            watermarks_path.write_text(stale_watermarks)
        else:
            shutil.rmtree(broker.get_directory() / "t-0")
        broker.start_nodes()
        assert ("t-0 has lost records" in broker.read_log()) != is_topic_deleted


def make_traced_broker(directory, *options):
    return Cluster(directory, command_prefix=["strace", "-f", "-D", "-y", "-o", directory / "trace", *options])


@pytest.mark.parametrize("value_size, synced_path_pattern", [(1, r".*/write-ahead-log/\w+\.wal"),
                                                             (LARGE_VALUE_SIZE, r".*/t-0/\d+\.log")])
def test_an_acknowledgement_waits_for_its_sync(tmp_path, value_size, synced_path_pattern):
    sync_delay_option = "inject=fdatasync:delay_enter=20ms"
    with make_traced_broker(tmp_path, "-e", "trace=pwrite64,fdatasync,sendmsg", "-e", sync_delay_option) as broker:
        broker.create_topic("t")
        for acks in ["all", "1"] * 3:
            broker.run_mq("produce", "t", "--acks", acks, input="x" * value_size)
        broker.stop_nodes()
    wait_until(lambda: "+++ exited" in (tmp_path / "trace").read_text(), "the end of the trace")

    syncing_threads, has_unsynced_write, is_written, write_count = set(), False, False, 0
    for thread_id, syscall in re.findall(r"^(\d+) +(.*)", (tmp_path / "trace").read_text(), re.MULTILINE):
        if re.match(r"pwrite64\(\d+<.*/t-0/\d+\.log>", syscall):
            has_unsynced_write, is_written, write_count = True, False, write_count + 1
        if re.match(rf"pwrite64\(\d+<{synced_path_pattern}>", syscall):
            is_written = True
        elif is_written and re.match(rf"fdatasync\(\d+<{synced_path_pattern}>", syscall):
            syncing_threads.add(thread_id)
        elif syscall.startswith("sendmsg"):
            assert not has_unsynced_write, "a response was sent between a write and its sync"
        if thread_id in syncing_threads and "= 0" in syscall:
            syncing_threads.remove(thread_id)
            has_unsynced_write = False
    assert write_count == 6


def test_a_failed_sync_acknowledges_nothing(tmp_path):
    segment_path = tmp_path / "node-1/t-0/00000000000000000000.log"
    with make_traced_broker(tmp_path, "-P", segment_path, "-e", "trace=fdatasync", "-e",
                            "inject=fdatasync:error=EIO:when=1") as broker:
        broker.create_topic("t")
        completed_process = broker.run_mq("produce", "t", "-X", "delivery.timeout.ms=1500",
                                          input="x" * LARGE_VALUE_SIZE, check=False)
        assert completed_process.returncode == 1
        assert "t-0 is offline" in broker.read_log()


def open_connection(broker):
    host, port = broker.bootstrap.split(":")
    return socket.create_connection((host, int(port)), timeout=10)


def encode_request(api_key, version, body=b""):
    frame = struct.pack(">hhih", api_key, version, 7, -1) + body
    return struct.pack(">i", len(frame)) + frame


def read_response(connection):
    size = struct.unpack(">i", connection.recv(4, socket.MSG_WAITALL))[0]
    return connection.recv(size)


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_a_bad_frame_closes_only_its_connection(tmp_path):
    frames = [
        b"\x7f\xff\xff\xff", b"\xff\xff\xff\xff", b"\0\0\0\0", b"GET / HTTP/1.1\r\n\r\n",
        encode_request(999, 0), encode_request(3, 99), encode_request(3, 1, b"\x7f\xff\xff\xff"),
        encode_request(3, 1, b"\0\0\0\1\x7f\xff"),
        encode_request(0, 3, b"\xff\xff\0\1\0\0\0\0\0\0\0\1\0\1t\0\0\0\1\0\0\0\0\x7f\xff\xff\xff"),
    ]
    with Cluster(tmp_path) as broker, open_connection(broker) as other_connection:
        broker.run_mq("produce", "t", input="kept\n")
        for frame in frames:
            with open_connection(broker) as connection:
                connection.sendall(frame)
                assert is_closed(connection), frame
        other_connection.sendall(encode_request(18, 0))
        assert read_response(other_connection)[:6] == b"\0\0\0\7\0\0"
        assert [record["value"] for record in broker.read_records("t")] == ["kept"]


def test_a_frame_allocates_no_memory_for_its_declared_size(tmp_path):
    def get_virtual_memory_size(broker):
        return int(open(f"/proc/{broker.processes[1].pid}/statm").read().split()[0]) * 4096

    with Cluster(tmp_path) as broker, contextlib.ExitStack() as connections:
        broker.run_mq("topic", "list")
        initial_size = get_virtual_memory_size(broker)
        for _ in range(100):
            connections.enter_context(open_connection(broker)).sendall(struct.pack(">i", 100_000_000) + b"x" * 5000)
        broker.run_mq("topic", "list")
        assert get_virtual_memory_size(broker) - initial_size < 200_000_000


def test_a_newer_client_receives_the_supported_versions_and_stays_connected(tmp_path):
    with Cluster(tmp_path) as broker, open_connection(broker) as connection:
        connection.sendall(encode_request(18, 99, b"anything"))
        assert read_response(connection) == struct.pack(">ihihhh", 7, 35, 1, 18, 0, 5)
        connection.sendall(encode_request(18, 0))
        assert read_response(connection)[4:6] == b"\0\0"


def test_more_partitions_than_descriptors(tmp_path):
    with Cluster(tmp_path, command_prefix=["prlimit", "--nofile=128"]) as broker:
        broker.create_topic("t", 400)
        lines = "".join(f"{number}\n" for number in range(2000))
        broker.run_mq("produce", "t", input=lines)
        broker.kill_nodes()
        broker.start_nodes()
        assert sorted(int(record["value"]) for record in broker.read_records("t")) == list(range(2000))
