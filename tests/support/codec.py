"""Encodes and decodes any Kafka message as a dict, using the specifications in the installed Java client."""

import functools
import io
import json
import re
import struct
import uuid
import zipfile
from pathlib import Path

from support.kafka import get_classpath
from support.wire import Connection, encode_varint

INTEGER_FORMATS = {"bool": "?", "int8": "b", "int16": "h", "uint16": "H", "int32": "i", "int64": "q",
                   "float64": "d"}
LENGTH_PREFIXED_DEFAULTS = {"string": "", "bytes": b"", "records": b""}
ZERO_UUID = uuid.UUID(int=0)
# Fields that Kafka removed with its old versions: the name of the preceding field, and the specification.
REMOVED_FIELDS = {
    "OffsetCommitRequest": ("CommittedLeaderEpoch", {"name": "Time", "type": "int64", "versions": "1", "default": -1}),
    "DescribeConfigsResponse": ("ReadOnly", {"name": "IsDefault", "type": "bool", "versions": "0"}),
}


@functools.cache
def load_spec(name):
    def restore_removed_field(field_spec):
        names = [field["name"] for field in field_spec.get("fields", [])]
        if name in REMOVED_FIELDS and REMOVED_FIELDS[name][0] in names:
            field_spec["fields"].insert(names.index(REMOVED_FIELDS[name][0]) + 1, REMOVED_FIELDS[name][1])
        return field_spec

    with zipfile.ZipFile(next(Path(get_classpath()).parent.glob("kafka-clients-*.jar"))) as jar:
        text = jar.read(f"common/message/{name}.json").decode()
    return json.loads(re.sub(r"(?m)^\s*//.*$", "", text), object_hook=restore_removed_field)


def is_version_in_range(version, versions):
    if versions == "none":
        return False
    min_version, _, max_version = versions.rstrip("+").partition("-")
    return int(min_version) <= version and (versions.endswith("+") or version <= int(max_version or min_version))


class Message:
    """A request or response at one version. Fields that the version lacks are not encoded."""

    def __init__(self, name, version):
        self.spec, self.version = load_spec(name), version
        self.is_flexible = is_version_in_range(version, self.spec["flexibleVersions"])
        self.common_structs = {field_spec["name"]: field_spec for field_spec in self.spec.get("commonStructs", [])}

    def _get_all_fields(self, struct_spec):
        return struct_spec["fields"] if "fields" in struct_spec else self.common_structs[struct_spec["type"]]["fields"]

    def _get_fields(self, struct_spec):
        return [field
                for field in self._get_all_fields(struct_spec) if is_version_in_range(self.version, field["versions"])]

    def _is_nullable(self, field):
        return is_version_in_range(self.version, field.get("nullableVersions", "none"))

    def _get_default(self, field):
        type_name, default_text = field["type"], str(field.get("default", "")).lower()
        if default_text == "null":
            return None
        if type_name in INTEGER_FORMATS:
            return default_text == "true" if type_name == "bool" else int(default_text or "0", 0)
        if type_name in LENGTH_PREFIXED_DEFAULTS or type_name == "uuid" or type_name.startswith("[]"):
            return {**LENGTH_PREFIXED_DEFAULTS, "uuid": ZERO_UUID}.get(type_name, [])
        return {field_spec["name"]: self._get_default(field_spec) for field_spec in self._get_fields(field)}

    @staticmethod
    def _get_element_field(field):
        return {**field, "type": field["type"][2:], "nullableVersions": "none"}

    def encode_value(self, value, field=None):
        field = field or self.spec
        type_name = field["type"]
        if type_name in INTEGER_FORMATS:
            return struct.pack(">" + INTEGER_FORMATS[type_name], value)
        if type_name == "uuid":
            return value.bytes
        if type_name in LENGTH_PREFIXED_DEFAULTS or type_name.startswith("[]"):
            value = value.encode() if isinstance(value, str) else value
            size = -1 if value is None else len(value)
            size_format = ">h" if type_name == "string" else ">i"
            prefix = encode_varint(size + 1) if self.is_flexible else struct.pack(size_format, size)
            if type_name in LENGTH_PREFIXED_DEFAULTS:
                return prefix + (value or b"")
            return prefix + b"".join(self.encode_value(element, self._get_element_field(field))
                                     for element in value or [])
        if value is None:
            return b"\xff"
        unknown_fields = value.keys() - {field_spec["name"] for field_spec in self._get_all_fields(field)}
        assert not unknown_fields, f"{self.spec['name']} has no {unknown_fields}"
        encoded_fields = [self.encode_value(value.get(field_spec["name"], self._get_default(field_spec)), field_spec)
                          for field_spec in self._get_fields(field) if "tag" not in field_spec]
        return b"\1" * self._is_nullable(field) + b"".join(encoded_fields) + b"\0" * self.is_flexible

    def decode_value(self, stream, field=None):
        field = field or self.spec
        type_name = field["type"]
        if type_name in INTEGER_FORMATS:
            return read_number(stream, type_name)
        if type_name == "uuid":
            return uuid.UUID(bytes=stream.read(16))
        if type_name in LENGTH_PREFIXED_DEFAULTS or type_name.startswith("[]"):
            length_type = "int16" if type_name == "string" else "int32"
            size = read_varint(stream) - 1 if self.is_flexible else read_number(stream, length_type)
            if size < 0:
                assert self._is_nullable(field), f"{field['name']} is null in {self.spec['name']} {self.version}"
                return None
            if type_name in LENGTH_PREFIXED_DEFAULTS:
                return stream.read(size).decode() if type_name == "string" else stream.read(size)
            return [self.decode_value(stream, self._get_element_field(field)) for _ in range(size)]
        if self._is_nullable(field) and read_number(stream, "int8") < 0:
            return None
        fields = self._get_fields(field)
        value = {field_spec["name"]: self._get_default(field_spec)
                 if "tag" in field_spec else self.decode_value(stream, field_spec) for field_spec in fields}
        tagged_fields = {int(field_spec["tag"]): field_spec for field_spec in fields if "tag" in field_spec}
        for _ in range(read_varint(stream) if self.is_flexible else 0):
            field_spec = tagged_fields[read_varint(stream)]
            value[field_spec["name"]] = self.decode_value(io.BytesIO(stream.read(read_varint(stream))), field_spec)
        return value


