"""Holds the Protobuf codec and the canonical text against Python's protobuf, on seeded random schemas."""

import base64
import json
import math
import random
import struct

import pytest
from google.protobuf import (any_pb2, descriptor_pb2, descriptor_pool, duration_pb2, field_mask_pb2, json_format,
                             message_factory, struct_pb2, timestamp_pb2, wrappers_pb2)
from google.protobuf.message import DecodeError

from support.schema_driver import SchemaDriver, SchemaError, define_schema

Field = descriptor_pb2.FieldDescriptorProto

WELL_KNOWN_MODULES = [any_pb2, duration_pb2, field_mask_pb2, struct_pb2, timestamp_pb2, wrappers_pb2]
WELL_KNOWN_TYPES = [f".{message.full_name}" for module in WELL_KNOWN_MODULES
                    for message in module.DESCRIPTOR.message_types_by_name.values()]
KEY_TYPES = ["int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64",
             "bool", "string"]
SCALAR_TYPES = [*KEY_TYPES, "double", "float", "bytes"]
SEEDS = range(40)


@pytest.fixture(scope="module")
def driver():
    with SchemaDriver() as schema_driver:
        yield schema_driver


def add_field(message, name, number, type_name, label=Field.LABEL_OPTIONAL):
    field = message.field.add(name=name, number=number, label=label)
    if type_name.startswith("."):
        field.type = Field.TYPE_ENUM if type_name == ".test.Color" else Field.TYPE_MESSAGE
        field.type_name = type_name
    else:
        field.type = Field.Type.Value(f"TYPE_{type_name.upper()}")
    return field


def add_random_fields(generator, message, syntax):
    optional_fields = []
    for index, number in enumerate(generator.sample([*range(1, 18), 2047, 2048, 536870911], 12)):
        type_name = generator.choice(generator.choice(
            [SCALAR_TYPES, SCALAR_TYPES, WELL_KNOWN_TYPES, [".test.Color", ".test.Root", ".test.Child"]]))
        kind = "oneof" if index < 3 else generator.choice(["plain", "plain", "optional", "repeated", "map"])
        if kind == "map":
            entry = message.nested_type.add(name=f"FieldN{index}Entry", options={"map_entry": True})
            add_field(entry, "key", 1, generator.choice(KEY_TYPES))
            add_field(entry, "value", 2, type_name)
            type_name = f".test.{message.name}.{entry.name}"
        label = Field.LABEL_REPEATED if kind in ("repeated", "map") else Field.LABEL_OPTIONAL
        field = add_field(message, f"field_n{index}", number, type_name, label)
        if kind == "oneof":
            field.oneof_index = 0
        elif kind == "optional" and syntax == "proto3":
            optional_fields.append(field)
        elif kind == "repeated" and type_name in SCALAR_TYPES and type_name not in ("string", "bytes"):
            field.options.packed = generator.random() < 0.5
    message.oneof_decl.add(name="choice")
    for field in optional_fields:
        field.proto3_optional = True
        field.oneof_index = len(message.oneof_decl)
        message.oneof_decl.add(name=f"_{field.name}")


def create_pool(file):
    pool = descriptor_pool.DescriptorPool()
    for module in WELL_KNOWN_MODULES:
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return pool


