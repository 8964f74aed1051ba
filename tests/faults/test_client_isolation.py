"""No client behaviour or host condition affects other clients."""

import contextlib
import os
import re
import resource
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import wire
from support.mq import MQ, Cluster
from support.processes import wait_until
from support.writer import Writer, make_mq_producer_command

MIB = 1 << 20
MEMORY_LIMIT_CONFIG = {"max.connections.bytes": 32 * MIB}
# The memory limit, plus allocator overhead and the current request. Each memory test sends at least 300 MiB.
MAX_MEMORY_GROWTH = 100 * MIB
PRODUCE_KEY, FETCH_KEY, API_VERSIONS_KEY = 0, 1, 18


def make_fetch_body(topic, repeat_count=1):
    """Returns a Fetch request body that lists partition 0 repeatedly."""
    partitions = [struct.pack(">iqi", 0, 0, MIB)] * repeat_count
    return struct.pack(">iiiib", -1, 0, 1, 50 * MIB, 0) + wire.encode_single_topic(topic, partitions)


def make_produce_body(topic, batch):
    partition = struct.pack(">ii", 0, len(batch)) + batch
    return wire.encode_string(None) + struct.pack(">hi", -1, 60000) + wire.encode_single_topic(topic, [partition])


def make_slow_sync_prefix(directory, delay):
    return ["strace", "-f", "-D", "--seccomp-bpf", "-o", directory / "trace", "-e", "trace=fdatasync",
            "-P", directory / "node-1/slow-0/00000000000000000000.log", "-e", f"inject=fdatasync:delay_enter={delay}"]


def assert_serves_requests(broker, topic="bystander"):
    line = "x" * 900_000 + "\n"
    broker.run_mq("produce", topic, input=line)
    assert broker.run_mq("consume", topic, "-e", "--group", topic, "--from-beginning").stdout == line


@contextlib.contextmanager
def assert_bounded_memory(broker):
    def get_peak_memory():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{broker.processes[1].pid}/status").read_text())[1]) * 1024

    initial_peak_memory = get_peak_memory()
    yield
    assert get_peak_memory() - initial_peak_memory < MAX_MEMORY_GROWTH


@pytest.fixture
def connect():
    with contextlib.ExitStack() as exit_stack:
        yield lambda broker: exit_stack.enter_context(wire.Connection(broker.bootstrap))


def test_stalled_clients_block_no_others_and_are_served_when_they_resume(tmp_path, connect):
    with Cluster(tmp_path, configs={"num.network.threads": 1}) as broker:
        broker.run_mq("produce", "t", input="x" * 900_000)
        frame = struct.pack(">ihhih", 10, API_VERSIONS_KEY, 0, 7, -1)
        partial_requests = {split_position: connect(broker) for split_position in range(len(frame))}
        for split_position, connection in partial_requests.items():
            connection.socket.sendall(frame[:split_position])
        non_reading_client = connect(broker)
        for _ in range(50):
            non_reading_client.send_request(FETCH_KEY, 4, make_fetch_body("t"))
        assert_serves_requests(broker)
        for split_position, connection in partial_requests.items():
            connection.socket.sendall(frame[split_position:])
            assert connection.receive_response()[:2] == b"\0\0"
        assert all(len(non_reading_client.receive_response()) > 900_000 for _ in range(50))


def test_incomplete_requests_use_bounded_memory(tmp_path, connect):
    with Cluster(tmp_path, configs=MEMORY_LIMIT_CONFIG) as broker, assert_bounded_memory(broker):
        small_client = connect(broker)
        for _ in range(50):
            connect(broker).socket.sendall(struct.pack(">i", 7 * MIB) + bytes(6 * MIB))
        assert_serves_requests(broker)
        assert small_client.exchange_request(API_VERSIONS_KEY, 0, b"")
        assert "max.connections.bytes" in broker.read_log()


def test_one_request_may_exceed_the_total_memory_limit(tmp_path, connect):
    with Cluster(tmp_path, configs={"max.connections.bytes": MIB}) as broker:
        broker.create_topic("t")
        assert connect(broker).exchange_request(PRODUCE_KEY, 3, make_produce_body("t", bytes(8 * MIB)))


def test_idle_producers_release_memory_and_stay_connected(tmp_path, connect):
    with Cluster(tmp_path,
                 configs={**MEMORY_LIMIT_CONFIG, "log.sync": "false"}) as broker, assert_bounded_memory(broker):
        broker.create_topic("t")
        body = make_produce_body("t", wire.encode_batch(1, value=bytes(1_000_000)))
        producers = [connect(broker) for _ in range(60)]
        assert all(producer.exchange_request(PRODUCE_KEY, 3, body) for producer in producers * 2)


def test_unread_responses_use_bounded_memory(tmp_path, connect):
    with Cluster(tmp_path, configs=MEMORY_LIMIT_CONFIG) as broker, assert_bounded_memory(broker):
        # Larger ranges would be sent from the file and use no memory.
        broker.run_mq("produce", "t", input="x" * 20_000)
        for _ in range(30):
            non_reading_client = connect(broker)
            non_reading_client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            non_reading_client.send_request(FETCH_KEY, 4, make_fetch_body("t", 600))
            assert non_reading_client.socket.recv(1)
        assert_serves_requests(broker)


