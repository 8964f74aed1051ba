"""Compares mq produce and mq consume with client libraries that convert between JSON lines and a schema's encoding."""

import itertools
import json
import os
import statistics
import subprocess

from bench.harness import Samples, time_command, wait_until_idle
from bench.headline import measure_idle_memory, measure_startup
from bench.row import Table
from support.mq import MQ
from support.schema_pipes import PIPE_COMMANDS, PIPES, convert_order, generate_orders, start_registry_broker

SCHEMA_TABLE = Table()
add_row = SCHEMA_TABLE.add_row
# Each program runs for seconds, or for as many records as the fastest peer.
RECORD_COUNTS = {"mq": 4_000_000, "java": 4_000_000, "confluent-kafka": 200_000}
REGISTRY_CONFIGS = {"schema.registry.listen": "127.0.0.1:0"}


def create_input_file(directory, client, suffix):
    path = directory / f"orders-{client}{suffix}.jsonl"
    if not path.exists():
        with path.open("w") as file:
            file.writelines(json.dumps(convert_order(order, client, suffix), separators=(",", ":"), ensure_ascii=False)
                            + "\n" for order in generate_orders(RECORD_COUNTS[client]))
    return path


class SchemaWorkload:
    """Times whole processes, and checks the number of records."""

    def __init__(self, broker, directory, suffix):
        self.broker, self.directory, self.suffix = broker, directory, suffix
        self.schema_path = PIPES / f"order{suffix}"
        self.topic_names = (f"orders-{index}" for index in itertools.count())

    def make_command(self, client, direction, topic):
        if client != "mq":
            return [*PIPE_COMMANDS[client](), direction, self.broker.bootstrap, self.broker.url, topic,
                    self.schema_path, str(RECORD_COUNTS[client])]
        if direction == "decode":
            return [MQ, "consume", topic, "-e", "--decode"]
        message_flags = ["--message", "Order"] if self.suffix == ".proto" else []
        return [MQ, "produce", topic, "--value-schema", f"{topic}-value", *message_flags]

    def encode_topic(self, client):
        """Returns the new topic and the seconds that it took to fill it."""
        topic = next(self.topic_names)
        self.broker.run_mq("topic", "create", topic, "--partitions", 1)
        self.broker.run_mq("schema", "register", f"{topic}-value", self.schema_path)
        with create_input_file(self.directory, client, self.suffix).open() as file:
            seconds = time_command(self.make_command(client, "encode", topic), stdin=file, stderr=subprocess.DEVNULL,
                                   env=os.environ | self.broker.environment)
        self.broker.run_mq("consume", topic, "--decode", "--from", RECORD_COUNTS[client] - 1, "--expect-count", 1)
        return topic, seconds

    def measure_encoding(self, client):
        topic, seconds = self.encode_topic(client)
        self.broker.run_mq("topic", "delete", topic)
        return RECORD_COUNTS[client] / seconds

    def measure_decoding(self, client, topic):
        with subprocess.Popen(["grep", "-c", "customer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"}) as counter:
            seconds = time_command(self.make_command(client, "decode", topic), stdout=counter.stdin,
                                   stderr=subprocess.DEVNULL, env=os.environ | self.broker.environment)
            assert int(counter.communicate()[0]) == RECORD_COUNTS[client], f"{client} printed another number of records"
        return RECORD_COUNTS[client] / seconds


@add_row("encode-protobuf", "records/s", 3, direction="encode", suffix=".proto", peers=["confluent-kafka"])
@add_row("decode-protobuf", "records/s", 3, direction="decode", suffix=".proto", peers=["confluent-kafka"])
@add_row("encode-avro", "records/s", 5, direction="encode", suffix=".avsc", peers=["confluent-kafka", "java"])
@add_row("decode-avro", "records/s", 5, direction="decode", suffix=".avsc", peers=["confluent-kafka", "java"])
def measure_schema_throughput(harness, direction, suffix, peers):
    harness.destroy_clusters()
    with start_registry_broker(harness.directory / f"registry-{direction}{suffix}") as broker:
        workload = SchemaWorkload(broker, harness.directory, suffix)
        topic = workload.encode_topic("mq")[0] if direction == "decode" else None
        rates = {client: [] for client in ["mq", *peers]}
        for _, client in itertools.product(range(harness.runs), rates):
            create_input_file(harness.directory, "mq" if topic else client, suffix)
            wait_until_idle()
            rate = workload.measure_decoding(client, topic) if topic else workload.measure_encoding(client)
            rates[client].append(rate)
    return Samples(mq=rates.pop("mq"), peer=max(rates.values(), key=statistics.median))


add_row("start-registry", "ms", 100, lower_is_better=True, size=1, configs=REGISTRY_CONFIGS)(measure_startup)
add_row("idle-memory-registry", "MB", 20, lower_is_better=True, configs=REGISTRY_CONFIGS)(measure_idle_memory)
