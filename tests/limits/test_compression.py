"""The broker accepts a compressed batch if and only if the Java consumer can read that batch."""

import gzip
import random
import struct
import zlib
from compression import zstd

import pytest

from support.kafka import run_java
from support.mq import Cluster
from support.processes import ROOT
from support.wire import Connection, encode_batch, encode_record, encode_single_topic, encode_string, encode_varint

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
# The second value repeats the first, so a compressor emits a match at a distance of 8 KB.
RECORD_VALUES = [random.Random(1).randbytes(4000).hex().encode()] * 2
FIRST_RECORD, SECOND_RECORD = (encode_record(index, 100 * index, value=value)
                               for index, value in enumerate(RECORD_VALUES))
RECORDS = FIRST_RECORD + SECOND_RECORD
SKIPPABLE_FRAME = struct.pack("<II", 0x184D2A50, 3) + b"abc"
LZ4_STORED_FLAG = 1 << 31


def compute_xxh32(data):
    """Valid for fewer than 4 bytes, which is enough for an lz4 frame descriptor."""
    mask = 0xFFFFFFFF
    state = 374761393 + len(data)
    for byte in data:
        state = (state + byte * 374761393) & mask
        state = ((state << 11 | state >> 21) & mask) * 2654435761 & mask
    state = (state ^ state >> 15) * 2246822519 & mask
    state = (state ^ state >> 13) * 3266489917 & mask
    return state ^ state >> 16


def make_lz4_block(data, is_uncompressed=True):
    return struct.pack("<I", len(data) | LZ4_STORED_FLAG * is_uncompressed) + data


def make_lz4_frame(*blocks, flags=0x60):
    descriptor = bytes([flags, 0x40])
    checksum = bytes([compute_xxh32(descriptor) >> 8 & 255])
    return b"\x04\x22\x4d\x18" + descriptor + checksum + b"".join(blocks) + bytes(4)


def make_zstd_frame(data, window_log=20, mantissa=0):
    """Returns a frame without a content size, whose header declares the window `window_log` and `mantissa`."""
    compressor = zstd.ZstdCompressor()
    # Blocks of 1 KiB are valid under any window size.
    blocks = [compressor.compress(data[block_start:block_start + 1024], compressor.FLUSH_BLOCK)
              for block_start in range(0, len(data), 1024)]
    frame = b"".join(blocks) + compressor.flush()
    return frame[:5] + bytes([window_log - 10 << 3 | mantissa]) + frame[6:]


def make_gzip_with_header_crc(data, crc_error=0):
    gzip_member = gzip.compress(data, mtime=0)
    header = gzip_member[:3] + b"\x0e" + gzip_member[4:10] + b"\2\0ab" + b"name\0"
    return header + struct.pack("<H", zlib.crc32(header) & 0xFFFF ^ crc_error) + gzip_member[10:]


def make_snappy_block(data):
    return encode_varint(len(data)) + b"\xf4" + struct.pack("<H", len(data) - 1) + data


def make_snappy_stream(*parts, version=1):
    blocks = [make_snappy_block(part) if part else b"\0" for part in parts]
    return b"\x82SNAPPY\0" + struct.pack(">ii", version, 1) + b"".join(
        struct.pack(">i", len(block)) + block for block in blocks)


LZ4_BLOCK_1, LZ4_BLOCK_2 = make_lz4_block(FIRST_RECORD), make_lz4_block(SECOND_RECORD)
LZ4_FRAME = make_lz4_frame(LZ4_BLOCK_1, LZ4_BLOCK_2)

