"""Requests above each limit are rejected, tested with a broker memory limit and a short client timeout."""

import contextlib
import gzip
import resource
import struct
import subprocess

import pytest

from support.mq import MQ, Cluster
from support.processes import wait_until
from support.wire import (
    GZIP,
    RequestClient,
    encode_array,
    encode_batch,
    encode_record,
    encode_single_topic,
    encode_string,
)

MEMORY_LIMIT_BYTES = 1 << 30
TIMEOUT_SECONDS = 20
(MESSAGE_TOO_LARGE, METADATA_TOO_LARGE, COMMIT_TOO_LARGE, POLICY_VIOLATION, INVALID_TRANSACTION_TIMEOUT,
 GROUP_MAX_SIZE_REACHED) = 10, 12, 28, 44, 50, 81
MAX_ELEMENTS = 1_000_000


@contextlib.contextmanager
def start_limited_broker(directory, configs=None):
    """Yields a broker with the topic "t", and a connection. The broker must still serve requests on exit."""
    with Cluster(directory, 1, {"num.network.threads": 1, **(configs or {})}) as broker:
        resource.prlimit(broker.processes[1].pid, resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
        with RequestClient(broker.bootstrap, timeout=TIMEOUT_SECONDS) as client:
            client.find_coordinators()
            assert client.create_topic("t") == 0
            yield broker, client
        broker.run_mq("produce", "t", input="last")
        assert broker.read_records("t", "--from", "-1")[0]["value"] == "last"


def test_an_oversized_request_is_rejected_by_its_size_prefix(tmp_path):
    with start_limited_broker(tmp_path) as (broker, client):
        assert client.exchange_request(18, 0, bytes((100 << 20) - 14)) is not None
        client.socket.sendall(struct.pack(">i", (100 << 20) + 1))
        assert client.receive_response() is None
        wait_until(lambda: "104857601 bytes is over the limit of 104857600" in broker.read_log(), "the reason")


def test_declared_sizes_allocate_no_memory(tmp_path):
    with start_limited_broker(tmp_path) as (broker, _), contextlib.ExitStack() as exit_stack:
        for _ in range(100):
            exit_stack.enter_context(RequestClient(broker.bootstrap)).socket.sendall(struct.pack(">i", 100 << 20)
                                                                                     + bytes(5000))
        broker.describe_topic("t")


def test_the_total_array_element_count_is_limited(tmp_path):
    with start_limited_broker(tmp_path) as (broker, client):
        assert client.exchange_request(3, 1, encode_array([encode_string("t")] * MAX_ELEMENTS)) is not None
        assert client.exchange_request(9, 1, encode_string("g")
                                       + encode_single_topic("t", [bytes(4)] * MAX_ELEMENTS)) is None
        assert "OffsetFetch: malformed message: its arrays are too long" in broker.read_log()


def test_duplicate_request_items_do_not_multiply_the_response(tmp_path):
    copy_count = MAX_ELEMENTS - 1
    with start_limited_broker(tmp_path) as (_, client):
        assert client.commit_offset("g", "t", "x" * 4096) == 0
        assert client.join_group("g", metadata=bytes(100_000))[0] == 0
        for producer in range(100):
            assert client.produce_batches("t", encode_batch(producer=producer, epoch=0, sequence=0)) == [0]
        assert client.begin_transaction("x", "t") == 0
        encoded_count = b"\xc0\x84\x3d"  # The encoded length of a flexible array with `copy_count` elements.
        for api_key, version, body in [
                (9, 1, encode_string("g") + encode_single_topic("t", [bytes(4)] * copy_count)),
                (9, 8, b"\0" + encoded_count + b"\2g\0\0" * copy_count + b"\0\0"),
                (15, 0, encode_array([encode_string("g")] * copy_count)),
                (32, 0, encode_array([b"\2" + encode_string("t") + struct.pack(">i", -1)] * copy_count)),
                (61, 0, b"\0\2\2t" + encoded_count + bytes(4) * copy_count + b"\0\0"),
                (65, 0, b"\0" + encoded_count + b"\2x" * copy_count + b"\0"),
                (69, 0, b"\0" + encoded_count + b"\2g" * copy_count + b"\0\0")]:
            assert len(client.exchange_request(api_key, version, body)) < 200_000, api_key


def test_a_long_name_is_not_copied_for_each_partition(tmp_path):
    name, indexes = "x" * 32767, [struct.pack(">i", index) for index in range(MAX_ELEMENTS - 1)]
    with start_limited_broker(tmp_path) as (broker, client):
        assert client.commit_offset(name, "t", copies=MAX_ELEMENTS - 1) == COMMIT_TOO_LARGE
        for api_key, prefix_bytes in [(9, encode_string("g")), (24, encode_string("x") + bytes(10)),
                                      (27, struct.pack(">i", 1) + bytes(11))]:
            with RequestClient(broker.bootstrap, timeout=TIMEOUT_SECONDS) as other_client:
                assert other_client.exchange_request(api_key, 0, prefix_bytes + encode_single_topic(name, indexes[1:])
                                                     + bytes(4)) is None
        assert broker.read_log().count("a topic's name is too long") == 3


def test_batches_are_limited_as_sent_and_decompressed(tmp_path):
    def compress_zeros(mebibytes):
        """Returns a batch of several gzip members, so that only one mebibyte has to be compressed."""
        record = encode_record(0, value=bytes(mebibytes << 20))
        prefix_bytes = record[:-(mebibytes << 20) - 1]
        body = gzip.compress(prefix_bytes) + gzip.compress(bytes(1 << 20)) * mebibytes + gzip.compress(b"\0")
        return encode_batch(1, body=body, attributes=GZIP)

    with start_limited_broker(tmp_path) as (broker, client):
        broker.create_topic("wide", 100)
        assert client.produce_batches("wide", encode_batch(1, value=bytes(1 << 20))) == [MESSAGE_TOO_LARGE]
        assert client.produce_batches("wide", compress_zeros(256)) == [MESSAGE_TOO_LARGE]
        assert client.produce_batches("wide", *[compress_zeros(250)] * 100) == [0] * 5 + [MESSAGE_TOO_LARGE] * 95


def test_connections_past_the_limit_are_closed(tmp_path):
    with start_limited_broker(tmp_path, {"max.connections": 10}) as (broker, _):
        with contextlib.ExitStack() as exit_stack:
            clients = (exit_stack.enter_context(RequestClient(broker.bootstrap, timeout=TIMEOUT_SECONDS))
                       for _ in range(12))
            has_responses = [client.exchange_request(18, 0, b"") is not None for client in clients]
        assert has_responses == [True] * 9 + [False] * 3
        assert "more than max.connections" in broker.read_log()
        wait_until(lambda: broker.run_mq("topic", "list", check=False).returncode == 0, "a connection to be accepted")


def test_partitions_are_limited(tmp_path):
    with start_limited_broker(tmp_path) as (broker, _):
        for arguments in (("create", "u"), ("alter", "t")):
            for partition_count in (200_001, 2**31 - 1):
                rejected_result = broker.run_mq("topic", *arguments, "--partitions", partition_count, check=False,
                                                timeout=TIMEOUT_SECONDS)
                assert rejected_result.returncode == 1 and "limit of 200000 (max.partitions)" in rejected_result.stderr


def test_groups_and_transactions_are_limited(tmp_path):
    configs = {"coordinator.max.ids": 3, "group.max.size": 1, "offsets.topic.num.partitions": 1,
               "transaction.state.log.num.partitions": 1}
    with start_limited_broker(tmp_path, configs) as (broker, client):
        assert [client.commit_offset(f"g{number}", "t") for number in range(4)] == [0, 0, 0, POLICY_VIOLATION]
        assert client.join_group("new")[0] == POLICY_VIOLATION
        assert client.join_group("g0")[0] == 0
        assert client.join_group("g0")[0] == GROUP_MAX_SIZE_REACHED
        assert client.commit_offset("g1", "t", "x" * 4097) == METADATA_TOO_LARGE
        broker.run_mq("group", "delete", "g1")
        assert client.commit_offset("new", "t") == 0

        assert client.begin_transaction("x", "t", 900_001) == INVALID_TRANSACTION_TIMEOUT
        assert [client.begin_transaction(f"x{number}", "t") for number in range(4)] == [0, 0, 0, POLICY_VIOLATION]
        assert client.begin_transaction("x0", "t") == 0
        for number in range(3):
            broker.run_mq("transaction", "abort", f"x{number}")
        assert broker.read_log().count("coordinator.max.ids") == 2


@pytest.mark.parametrize("depth, status", [(500, 0), (502, 2), (400_000, 2)])
def test_json_nesting_is_limited(tmp_path, depth, status):
    with start_limited_broker(tmp_path) as (broker, _):
        completed_process = subprocess.run(["prlimit", f"--data={MEMORY_LIMIT_BYTES}", MQ, "produce", "t", "-b",
                                            broker.bootstrap,
                                            "-f", "json"],
                                           input='{"value":' + "[" * depth + "]" * depth + "}", text=True,
                                           capture_output=True,
                                           timeout=TIMEOUT_SECONDS)
        assert completed_process.returncode == status
        assert status == 0 or "nested over 500 deep" in completed_process.stderr
