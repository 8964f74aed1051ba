"""Calls lib/schema through tests/schema/schema_driver.cpp."""

import json
import subprocess
from pathlib import Path

from support.mq import MQ


class SchemaError(Exception):
    """An error that lib/schema returned."""


def define_schema(schema_type, text, references=(), message=""):
    """`schema_type` is AVRO, PROTOBUF or JSON, and `references` has (name, text) pairs."""
    return {"type": schema_type, "text": text, "message": message,
            "references": [{"name": name, "text": reference_text} for name, reference_text in references]}


class SchemaDriver:
    """with SchemaDriver() as driver: driver.encode_value(define_schema("AVRO", '"int"'), "1")

    Each `schema` is a result of define_schema(). A method raises SchemaError if its operation fails.
    """

    def __enter__(self):
        self._process = subprocess.Popen([Path(MQ).with_name("schema_driver")], stdin=subprocess.PIPE,
                                         stdout=subprocess.PIPE)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def _send_request(self, operation, schema, **arguments):
        request = json.dumps({"operation": operation, "schema": schema, **arguments})
        self._process.stdin.write(request.encode() + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        assert line, f"schema_driver exited with status {self._process.wait()} on {request}"
        response = json.loads(line)
        if "error" in response:
            raise SchemaError(response["error"])
        return response["result"]

    def parse_schema(self, schema):
        """Returns a dict with the "canonical" and "normalized" texts."""
        return self._send_request("parse", schema)

    def get_formatted_text(self, schema, format_name):
        return self._send_request("format", schema, format=format_name)

    def find_incompatibilities(self, reader, writer):
        return self._send_request("compatibility", reader, writer=writer)

    def encode_value(self, schema, json_text, style="json"):
        return bytes.fromhex(self._send_request("encode", schema, json=json_text, style=style))

    def decode_payload(self, schema, payload):
        return self._send_request("decode", schema, payload=payload.hex())

    def validate_payload(self, schema, payload):
        self._send_request("validate", schema, payload=payload.hex())