# Each name starts with the codec.
READABLE_BODIES = {
    "gzip with trailing zeros": gzip.compress(RECORDS) + bytes(512),
    "gzip with trailing text": gzip.compress(RECORDS) + b"not a gzip member",
    "gzip with a trailing partial header": gzip.compress(RECORDS) + b"\x1f\x8b\x08\x08" + bytes(6) + b"name",
    "gzip with two members": gzip.compress(FIRST_RECORD) + gzip.compress(SECOND_RECORD),
    "gzip with header CRCs": make_gzip_with_header_crc(FIRST_RECORD) + make_gzip_with_header_crc(SECOND_RECORD),
    "snappy without framing": make_snappy_block(RECORDS),
    "snappy with an empty block": make_snappy_stream(FIRST_RECORD, b"", SECOND_RECORD),
    "snappy with two streams": make_snappy_stream(FIRST_RECORD) + make_snappy_stream(SECOND_RECORD),
    "snappy with version 0": make_snappy_stream(RECORDS, version=0),
    "snappy with three trailing bytes": make_snappy_stream(RECORDS) + bytes(3),
    "lz4 with two blocks": LZ4_FRAME,
    "lz4 with trailing zeros": LZ4_FRAME + bytes(16),
    "lz4 with a trailing skippable frame": LZ4_FRAME + SKIPPABLE_FRAME,
    "lz4 with a trailing empty frame": LZ4_FRAME + make_lz4_frame(),
    "lz4 with a final empty block": make_lz4_frame(LZ4_BLOCK_1, LZ4_BLOCK_2, make_lz4_block(b"")),
    "zstd with a window of 2^27": make_zstd_frame(RECORDS, 27),
    "zstd with a window smaller than the content": make_zstd_frame(RECORDS, 13),
    "zstd with a content size": zstd.compress(RECORDS),
    "zstd with two frames": make_zstd_frame(FIRST_RECORD) + make_zstd_frame(SECOND_RECORD),
    "zstd with skippable frames": SKIPPABLE_FRAME + make_zstd_frame(RECORDS) + SKIPPABLE_FRAME,
}
# Older versions of mq accepted these batch bodies, so existing logs may contain them.
MQ_ONLY_BODIES = {
    "gzip with a wrong header CRC": make_gzip_with_header_crc(RECORDS, 1),
    "lz4 with linked blocks": make_lz4_frame(LZ4_BLOCK_1, LZ4_BLOCK_2, flags=0x40),
    "lz4 with two frames": make_lz4_frame(LZ4_BLOCK_1) + make_lz4_frame(LZ4_BLOCK_2),
    "lz4 with a leading skippable frame": SKIPPABLE_FRAME + LZ4_FRAME,
    "lz4 with a leading empty frame": make_lz4_frame() + LZ4_FRAME,
    "lz4 with an empty stored block": make_lz4_frame(LZ4_BLOCK_1, make_lz4_block(b""), LZ4_BLOCK_2),
    "lz4 with an empty compressed block": make_lz4_frame(LZ4_BLOCK_1, make_lz4_block(b"\0", False), LZ4_BLOCK_2),
    "zstd with a window of 2^28": make_zstd_frame(RECORDS, 28),
    "zstd with a window just above 2^27": make_zstd_frame(RECORDS, 27, 1),
    "zstd with a large window in the second frame": make_zstd_frame(FIRST_RECORD) + make_zstd_frame(SECOND_RECORD, 28),
    "zstd with a match beyond the window": make_zstd_frame(RECORDS, 10),
}
UNREADABLE_BODIES = {
    **MQ_ONLY_BODIES,
    "gzip with a wrong header CRC in the second member":
        gzip.compress(FIRST_RECORD) + make_gzip_with_header_crc(SECOND_RECORD, 1),
    "gzip with zeros between members": gzip.compress(FIRST_RECORD) + bytes(4) + gzip.compress(SECOND_RECORD),
    "gzip with a truncated second member": gzip.compress(RECORDS) + gzip.compress(SECOND_RECORD)[:40],
    "snappy with trailing zeros": make_snappy_stream(RECORDS) + bytes(4),
    "lz4 without an end mark": LZ4_FRAME[:-4],
    "zstd with trailing zeros": make_zstd_frame(RECORDS) + bytes(16),
}
BATCH_BODIES = READABLE_BODIES | UNREADABLE_BODIES


def make_batch(name):
    return encode_batch(len(RECORD_VALUES), body=BATCH_BODIES[name], attributes=CODECS[name.split()[0]], leader_epoch=0)


def produce_batch(broker, topic, data):
    """Sends Produce version 7, the first that allows zstd, and returns the error code."""
    partition = struct.pack(">ii", 0, len(data)) + data
    request = encode_string(None) + struct.pack(">hi", -1, 10000) + encode_single_topic(topic, [partition])
    with Connection(broker.bootstrap) as connection:
        response = connection.exchange_request(0, 7, request)
    return struct.unpack_from(">h", response, 14 + len(topic))[0]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("broker")) as cluster:
        yield cluster


@pytest.mark.parametrize("name", BATCH_BODIES)
def test_produce_accepts_only_batches_that_java_reads(broker, name):
    topic = f"t{list(BATCH_BODIES).index(name)}"
    broker.create_topic(topic)
    error_code = produce_batch(broker, topic, make_batch(name))
    assert (error_code == 0) == (name in READABLE_BODIES)
    assert broker.run_mq("consume", topic, "-e", input=b"").stdout.split() == (RECORD_VALUES
                                                                               if name in READABLE_BODIES else [])


@pytest.mark.parametrize("name", MQ_ONLY_BODIES)
def test_batches_stored_by_older_versions_stay_readable(broker, tmp_path, name):
    segment = tmp_path / f"{0:020}.log"
    segment.write_bytes(make_batch(name))
    assert broker.run_mq("dump-log", segment, "-f", "lines", input=b"").stdout.split() == RECORD_VALUES


@pytest.mark.peers
def test_the_java_client_confirms_which_batches_are_readable():
    batches = "".join(make_batch(name).hex() + "\n" for name in BATCH_BODIES)
    lines = run_java(ROOT / "tests/limits/ReadBatches.java", input=batches).stdout.splitlines()
    expected_line = ",".join(value.hex() for value in RECORD_VALUES)
    assert {name
            for name, line in zip(BATCH_BODIES, lines, strict=True) if line == expected_line} == set(READABLE_BODIES)
