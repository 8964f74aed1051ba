"""MirrorAppend requests, which this file encodes independently of mq."""

import struct
import uuid

import pytest
from support.mirror import ServedDirectory, read_committed_records, run_mirror
from support.mq import Cluster
from support.wire import TRANSACTIONAL_FLAG, Connection, encode_batch, encode_compact_string

MIRROR_APPEND_KEY, METADATA_KEY = 32002, 3
CORRUPT_MESSAGE, INVALID_REQUEST, POLICY_VIOLATION, OFFSET_NOT_AVAILABLE, INVALID_RECORD = 2, 42, 44, 78, 87
UNKNOWN_TOPIC_ID = 100


@pytest.fixture
def destination(tmp_path):
    with Cluster(tmp_path / "destination") as cluster:
        cluster.create_topic("copy", configs={"mirror.state": "copying"})
        yield cluster


def read_topic_id(connection, topic):
    name = encode_compact_string(topic.encode())
    response = connection.exchange_request(METADATA_KEY, 12, b"\0\2" + bytes(16) + name + bytes(4))
    return response.partition(name)[2][:16]


def append_range(cluster, start_offset, end_offset, batches, log_start_offset=0, topic="copy", topic_id=None):
    """Returns the error code."""
    with Connection(cluster.bootstrap) as connection:
        partition = struct.pack(">iqqq", 0, start_offset, end_offset, log_start_offset) + encode_compact_string(batches)
        body = struct.pack(">bib16sb", 0, 30000, 2, topic_id or read_topic_id(connection, topic), 2) + partition
        return struct.unpack_from(">h", connection.exchange_request(MIRROR_APPEND_KEY, 0, body + bytes(3)), 23)[0]


def read_offsets(cluster):
    return [record["offset"] for record in read_committed_records(cluster, "copy")]


def test_invalid_requests_append_nothing(destination):
    destination.create_topic("ordinary")
    batch = encode_batch()
    assert append_range(destination, 0, 3, batch, topic="ordinary") == POLICY_VIOLATION
    assert append_range(destination, 0, 3, batch, topic_id=uuid.uuid4().bytes) == UNKNOWN_TOPIC_ID
    for arguments, expected_error in [
        ((-1, 3, batch), INVALID_REQUEST),
        ((3, 0, b""), INVALID_REQUEST),
        ((0, 1 << 62, b""), INVALID_REQUEST),
        ((0, 3, batch, 4), INVALID_REQUEST),
        ((5, 8, encode_batch(offset=5)), OFFSET_NOT_AVAILABLE),
        ((0, 2, batch), INVALID_RECORD),
        ((0, 6, batch + batch), INVALID_RECORD),
        ((0, 3, batch[:-1]), INVALID_RECORD),
        ((0, 3, encode_batch(producer=1, epoch=0, sequence=0)), INVALID_RECORD),
        ((0, 3, encode_batch(attributes=TRANSACTIONAL_FLAG)), INVALID_RECORD),
        ((0, 3, encode_batch(crc=1)), CORRUPT_MESSAGE),
    ]:
        assert append_range(destination, *arguments) == expected_error, arguments
    assert destination.describe_topic("copy")[0]["high_watermark"] == 0
    assert append_range(destination, 0, 3, batch) == 0


def test_a_repeated_range_is_appended_once_and_wide_gaps_survive_a_backup(destination, tmp_path):
    far_offset = 5 << 31
    assert append_range(destination, 0, 3, encode_batch()) == 0
    for _ in range(2):
        assert append_range(destination, 0, far_offset + 10, encode_batch() + encode_batch(offset=far_offset), 1) == 0
    expected_offsets = [1, 2, far_offset, far_offset + 1, far_offset + 2]
    destination.kill_nodes()
    destination.start_nodes()
    assert read_offsets(destination) == expected_offsets
    assert run_mirror(destination.bootstrap, tmp_path / "backup") == {"copy": 5}
    with ServedDirectory(tmp_path / "backup") as backup:
        assert read_offsets(backup) == expected_offsets
        assert backup.describe_topic("copy")[0]["high_watermark"] == far_offset + 10
