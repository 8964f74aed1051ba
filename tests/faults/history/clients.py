"""librdkafka clients that record their operations and results:  clients.py ROLE BOOTSTRAP NAME SEED

Each client prints one JSON array per line: one before an operation, and one with its result. It exits when its input
closes or at the first error, since an unrecorded result is treated as unknown. NAME is SLOT.INCARNATION.
"""

import itertools
import json
import os
import random
import select
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

PARTITIONS = 3
TOPICS = ("plain", "atomic", "copies")


def record_event(*event):
    os.write(1, json.dumps(event).encode() + b"\n")


def should_continue(timeout=0):
    return not select.select([sys.stdin], [], [], timeout)[0]


class Client:
    def __init__(self, bootstrap, name, seed):
        self.name, self.slot = name, name.split(".")[0]
        self.rng = random.Random(f"{seed} {name}")
        self.sequence_numbers = itertools.count()
        self.configs = {"bootstrap.servers": bootstrap, "log_level": 4, "reconnect.backoff.max.ms": 500,
                        "topic.metadata.refresh.interval.ms": 2000}

    def create_producer(self, configs):
        return Producer({**self.configs, **configs})

    def create_consumer(self, configs):
        return Consumer({**self.configs, "isolation.level": "read_committed", "enable.auto.commit": False,
                         "auto.offset.reset": "earliest", "check.crcs": True, **configs})

    def create_transactional_producer(self):
        producer = self.create_producer({"transactional.id": self.slot, "transaction.timeout.ms": 20000})
        producer.init_transactions()
        return producer

    def send_record(self, producer, topic, partition, transaction=None, origin=""):
        value = f"{self.name}:{next(self.sequence_numbers)}" + (origin and f"<{origin}")

        def on_delivery(error, message):
            if not error:
                record_event("acknowledged", value, message.offset())

        record_event("sent", value, topic, partition, transaction)
        producer.produce(topic, value, partition=partition, on_delivery=on_delivery)

    @staticmethod
    def commit_transaction(producer, transaction):
        record_event("committing", transaction)
        producer.commit_transaction()
        record_event("committed", transaction)

    @staticmethod
    def record_message(message):
        if message is None or message.error():
            return False
        record_event("read", message.topic(), message.partition(), message.offset(), message.value().decode())
        return True

    def run_writer(self):
        """Uses short timeouts, so that the producer retries batches that a broker has already appended."""
        producer = self.create_producer({"enable.idempotence": True, "request.timeout.ms": 1000,
                                         "socket.timeout.ms": 1000})
        while should_continue(timeout=0.05):
            for _ in range(self.rng.randint(1, 4)):
                self.send_record(producer, "plain", self.rng.randrange(PARTITIONS))
            producer.poll(0)
        producer.flush()

    def run_transactor(self):
        producer = self.create_transactional_producer()
        while should_continue(timeout=0.1):
            transaction = f"{self.name}#{next(self.sequence_numbers)}"
            producer.begin_transaction()
            for _ in range(self.rng.randint(1, 3)):
                for _ in range(self.rng.randint(1, 3)):
                    self.send_record(producer, "atomic", self.rng.randrange(PARTITIONS), transaction)
                producer.flush()
                time.sleep(self.rng.uniform(0, 0.05))
            if self.rng.random() < 0.25:
                producer.abort_transaction()
                record_event("aborted", transaction)
            else:
                self.commit_transaction(producer, transaction)

    def run_copier(self):
        """Runs a group member that copies `plain` to `copies` exactly once."""
        producer = self.create_transactional_producer()
        consumer = self.create_consumer({"group.id": "copiers", "group.instance.id": self.slot,
                                         "session.timeout.ms": 6000,
                                         "heartbeat.interval.ms": 500})
        batch = []

        def on_rebalance(*_):
            record_event("moved")
            batch.clear()

        consumer.subscribe(["plain"], on_assign=on_rebalance, on_revoke=on_rebalance)
        while should_continue(timeout=0.25):
            while len(batch) < 2000 and self.record_message(message := consumer.poll(0)):
                batch.append(message)
            if message is not None and message.error():
                raise KafkaException(message.error())  # The consumer stalls after errors such as a failed OffsetFetch.
            if not batch:
                continue
            transaction = f"{self.name}#{next(self.sequence_numbers)}"
            producer.begin_transaction()
            for message in batch:
                self.send_record(producer, "copies", message.partition(), transaction, message.value().decode())
            next_offsets = {message.partition(): message.offset() + 1 for message in batch}
            producer.send_offsets_to_transaction([TopicPartition("plain", *partition_offset)
                                                  for partition_offset in next_offsets.items()],
                                                 consumer.consumer_group_metadata())
            self.commit_transaction(producer, transaction)
            batch.clear()

    def create_assigned_consumer(self, configs):
        consumer = self.create_consumer({"group.id": self.slot, **configs})
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)
                         for topic in TOPICS for partition in range(PARTITIONS)])
        return consumer

    def run_reader(self):
        consumer = self.create_assigned_consumer({"socket.timeout.ms": 2000})
        while should_continue(timeout=0.1):
            for message in consumer.consume(5000, 0):
                self.record_message(message)

    def run_final(self):
        """Reads every partition up to its last stable offset."""
        consumer = self.create_assigned_consumer({"enable.partition.eof": True, "fetch.wait.max.ms": 10})
        finished_partitions = set()
        while len(finished_partitions) < len(TOPICS) * PARTITIONS:
            message = consumer.poll(1)
            if (not self.record_message(message) and message is not None
                    and message.error().code() == KafkaError._PARTITION_EOF):
                finished_partitions.add((message.topic(), message.partition()))


if __name__ == "__main__":
    getattr(Client(*sys.argv[2:]), "run_" + sys.argv[1])()
    os._exit(0)  # librdkafka may block for a long time on unreachable brokers.