class RandomSchema:
    def __init__(self, seed):
        self.generator = random.Random(seed)
        self.file = descriptor_pb2.FileDescriptorProto(
            name="default", package="test", syntax="proto3" if seed % 3 else None,
            dependency=[module.DESCRIPTOR.name for module in WELL_KNOWN_MODULES])
        self.file.enum_type.add(name="Color", value=[{"name": "RED", "number": 0}, {"name": "BLUE", "number": -7}])
        for name in ["Root", "Child"]:
            add_random_fields(self.generator, self.file.message_type.add(name=name), self.file.syntax)
        self.pool = create_pool(self.file)
        # These are fixed, because the merge of two Any types, or of two signs of a Duration, is invalid.
        self.any_type = self.generator.choice(["test.Child", "google.protobuf.Duration"])
        self.duration_sign = self.generator.choice([1, -1])
        self.definition = define_schema("PROTOBUF", base64.b64encode(self.file.SerializeToString()).decode())

    def create_message(self, name="test.Root"):
        return message_factory.GetMessageClass(self.pool.FindMessageTypeByName(name))()

    def generate_message(self):
        message = self.create_message()
        self.fill_message(message, 2)
        return message

    def generate_scalar(self, field):
        choice = self.generator.choice
        if field.enum_type:
            return choice([0, -7, 12345] if self.file.syntax else [0, -7])
        name = Field.Type.Name(field.type).removeprefix("TYPE_").lower()
        if name in ("float", "double"):
            layout = name[0]
            number = struct.unpack(layout, self.generator.randbytes(struct.calcsize(layout)))[0]
            return choice([0.0, -0.0, 0.5, math.inf, -math.inf, math.nan, math.nan if math.isnan(number) else number])
        if name[-2:].isdigit():
            bit_count = int(name[-2:])
            min_value = 0 if name.startswith(("u", "fixed")) else -2 ** (bit_count - 1)
            return choice([0, 128, min_value, min_value + 2 ** bit_count - 1,
                           min_value + self.generator.getrandbits(bit_count)])
        return choice({"bool": [False, True], "string": ["", "null", 'é"\\\n\0😀', "x" * 200],
                       "bytes": [b"", self.generator.randbytes(choice([1, 2, 3, 130]))]}[name])

    def fill_message(self, message, depth):
        message.SetInParent()
        choice = self.generator.choice
        json_value = choice([None, 1.5, 0, "", False, [], {}, {"a": [None, {"b": "c"}]}])
        match message.DESCRIPTOR.name:
            case "Timestamp":
                message.FromNanoseconds(self.generator.randrange(-62135596800 * 10 ** 9, 253402300799 * 10 ** 9))
            case "Duration":
                nanoseconds = choice([0, 500_000_000, 1000, self.generator.randrange(10 ** 20)])
                message.FromNanoseconds(self.duration_sign * nanoseconds)
            case "FieldMask":
                message.paths.extend(choice([[], ["user.first_name", "id"]]))
            case "Struct":
                message.update({"key": json_value})
            case "ListValue":
                message.append(json_value)
            case "Value":
                json_format.ParseDict(json_value, message)
            case "Any":
                packed_message = self.create_message(self.any_type)
                self.fill_message(packed_message, depth - 1)
                message.Pack(packed_message)
            case _ if depth >= 0:
                for field in message.DESCRIPTOR.fields:
                    for _ in range(self.generator.randrange(3)):
                        self.add_value(message, field, depth)

    def add_value(self, message, field, depth):
        container = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key_field, value_field = field.message_type.fields
            if value_field.message_type:
                self.fill_message(container[self.generate_scalar(key_field)], depth - 1)
            else:
                container[self.generate_scalar(key_field)] = self.generate_scalar(value_field)
        elif field.message_type:
            self.fill_message(container.add() if field.is_repeated else container, depth - 1)
        elif field.is_repeated:
            container.append(self.generate_scalar(field))
        else:
            setattr(message, field.name, self.generate_scalar(field))

    def format_message(self, message):
        """Returns text that is equal for equal messages, whatever the order of their maps and fields."""
        return json.dumps(json_format.MessageToDict(message, descriptor_pool=self.pool), sort_keys=True)

    def format_payload(self, payload):
        return self.format_message(self.create_message().FromString(payload))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_survive_both_directions(driver, seed):
    schema = RandomSchema(seed)
    for index in range(4):
        # Concatenated payloads merge, which gives unordered, repeated and replaced fields.
        payload = b"".join(schema.generate_message().SerializeToString() for _ in range(1 + index % 2))
        expected_text = schema.format_payload(payload)
        decoded_json = driver.decode_payload(schema.definition, payload)
        # Python refuses the duplicate keys of a merged map in JSON text, where the last applies.
        parsed_message = json_format.ParseDict(json.loads(decoded_json), schema.create_message(),
                                               descriptor_pool=schema.pool)
        assert schema.format_message(parsed_message) == expected_text
        assert json.loads(decoded_json).keys() == json.loads(expected_text).keys()
        python_json = json_format.MessageToJson(parsed_message, descriptor_pool=schema.pool,
                                                preserving_proto_field_name=index < 2,
                                                use_integers_for_enums=index == 0)
        for json_text in [decoded_json, python_json]:
            assert schema.format_payload(driver.encode_value(schema.definition, json_text)) == expected_text


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_payloads_that_python_cannot_parse_are_invalid(driver, seed):
    schema = RandomSchema(seed)
    payload = schema.generate_message().SerializeToString()
    invalid_count = 0
    for _ in range(60):
        corrupt_payload = bytearray(payload)
        corrupt_payload[schema.generator.randrange(len(payload))] = schema.generator.randrange(256)
        try:
            schema.create_message().FromString(bytes(corrupt_payload))
        except DecodeError:
            invalid_count += 1
            with pytest.raises(SchemaError):
                driver.validate_payload(schema.definition, corrupt_payload)
    assert invalid_count > 0


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_canonical_text_preserves_the_descriptor(driver, seed):
    schema = RandomSchema(seed)
    texts = driver.parse_schema(schema.definition)
    assert driver.parse_schema(define_schema("PROTOBUF", texts["canonical"])) == texts
    assert set(driver.parse_schema(define_schema("PROTOBUF", texts["normalized"])).values()) == {texts["normalized"]}
    serialized_text = driver.get_formatted_text(define_schema("PROTOBUF", texts["canonical"]), "serialized")
    file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(serialized_text))
    for message in [*file.message_type, *schema.file.message_type]:
        message.field.sort(key=lambda field: field.number)
    assert file == schema.file
