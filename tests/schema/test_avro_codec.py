"""Compares the Avro codec with Java's on random values, and its logical types with Python's standard library."""

import datetime
import decimal
import json
import random

import pytest
from support.avro_reference import SchemaGenerator, run_reference
from support.schema_driver import SchemaDriver, define_schema

pytestmark = pytest.mark.peers


def test_random_values_pass_between_java_and_mq_without_loss():
    requests = []
    for seed in range(1000):
        generator = SchemaGenerator(random.Random(seed))
        requests += [{"schema": json.dumps(generator.schema),
                      "json": json.dumps(generator.generate_value(generator.schema))}
                     for _ in range(4)]
    with SchemaDriver() as driver:
        responses = run_reference(requests)
        encoded_requests = []
        for request, response in zip(requests, responses, strict=True):
            assert "error" not in response, request
            schema = define_schema("AVRO", request["schema"])
            payload = bytes.fromhex(response["payload"])
            driver.validate_payload(schema, payload)
            decoded_json = driver.decode_payload(schema, payload)
            json.loads(decoded_json, parse_constant=pytest.fail)
            assert driver.encode_value(schema, decoded_json) == payload, (request, decoded_json)
            assert driver.encode_value(schema, response["json"]) == payload, request
            assert driver.decode_payload(schema, bytes.fromhex(response["blocked_payload"])) == decoded_json, request
            reordered_json = json.dumps(json.loads(request["json"]), sort_keys=True)
            encoded_requests.append({"schema": request["schema"],
                                     "payload": driver.encode_value(schema, reordered_json).hex()})
    for request, expected, response in zip(requests, responses, run_reference(encoded_requests), strict=True):
        assert json.loads(response["json"]) == json.loads(expected["json"]), request


def test_timestamps_have_the_text_of_datetime():
    generator = random.Random(1)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    schema = define_schema("AVRO", '{"type":"long","logicalType":"timestamp-micros"}')
    with SchemaDriver() as driver:
        for _ in range(2000):
            microseconds = generator.randrange(-62_135_000_000 * 10**6, 253_402_000_000 * 10**6)
            time = epoch + datetime.timedelta(microseconds=microseconds)
            payload = driver.encode_value(schema, str(microseconds))
            assert driver.decode_payload(schema, payload) == f'"{time.isoformat(timespec="microseconds")[:-6]}Z"'
            zone = datetime.timezone(datetime.timedelta(minutes=generator.randint(-720, 840)))
            assert driver.encode_value(schema, f'"{time.astimezone(zone).isoformat()}"') == payload


def test_decimals_have_the_text_of_decimal():
    generator = random.Random(1)
    with SchemaDriver() as driver:
        for _ in range(1000):
            scale = generator.randint(0, 100)
            content = generator.randbytes(generator.randint(1, 40))
            definition = {"type": "bytes", "logicalType": "decimal", "precision": 100, "scale": scale}
            schema = define_schema("AVRO", json.dumps(definition))
            expected = decimal.Decimal(f"{int.from_bytes(content, signed=True)}e-{scale}")
            assert driver.decode_payload(schema, bytes([2 * len(content)]) + content) == f'"{expected:f}"'
