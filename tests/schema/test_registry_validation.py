"""The topic configs value.schema.validation and key.schema.validation."""

import struct
import uuid

import pytest
from confluent_kafka import KafkaError, Producer
from support.mq import Cluster
from support.schema_registry import RegistryCluster, make_record_schema

SCHEMA = make_record_schema("a", "b")
PAYLOAD = b"\x02\x04"


@pytest.fixture(scope="module", name="cluster")
def start_cluster(tmp_path_factory):
    with RegistryCluster(tmp_path_factory.mktemp("validation"), 2, {"log.sync": "false"}) as cluster:
        yield cluster


def create_validated_topic(cluster, topic, part="value"):
    """Each broker leads one partition. Returns the prefix of the topic's schema."""
    cluster.create_topic(topic, partitions=2, configs={f"{part}.schema.validation": "true"})
    return struct.pack(">bi", 0, cluster.get_client().register_schema(f"{topic}-{part}", SCHEMA))


def produce_records(cluster, topic, records, configs=None):
    """Sends the records in one batch to each partition, and returns the set of error codes."""
    producer = Producer({"bootstrap.servers": cluster.bootstrap, "linger.ms": 1000, **(configs or {})})
    producer.list_topics(topic, timeout=30)
    if is_transactional := "transactional.id" in (configs or {}):
        producer.init_transactions(30)
        producer.begin_transaction()
    errors = set()
    for partition in [0, 1]:
        for record in records:
            producer.produce(topic, partition=partition, **record,
                             on_delivery=lambda error, _: errors.add(error and error.code()))
    assert producer.flush(30) == 0
    if is_transactional:
        (producer.commit_transaction if errors == {None} else producer.abort_transaction)(30)
    return errors


@pytest.mark.parametrize("configs", [{}, {"compression.type": "zstd"}, {"transactional.id": "t"}], ids=str)
def test_the_whole_payload_is_checked(cluster, configs):
    topic = f"orders-{uuid.uuid4()}"
    prefix = create_validated_topic(cluster, topic)
    valid_records = [{"value": prefix + PAYLOAD}] * 50 + [{"key": b"tombstone"}]
    assert produce_records(cluster, topic, valid_records, configs) == {None}
    errors = produce_records(cluster, topic, [*valid_records, {"value": prefix + PAYLOAD[:1]}], configs)
    assert KafkaError.INVALID_RECORD in errors and None not in errors
    assert len(cluster.read_records(topic)) == 2 * len(valid_records)


def test_the_id_must_belong_to_the_subject_of_the_topic(cluster):
    prefix = create_validated_topic(cluster, "ids")
    other_prefix = struct.pack(">bi", 0, cluster.get_client().register_schema("other", make_record_schema("c", "d")))
    for value in [other_prefix + PAYLOAD, b"\0\0\1\0\0" + PAYLOAD, prefix + PAYLOAD + b"\0", b"text", b""]:
        assert produce_records(cluster, "ids", [{"value": value}]) == {KafkaError.INVALID_RECORD}
    assert produce_records(cluster, "ids", [{"value": prefix + PAYLOAD}]) == {None}


def test_a_key_with_its_guid_in_a_header(cluster):
    create_validated_topic(cluster, "keys", "key")
    guid = uuid.UUID(cluster.get_client().call_api("GET", "/subjects/keys-key/versions/1")["guid"])
    record = {"value": b"text", "headers": {"__key_schema_id": b"\1" + guid.bytes}}
    assert produce_records(cluster, "keys", [{**record, "key": PAYLOAD}]) == {None}
    assert produce_records(cluster, "keys", [{**record, "key": PAYLOAD[:1]}]) == {KafkaError.INVALID_RECORD}


def test_the_error_names_a_registry_that_is_off(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.create_topic("orders", configs={"value.schema.validation": "true"})
        result = cluster.run_mq("produce", "orders", input="text\n", check=False)
        assert result.returncode != 0 and "without --schema-registry" in result.stderr