def read_number(stream, type_name):
    number_struct = struct.Struct(">" + INTEGER_FORMATS[type_name])
    return number_struct.unpack(stream.read(number_struct.size))[0]


def read_varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (read_varint(stream) << 7)


def get_api_key(api):
    return load_spec(f"{api}Request")["apiKey"]


def send_request(connection, api, version, fields):
    request = Message(f"{api}Request", version)
    connection.send_request(get_api_key(api), version, b"\0" * request.is_flexible + request.encode_value(fields))


def receive_response(connection, api, version):
    """Returns the decoded response, or None if the connection was closed."""
    data = connection.receive_response()
    if data is None:
        return None
    response = Message(f"{api}Response", version)
    stream = io.BytesIO(data[response.is_flexible and api != "ApiVersions":])
    fields = response.decode_value(stream)
    assert not stream.read(), f"trailing bytes in the response to {api} {version}"
    return fields


def add_topic_ids(api, fields, get_topic_id):
    """Returns `fields` with an id beside each topic name, for the APIs whose latest versions have only ids."""
    if api not in ("Produce", "OffsetCommit", "OffsetFetch", "TxnOffsetCommit"):
        return fields
    if api == "OffsetFetch":
        return fields | {"Groups": [add_topic_ids("OffsetCommit", group, get_topic_id)
                                    for group in fields.get("Groups", [])]}
    return fields | {name: [{"TopicId": get_topic_id(topic["Name"]), **topic} for topic in fields[name]]
                     for name in ("Topics", "TopicData") if fields.get(name)}


def collect_error_codes(value):
    if isinstance(value, list):
        return set().union(*map(collect_error_codes, value))
    if not isinstance(value, dict):
        return set()
    return {error_code
            for name, error_code in value.items()
            if name.endswith("ErrorCode")} | collect_error_codes(list(value.values()))


def get_advertised_versions(address):
    with Connection(address) as connection:
        send_request(connection, "ApiVersions", 0, {})
        api_ranges = receive_response(connection, "ApiVersions", 0)["ApiKeys"]
    return {api["ApiKey"]: range(api["MinVersion"], api["MaxVersion"] + 1) for api in api_ranges}
