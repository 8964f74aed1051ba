"""Client libraries' serializers against mq's registry, in both directions with mq produce and mq consume."""

import json
import os
import subprocess
import uuid

import pytest

from support.mq import parse_json_lines
from support.schema_pipes import PIPE_COMMANDS, PIPES, convert_order, generate_orders, start_registry_broker

ORDERS = list(generate_orders(200))
CLIENTS = [("confluent-kafka", ".avsc"), ("confluent-kafka", ".proto"), ("confluent-kafka", ".json"),
           pytest.param("franz-go", ".avsc", marks=pytest.mark.peers),
           pytest.param("java", ".avsc", marks=pytest.mark.peers)]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with start_registry_broker(tmp_path_factory.mktemp("broker") / "data") as started_broker:
        yield started_broker


@pytest.fixture
def topic(broker):
    """The broker validates each of its records."""
    name = f"orders-{uuid.uuid4().hex}"
    broker.run_mq("topic", "create", name, "--partitions", 1, "--config", "value.schema.validation=true")
    return name


def convert_orders(client, suffix):
    return [convert_order(order, client, suffix) for order in ORDERS]


def format_lines(orders):
    return "".join(json.dumps(order) + "\n" for order in orders)


def run_pipe(broker, client, command, topic, suffix, input="", **extra_environment):
    arguments = [*PIPE_COMMANDS[client](), command, broker.bootstrap, broker.url, topic, PIPES / f"order{suffix}",
                 str(len(ORDERS))]
    result = subprocess.run(arguments, input=input, capture_output=True, text=True, timeout=180,
                            env=os.environ | extra_environment)
    assert result.returncode == 0, result.stderr
    return parse_json_lines(result.stdout)


def decode_topic(broker, topic, *flags):
    return parse_json_lines(broker.run_mq("consume", topic, "-e", "--decode", *flags).stdout)


@pytest.mark.parametrize("client, suffix", CLIENTS)
def test_mq_decodes_what_a_client_encodes(broker, topic, client, suffix):
    run_pipe(broker, client, "encode", topic, suffix, format_lines(convert_orders(client, suffix)))
    assert decode_topic(broker, topic) == convert_orders("mq", suffix)


@pytest.mark.parametrize("client, suffix", CLIENTS)
def test_a_client_decodes_what_mq_encodes(broker, topic, client, suffix):
    broker.run_mq("schema", "register", f"{topic}-value", PIPES / f"order{suffix}")
    message_flags = ["--message", "Order"] if suffix == ".proto" else []
    broker.run_mq("produce", topic, "--value-schema", f"{topic}-value", *message_flags, input=format_lines(ORDERS))
    assert run_pipe(broker, client, "decode", topic, suffix) == convert_orders(client, suffix)


@pytest.mark.parametrize("suffix", [".avsc", ".proto", ".json"])
def test_a_schema_id_in_a_header_is_decoded_and_not_copied(broker, topic, suffix):
    run_pipe(broker, "confluent-kafka", "encode", topic, suffix, format_lines(convert_orders("mq", suffix)),
             ID_IN_HEADER="1")
    records = decode_topic(broker, topic, "--json")
    assert [record["value"] for record in records] == convert_orders("mq", suffix)
    assert records[0]["headers"][0]["key"] == "__value_schema_id"

    message_flags = ["--message", "Order"] if suffix == ".proto" else []
    broker.run_mq("produce", topic, "-f", "json", "--value-schema", f"{topic}-value", *message_flags,
                  input=format_lines(records))
    copies = decode_topic(broker, topic, "--json", "--from", len(ORDERS))
    assert [(copy["value"], copy["headers"]) for copy in copies] == [(record["value"], []) for record in records]


@pytest.mark.parametrize("suffix", [".avsc", ".proto", ".json"])
def test_a_serializer_finds_the_version_that_mq_registered(broker, topic, suffix):
    broker.run_mq("schema", "register", f"{topic}-value", PIPES / f"order{suffix}")
    run_pipe(broker, "confluent-kafka", "encode", topic, suffix, format_lines(convert_orders("mq", suffix)))
    assert len(broker.run_mq("schema", "list", f"{topic}-value").stdout.splitlines()) == 1
