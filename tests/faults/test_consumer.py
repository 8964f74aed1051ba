"""`mq consume` skips no record, and commits no unread record, even if the log changes concurrently."""

import contextlib
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import threading

import pytest

from support.kafka import Kafka
from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until

FETCH_KEY, LIST_OFFSETS_KEY, OFFSET_COMMIT_KEY, TXN_OFFSET_COMMIT_KEY = 1, 2, 8, 28
# The position of the fetch offset in a Fetch request of version 12 or later for one partition.
FETCH_OFFSET_SLICE = slice(-29, -21)
# The position of the first partition's error code in a Fetch response of version 13 or later.
PARTITION_ERROR_SLICE = slice(37, 39)
# The position of the current leader epoch in a ListOffsets request of version 10 or 11 for one partition.
LEADER_EPOCH_SLICE = slice(-19, -15)
# The position of the member epoch in flexible request versions, with the client id "mq", and a group and a
# transactional id of one character.
MEMBER_EPOCH_SLICES = {OFFSET_COMMIT_KEY: slice(15, 19), TXN_OFFSET_COMMIT_KEY: slice(27, 31)}


class ProxyHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.response_interceptors = {}  # Keyed by correlation id.
        with contextlib.suppress(OSError), socket.create_connection(self.server.broker_address) as broker_socket:
            threading.Thread(target=self.forward_responses, args=[broker_socket], daemon=True).start()
            while size_prefix := self.rfile.read(4):
                request = bytearray(self.rfile.read(int.from_bytes(size_prefix)))
                if interceptor := self.server.interceptors.get(int.from_bytes(request[:2])):
                    self.response_interceptors[bytes(request[4:8])] = interceptor(request)
                broker_socket.sendall(size_prefix + request)
            broker_socket.shutdown(socket.SHUT_RDWR)

    def forward_responses(self, broker_socket):
        with contextlib.suppress(OSError), broker_socket.makefile("rb") as responses:
            while size_prefix := responses.read(4):
                response = bytearray(responses.read(int.from_bytes(size_prefix)))
                if interceptor := self.response_interceptors.pop(bytes(response[:4]), None):
                    interceptor(response)
                self.request.sendall(size_prefix + response)
        with contextlib.suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def proxied_broker(tmp_path):
    """A broker that advertises a proxy, which calls `interceptors[api_key]` with each request before forwarding it.
    If the interceptor returns a function, the proxy calls that function with the response."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ProxyHandler) as proxy:
        proxy.daemon_threads = True
        broker = Cluster(tmp_path, 1, {"advertise": f"127.0.0.1:{proxy.server_address[1]}"})
        proxy.broker_address = ("127.0.0.1", int(broker.bootstrap.split(":")[1]))
        proxy.interceptors = broker.interceptors = {}
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with broker:
            yield broker
        proxy.shutdown()


def make_lines(start, end):
    return "".join(f"{number}\n" for number in range(start, end))


def get_committed_offsets(broker):
    rows = parse_json_lines(broker.run_mq("group", "describe", "g", "--json", check=False).stdout)
    return [row["committed"] for row in rows]


@contextlib.contextmanager
def start_consumer(broker, *arguments):
    command = [MQ, "consume", "t", "-b", broker.bootstrap, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as consumer:
        try:
            yield consumer
        finally:
            consumer.kill()


def read_lines(consumer, line_count):
    return "".join(consumer.stdout.readline() for _ in range(line_count))


def produce_with_backup(broker, backup_directory, end):
    """Produces the values up to `end`, and copies the partition directory at offset 10."""
    broker.run_mq("produce", "t", input=make_lines(0, 10))
    broker.stop_nodes()
    shutil.copytree(broker.get_directory() / "t-0", backup_directory)
    broker.start_nodes()
    broker.run_mq("produce", "t", input=make_lines(10, end))


def restore_backup(broker, backup_directory):
    broker.stop_nodes()
    shutil.rmtree(broker.get_directory() / "t-0")
    shutil.copytree(backup_directory, broker.get_directory() / "t-0")
    broker.start_nodes()
    if isinstance(broker, Cluster):
        broker.elect_unclean_leader("t")


def test_empty_fetch_responses_do_not_advance_the_position(proxied_broker):
    broker = proxied_broker
    broker.run_mq("produce", "t", input=make_lines(0, 100))
    fetch_offsets = []

    def redirect_first_fetches_to_end(request):
        fetch_offsets.append(int.from_bytes(request[FETCH_OFFSET_SLICE]))
        if len(fetch_offsets) <= 4:
            request[FETCH_OFFSET_SLICE] = struct.pack(">q", 100)

    broker.interceptors[FETCH_KEY] = redirect_first_fetches_to_end
    assert broker.run_mq("consume", "t", "-g", "g", "-e", "-X", "fetch.max.wait.ms=20").stdout == make_lines(0, 100)
    assert fetch_offsets[:5] == [0] * 5


@pytest.mark.parametrize("arguments", [("-e", "-X", "request.timeout.ms=2s"), ("--timeout", "2s")])
def test_a_partition_that_returns_only_empty_responses_is_a_failure(proxied_broker, arguments):
    broker = proxied_broker
    broker.run_mq("produce", "t", input=make_lines(0, 100))

    def redirect_fetch_to_end(request):
        request[FETCH_OFFSET_SLICE] = struct.pack(">q", 100)

    broker.interceptors[FETCH_KEY] = redirect_fetch_to_end
    result = broker.run_mq("consume", "t", "-g", "g", "-X", "fetch.max.wait.ms=20", *arguments, check=False)
    assert result.returncode == 1 and "no records at offset 0, although the end offset is 100" in result.stderr
    assert get_committed_offsets(broker) == [0]


@pytest.mark.parametrize(("api_key", "arguments"), [
    (FETCH_KEY, ()), (OFFSET_COMMIT_KEY, ()), (TXN_OFFSET_COMMIT_KEY, ("--to", "copy", "--transactional-id", "x"))])
def test_a_recreated_topic_does_not_inherit_a_commit(proxied_broker, api_key, arguments):
    broker = proxied_broker
    broker.run_mq("produce", "t", input=make_lines(0, 100))
    is_recreated = threading.Event()

    def recreate_topic(request):
        if api_key == FETCH_KEY and int.from_bytes(request[FETCH_OFFSET_SLICE]) < 100:
            return
        broker.interceptors.clear()
        broker.run_mq("topic", "delete", "t")
        broker.run_mq("produce", "t", input=make_lines(1000, 1150))
        is_recreated.set()

    broker.interceptors[api_key] = recreate_topic
    with start_consumer(broker, "-g", "g", "-X", "auto.commit.interval.ms=2s", *arguments) as consumer:
        _, stderr = consumer.communicate(timeout=30)
    assert is_recreated.is_set()
    assert consumer.returncode == 1 and "has been deleted" in stderr
    assert broker.run_mq("consume", "t", "-g", "g", "-e").stdout == make_lines(1000, 1150)


def test_a_fetch_is_retried_after_an_unknown_server_error(proxied_broker):
    broker = proxied_broker
    broker.run_mq("produce", "t", input=make_lines(0, 100))

    def set_error(response):
        broker.interceptors.clear()
        response[PARTITION_ERROR_SLICE] = struct.pack(">h", -1)

    broker.interceptors[FETCH_KEY] = lambda _: set_error
    assert broker.run_mq("consume", "t", "-e").stdout == make_lines(0, 100)
    assert not broker.interceptors


def test_list_offsets_has_the_leader_epoch_that_fences_a_former_leader(proxied_broker):
    broker = proxied_broker
    broker.run_mq("produce", "t", input="a\n")
    epochs = set()
    broker.interceptors[LIST_OFFSETS_KEY] = lambda request: epochs.add(
        int.from_bytes(request[LEADER_EPOCH_SLICE], signed=True))
    broker.run_mq("consume", "t", "-e")
    assert epochs == {0}


@pytest.mark.parametrize(("api_key", "arguments"), [
    (OFFSET_COMMIT_KEY, ()), (TXN_OFFSET_COMMIT_KEY, ("--to", "copy", "--transactional-id", "x"))])
def test_a_commit_with_a_stale_member_epoch_is_retried(proxied_broker, api_key, arguments):
    broker = proxied_broker
    broker.run_mq("produce", "t", input=make_lines(0, 100))
    broker.create_topic("other")

    def raise_group_epoch(request):
        broker.interceptors.clear()
        broker.run_mq("consume", "other", "-g", "g", "-e")
        # The broker would accept the former epoch for a partition that has not moved.
        request[MEMBER_EPOCH_SLICES[api_key]] = struct.pack(">i", 0)

    broker.interceptors[api_key] = raise_group_epoch
    result = broker.run_mq("consume", "t", "-g", "g", "-e", "-X", "group.protocol=consumer", *arguments)
    assert result.stderr == "" and not broker.interceptors
    assert sorted(get_committed_offsets(broker)) == [0, 100]


def test_a_transactional_commit_has_the_leader_epoch(tmp_path):
    arguments = ("consume", "t", "-g", "g", "-e", "--to", "copy", "--transactional-id", "x")
    with Cluster(tmp_path) as broker:
        produce_with_backup(broker, tmp_path / "backup", 100)
        broker.run_mq(*arguments)
        restore_backup(broker, tmp_path / "backup")
        broker.run_mq("produce", "t", input=make_lines(1000, 1150))
        assert "offsets 10 to 99 were lost" in broker.run_mq(*arguments).stderr


def test_records_that_are_left_in_a_socket_are_not_committed(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", input=make_lines(0, 100))
        broker.run_mq("consume", "t", "-g", "g", "-n", 1)
        reader, writer = socket.socketpair()
        with reader, writer:
            consumer = subprocess.Popen([MQ, "consume", "t", "-b", broker.bootstrap, "-g", "g", "-e"], stdout=writer)
            assert reader.recv(2) == b"1\n"
        assert consumer.wait(30) == 141
        assert get_committed_offsets(broker) == [1]


@pytest.mark.parametrize("broker_class", [Cluster, pytest.param(Kafka, marks=pytest.mark.peers)])
def test_a_truncation_is_reported_and_no_new_record_is_skipped(tmp_path, broker_class):
    with broker_class(tmp_path) as broker:
        produce_with_backup(broker, tmp_path / "backup", 100)
        assert broker.run_mq("consume", "t", "-g", "g", "-e").stdout == make_lines(0, 100)
        with start_consumer(broker, "--from-beginning", "-n", 250, "--timeout", "5m") as consumer:
            assert read_lines(consumer, 100) == make_lines(0, 100)
            consumer.send_signal(signal.SIGSTOP)
            restore_backup(broker, tmp_path / "backup")
            broker.run_mq("produce", "t", input=make_lines(1000, 1150))
            consumer.send_signal(signal.SIGCONT)
            stdout, stderr = consumer.communicate(timeout=60)
        assert stdout == make_lines(1000, 1150)
        assert consumer.returncode == 1 and "offsets 10 to 99 were lost" in stderr

        result = broker.run_mq("consume", "t", "-g", "g", "-e", check=False)
        assert result.stdout == make_lines(1000, 1150) and "offsets 10 to 99 were lost" in result.stderr
        # Only Kafka reuses the offsets, and so invalidates the commit.
        assert result.returncode == (1 if broker_class is Kafka else 0)
        assert broker.run_mq("consume", "t", "-g", "g", "-e").stdout == ""


def test_a_truncation_between_the_position_and_the_end_is_reported(proxied_broker, tmp_path):
    broker = proxied_broker
    produce_with_backup(broker, tmp_path / "backup", 100)
    is_fetching, is_restored = threading.Event(), threading.Event()

    def delay_fetch(_):
        is_fetching.set()
        is_restored.wait(60)

    broker.interceptors[FETCH_KEY] = delay_fetch
    with start_consumer(broker, "-e") as consumer:
        assert is_fetching.wait(30)
        restore_backup(broker, tmp_path / "backup")
        is_restored.set()
        stdout, stderr = consumer.communicate(timeout=60)
    assert stdout == make_lines(0, 10)
    assert consumer.returncode == 1 and "offsets 10 to 99 were lost" in stderr


def test_a_new_leader_epoch_without_truncation_is_no_failure(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.create_topic("t")
        with start_consumer(broker, "--from-beginning", "-n", 20) as consumer:
            for start in (0, 10):
                wait_until(lambda: broker.describe_topic("t")[0]["leader"] == 1, "the partition's leader")
                broker.stop_nodes()
                broker.start_nodes()
                broker.run_mq("produce", "t", input=make_lines(start, start + 10))
                assert read_lines(consumer, 10) == make_lines(start, start + 10)
            assert consumer.wait(30) == 0
