"""Generates random records of each type and version that the schemas in Apache Kafka's jars describe."""

import base64
import json
import re
import struct
import zipfile
from pathlib import Path

from support.kafka import get_classpath
from support.wire import encode_varint

INTEGER_FORMATS = {"int8": ">b", "int16": ">h", "uint16": ">H", "int32": ">i", "int64": ">q"}


def load_schemas(artifact):
    """Returns the message schemas in the jar of `artifact`, by name."""
    with zipfile.ZipFile(next(Path(get_classpath()).parent.glob(f"{artifact}-[0-9]*.jar"))) as jar:
        texts = [jar.read(name).decode() for name in jar.namelist() if re.search(r"message/\w+\.json$", name)]
    schemas = [json.loads(re.sub(r"(?m)^\s*//.*$", "", text)) for text in texts]
    return {schema["name"]: schema for schema in schemas}


def parse_versions(text):
    if text == "none":
        return range(0)
    min_version, _, max_version = text.rstrip("+").partition("-")
    return range(int(min_version), 100 if text.endswith("+") else int(max_version or min_version) + 1)


class MessageGenerator:
    """Each method returns the encoded bytes, and the value in Kafka's JSON representation."""

    def __init__(self, schema, version, random):
        self.schema = schema
        self.version = version
        self.random = random
        self.is_flexible = version in parse_versions(schema["flexibleVersions"])
        self.common_structs = {common_struct["name"]: common_struct["fields"]
                               for common_struct in schema.get("commonStructs", [])}

    def generate_message(self):
        return self.generate_struct(self.schema.get("fields", []))

    def generate_struct(self, fields):
        encoded_bytes, tagged_fields, values = b"", {}, {}
        for field in fields:
            versions = field.get("taggedVersions") or field["versions"]
            if self.version not in parse_versions(versions) or ("tag" in field and self.random.random() < 0.3):
                continue
            contents, values[field["name"]] = self.generate_field(field)
            if "tag" in field:
                tagged_fields[field["tag"]] = encode_varint(field["tag"]) + encode_varint(len(contents)) + contents
            else:
                encoded_bytes += contents
        if self.is_flexible:
            encoded_bytes += encode_varint(len(tagged_fields)) + b"".join(tagged_fields[tag]
                                                                          for tag in sorted(tagged_fields))
        return encoded_bytes, values

    def generate_field(self, field):
        type_name = field["type"]
        is_nullable = self.version in parse_versions(field.get("nullableVersions", "none"))
        is_struct = type_name[0].isupper()
        if is_nullable and self.random.random() < 0.3:
            return (b"\0" if "tag" in field else b"\xff") if is_struct else self.encode_length(-1, type_name), None
        if field["name"] == "Version" and type_name == "int16":  # A control record's first field.
            return struct.pack(">h", self.version), self.version
        encoded_bytes, value = self.generate_value(type_name, field)
        return (b"\1" if is_nullable and is_struct else b"") + encoded_bytes, value

    def generate_value(self, type_name, field):
        # Kafka's JSON omits a tagged field that has its default, so no such value is generated.
        is_tagged = "tag" in field
        if type_name.startswith("[]"):
            elements = [self.generate_value(type_name[2:], field) for _ in range(self.random.randint(is_tagged, 3))]
            encoded_bytes = self.encode_length(len(elements), type_name) + b"".join(encoded_bytes
                                                                                    for encoded_bytes, _ in elements)
            return encoded_bytes, [value for _, value in elements]
        if type_name in INTEGER_FORMATS:
            size = struct.calcsize(INTEGER_FORMATS[type_name])
            number = self.random.randrange(10, 1 << (8 * size - (type_name != "uint16")))
            return struct.pack(INTEGER_FORMATS[type_name], number), number
        if type_name == "bool":
            boolean_value = is_tagged or self.random.random() < 0.5
            return bytes([boolean_value]), boolean_value
        if type_name == "float64":
            number = self.random.uniform(0, 1e9)
            return struct.pack(">d", number), number
        if type_name == "uuid":
            encoded_bytes = self.random.randbytes(16)
            return encoded_bytes, base64.urlsafe_b64encode(encoded_bytes).decode().rstrip("=")
        if type_name == "string":
            text = f'text "{self.random.randrange(1000)}"'
            return self.encode_length(len(text), type_name) + text.encode(), text
        if type_name == "bytes":
            contents = self.random.randbytes(self.random.randrange(20))
            return self.encode_length(len(contents), type_name) + contents, base64.b64encode(contents).decode()
        return self.generate_struct(field.get("fields") or self.common_structs[type_name])

    def encode_length(self, length, type_name):
        return encode_varint(length + 1) if self.is_flexible else struct.pack(">h" if type_name == "string" else ">i",
                                                                              length)
