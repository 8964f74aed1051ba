"""Kafka's framing and record batches, implemented independently of mq's code."""

import collections
import functools
import gzip
import socket
import struct

BATCH_HEADER = struct.Struct(">qiibIhiqqqhii")
BatchHeader = collections.namedtuple("Batch",
                                     "offset length leader_epoch magic crc attributes last_delta time max_time "
                                              "producer epoch sequence count")
GZIP, ZSTD, LOG_APPEND_TIME, TRANSACTIONAL_FLAG, CONTROL_FLAG = 1, 4, 8, 16, 32
CRC_TABLE = [functools.reduce(lambda crc, _: crc >> 1 ^ 0x82f63b78 * (crc & 1), range(8), byte) for byte in range(256)]


def compute_crc32c(data):
    return functools.reduce(lambda crc, byte: CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8, data, 0xffffffff) ^ 0xffffffff


def encode_varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_varint(number >> 7)


def encode_zigzag(number):
    return encode_varint(number << 1 ^ number >> 63)


def encode_record(offset_delta, time_delta=0, key=b"k", value=b"v"):
    encoded_key_and_value = [encode_zigzag(-1) if part is None else encode_zigzag(len(part)) + part
                             for part in (key, value)]
    body = (b"\0" + encode_zigzag(time_delta) + encode_zigzag(offset_delta) + b"".join(encoded_key_and_value)
            + encode_zigzag(0))
    return encode_zigzag(len(body)) + body


def encode_batch(records=3, key=b"k", value=b"v", body=None, **fields):
    """Record timestamps are 100, 200 and so on. `fields` override header fields, and `body` the records."""
    first_timestamp = fields.get("time", 100)
    if body is None:
        body = b"".join(encode_record(offset_delta, 100 * offset_delta, key, value) for offset_delta in range(records))
        body = gzip.compress(body, mtime=0) if fields.get("attributes", 0) & 7 == GZIP else body
    header = BatchHeader(0, BATCH_HEADER.size - 12 + len(body), -1, 2, 0, 0, records - 1, first_timestamp,
                         first_timestamp + 100 * (records - 1),
                         -1, -1, -1, records)._replace(**fields)
    crc = fields.get("crc", compute_crc32c(BATCH_HEADER.pack(*header)[21:] + body))
    return BATCH_HEADER.pack(*header._replace(crc=crc)) + body


def parse_batches(data):
    """Yields the header and body of each complete batch in `data`."""
    while len(data) >= BATCH_HEADER.size:
        header = BatchHeader(*BATCH_HEADER.unpack_from(data))
        if len(data) < 12 + header.length:
            return
        yield header, data[BATCH_HEADER.size:12 + header.length]
        data = data[12 + header.length:]


def encode_string(text):
    data = text.encode() if isinstance(text, str) else text
    return struct.pack(">h", -1) if data is None else struct.pack(">h", len(data)) + data


def encode_compact_string(data):
    return encode_varint(len(data) + 1) + data


def encode_bytes(data):
    return struct.pack(">i", len(data)) + data


def encode_array(elements):
    return struct.pack(">i", len(elements)) + b"".join(elements)


def encode_single_topic(name, partitions):
    return encode_array([encode_string(name) + encode_array(partitions)])


class ResponseReader:
    """Decodes the fields of a response in order, starting after its correlation id."""

    def __init__(self, data):
        self.data, self.position = data, 4

    def read_raw(self, size):
        self.position += size
        return self.data[self.position - size:self.position]

    def read_integer(self, size):
        return int.from_bytes(self.read_raw(size), "big", signed=True)

    def read_length_prefixed(self, prefix_size):
        return self.read_raw(self.read_integer(prefix_size))

    def read_compact_length(self):
        """Reads a length of at most two bytes in a flexible version. Returns 0 for null."""
        low_byte = self.read_raw(1)[0]
        return max((low_byte if low_byte < 128 else low_byte - 128 + 128 * self.read_raw(1)[0]) - 1, 0)


class Connection:
    def __init__(self, address, client_id="test", timeout=30):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.client_id = client_id

    def send_request(self, key, version, body):
        frame = struct.pack(">hhi", key, version, 7) + encode_string(self.client_id) + body
        self.socket.sendall(struct.pack(">i", len(frame)) + frame)

    def receive_response(self):
        """Returns the response after its correlation id, or None if the broker has closed the connection."""
        try:
            size = self.input.read(4)
        except ConnectionResetError:
            return None
        return self.input.read(struct.unpack(">i", size)[0])[4:] if size else None

    def exchange_request(self, key, version, body):
        try:
            self.send_request(key, version, body)
        except (BrokenPipeError, ConnectionResetError):
            return None
        return self.receive_response()

    def close(self):
        self.input.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class RequestClient(Connection):
    """Sends a few requests in their simplest versions, for tests without Java. By default a method returns the first
    error code."""

    def _request_error_code(self, key, version, body, position):
        return struct.unpack_from(">h", self.exchange_request(key, version, body), position)[0]

    def find_coordinators(self):
        for key_type in (b"\0", b"\1"):
            assert self._request_error_code(10, 1, encode_string("any") + key_type, 4) == 0

    def produce_batches(self, topic, *batches):
        """Sends one batch to each partition. Returns all error codes."""
        partitions = [struct.pack(">ii", index, len(data)) + data for index, data in enumerate(batches)]
        response = self.exchange_request(0, 3, encode_string(None) + struct.pack(">hi", 1, 10000)
                                         + encode_single_topic(topic, partitions))
        return [error_code for _, error_code, _, _ in struct.iter_unpack(">ihqq", response[10 + len(topic):-4])]

    def create_topic(self, topic):
        body = encode_array([encode_string(topic) + struct.pack(">ihii", 1, 1, 0, 0)]) + struct.pack(">i", 10000)
        return self._request_error_code(19, 0, body, -2)

    def commit_offset(self, group, topic, metadata="", copies=1):
        """Returns the last error code."""
        partition = struct.pack(">iq", 0, 1) + encode_string(metadata)
        return self._request_error_code(8, 0, encode_string(group) + encode_single_topic(topic, [partition] * copies),
                                        -2)

    def join_group(self, group, session_ms=30000, protocol="range", metadata=b""):
        """Returns the error code and the member id."""
        protocols = encode_array([encode_string(protocol) + struct.pack(">i", len(metadata)) + metadata])
        response = self.exchange_request(11, 0, encode_string(group) + struct.pack(">i", session_ms) + encode_string("")
                                         + encode_string("consumer")
                                         + protocols)
        strings, position = [], 6
        for _ in range(3):
            size = struct.unpack_from(">h", response, position)[0]
            strings.append(response[position + 2:position + 2 + size])
            position += 2 + size
        return struct.unpack_from(">h", response)[0], strings[2]

    def sync_group(self, group, member):
        return self._request_error_code(14, 0, encode_string(group) + struct.pack(">i", 1) + encode_string(member)
                                        + encode_array([]), 0)

    def begin_transaction(self, name, topic, timeout_ms=60000):
        response = self.exchange_request(22, 0, encode_string(name) + struct.pack(">i", timeout_ms))
        error_code = struct.unpack_from(">h", response, 4)[0]
        return error_code or self._request_error_code(24, 0, encode_string(name) + response[6:]
                                                      + encode_single_topic(topic, [bytes(4)]), -2)