def test_responses_queued_behind_a_slow_response_use_bounded_memory(tmp_path, connect):
    with Cluster(tmp_path,
                 command_prefix=make_slow_sync_prefix(tmp_path, "2s")) as broker, assert_bounded_memory(broker):
        broker.create_topic("slow")
        broker.run_mq("produce", "t", input="x" * 20_000)
        connection = connect(broker)
        connection.send_request(PRODUCE_KEY, 3, make_produce_body("slow", wire.encode_batch()))
        for _ in range(150):
            connection.send_request(FETCH_KEY, 4, make_fetch_body("t", 100))
        assert all(connection.receive_response() for _ in range(151))


def test_producers_faster_than_the_disk_use_bounded_memory(tmp_path, connect):
    body = make_produce_body("slow", wire.encode_batch(1, value=bytes(500_000)))

    def send_produce_requests(connection):
        for _ in range(160):
            connection.send_request(PRODUCE_KEY, 3, body)
        return all(connection.receive_response()[18:20] == b"\0\0" for _ in range(160))

    with Cluster(tmp_path,
                 command_prefix=make_slow_sync_prefix(tmp_path, "1s")) as broker, assert_bounded_memory(broker):
        broker.create_topic("slow")
        with ThreadPoolExecutor() as executor:
            producer_results = executor.map(send_produce_requests, [connect(broker) for _ in range(4)])
            assert_serves_requests(broker)
            assert all(producer_results)
        assert broker.describe_topic("slow")[0]["high_watermark"] == 640
        broker.run_mq("topic", "delete", "slow")


def test_idle_connections_do_not_block_new_clients(tmp_path, connect):
    with Cluster(tmp_path, command_prefix=["prlimit", "--nofile=128"]) as broker:
        existing_connection = connect(broker)
        assert existing_connection.exchange_request(API_VERSIONS_KEY, 0, b"")
        for _ in range(300):
            connect(broker).socket.sendall(b"\0\0")
        assert_serves_requests(broker)
        assert existing_connection.exchange_request(API_VERSIONS_KEY, 0, b"")


def test_a_full_descriptor_table_only_delays_writes(tmp_path):
    with Cluster(tmp_path, configs={"metadata.log.max.entries.between.snapshots": 1}) as broker:
        broker.create_topic("t", 3, configs={"segment.bytes": 2000})
        pid = broker.processes[1].pid
        descriptor_limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        with Writer(make_mq_producer_command(broker.bootstrap, "t"),
                    tmp_path) as writer, wire.RequestClient(broker.bootstrap) as admin:
            for round_index in range(8):
                writer.wait_for_acknowledgements()
                resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, descriptor_limits[1]))
                assert admin.create_topic(f"made-{round_index}") == 0
                time.sleep(0.1)
                resource.prlimit(pid, resource.RLIMIT_NOFILE, descriptor_limits)
            lines = writer.finish_writing()
        records = broker.read_records("t")
        writer.check_acknowledged(records)
        assert len(records) == len(lines)
        assert "Too many open files" in broker.read_log()
        assert_serves_requests(broker, "made-0")


def test_a_clock_step_expires_nothing_and_causes_no_election(tmp_path):
    clock_step_path = tmp_path / "step"
    clock_step_path.touch()
    os.utime(clock_step_path, (0, 0))
    command_prefix = ["env", f"LD_PRELOAD={Path(MQ).with_name('stepped_clock.so')}", f"CLOCK_STEP={clock_step_path}"]
    configs = {"log.retention.check.interval.ms": 100, "offsets.retention.check.interval.ms": 100}
    with Cluster(tmp_path, 3, configs, command_prefix) as cluster:
        cluster.create_topic("t", configs={"segment.bytes": 20000, "message.timestamp.type": "LogAppendTime"})
        assert_serves_requests(cluster)

        def get_last_offset_days():
            return round((cluster.read_records("t")[-1]["timestamp"] / 1000 - time.time()) / 86_400)

        with Writer(make_mq_producer_command(cluster.bootstrap, "t"), tmp_path) as writer:
            for offset_days in (400, -400, 0):
                writer.wait_for_acknowledgements()
                os.utime(clock_step_path, (0, offset_days * 86_400))
                wait_until(lambda expected=offset_days: get_last_offset_days() == expected, "a stepped timestamp")
                time.sleep(0.4)
            lines = writer.finish_writing()
        records = cluster.read_records("t")
        assert [record["value"] for record in records] == lines
        timestamps = [record["timestamp"] for record in records]
        assert max(timestamps) - min(timestamps) > 799 * 86_400_000
        assert cluster.describe_topic("t")[0]["leader_epoch"] == 0
        assert_serves_requests(cluster)


def test_appends_to_a_full_disk_leave_the_network_thread(tmp_path):
    trace_path = tmp_path / "trace"
    prefix = ["strace", "-f", "-D", "--seccomp-bpf", "-o", trace_path, "-e", "trace=pwrite64",
              "-P", tmp_path / "node-1/t-0/00000000000000000000.log", "-e", "inject=pwrite64:error=ENOSPC"]
    with Cluster(tmp_path, configs={"num.network.threads": 1}, command_prefix=prefix) as broker:
        broker.create_topic("t")

        def produce_and_count_writer_threads():
            assert broker.run_mq("produce", "t", "-X", "delivery.timeout.ms=300", input="a", check=False).returncode
            return len({line.split()[0] for line in trace_path.read_text().splitlines() if "ENOSPC" in line})

        wait_until(lambda: produce_and_count_writer_threads() > 1, "a write on another thread")
