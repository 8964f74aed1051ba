"""An application for `mq broker --fault-seed`: seed_workload.py exactly-once|retrying

Until its input closes, it produces consecutive integers to the topic "input". In the mode exactly-once, the producer is
idempotent and a transactional copier copies them to "output". The mode retrying has a planted bug: its producer
retries without idempotence. At the end, it prints the count of acknowledged records and each topic's values, as JSON.
"""

import contextlib
import faulthandler
import json
import multiprocessing
import os
import select
import subprocess
import sys
import threading

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

PARTITION_COUNT = 3
STEP_TIMEOUT_SECONDS = 10
CLIENT_CONFIGS = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "log_level": 0,
                  "reconnect.backoff.max.ms": 500}


def produce_integers(is_idempotent):
    """Returns the record count, once every record is acknowledged."""
    errors = []
    producer = Producer({**CLIENT_CONFIGS, "enable.idempotence": is_idempotent, "request.timeout.ms": 3000})
    record_count = 0
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        value = str(record_count)
        producer.produce("input", value, value, on_delivery=lambda error, _: errors.append(error))
        producer.poll(0)
        record_count += 1
    producer.flush()
    assert errors == [None] * record_count, set(errors)
    return record_count


def call_with_retries(function, *arguments):
    while True:
        try:
            return function(*arguments)
        except KafkaException as exception:
            if not exception.args[0].retriable():
                raise


def create_transactional_producer():
    """Returns once any transaction of the previous producer has ended."""
    producer = Producer({**CLIENT_CONFIGS, "transactional.id": "copier", "transaction.timeout.ms": 10000,
                         "request.timeout.ms": 3000})
    call_with_retries(producer.init_transactions)
    return producer


def copy_batch(consumer, producer):
    """Copies the available records in one transaction, and returns the committed offset of each partition."""
    messages = []
    metadata = None
    while len(messages) < 500 and (message := consumer.poll(0 if messages else 0.1)) is not None:
        if not message.error():
            # With the metadata of the first record, the commit of a batch that spans a rebalance is rejected.
            metadata = metadata or consumer.consumer_group_metadata()
            messages.append(message)
    next_offsets = {message.partition(): message.offset() + 1 for message in messages}
    if messages:
        producer.begin_transaction()
        for message in messages:
            producer.produce("output", message.value(), message.key())
        positions = [TopicPartition("input", partition, offset) for partition, offset in next_offsets.items()]
        call_with_retries(producer.send_offsets_to_transaction, positions, metadata)
        call_with_retries(producer.commit_transaction)
    return next_offsets


def copy_until_done(record_count):
    """Copies from the group's committed offsets, until they cover `record_count`, which is -1 until it is known.

    Ends the process if a step exceeds STEP_TIMEOUT_SECONDS: librdkafka can retain a decommissioned broker as the
    group's coordinator, and send_offsets_to_transaction then never returns, whatever its timeout.
    """
    faulthandler.dump_traceback_later(STEP_TIMEOUT_SECONDS, exit=True)
    producer = create_transactional_producer()
    with contextlib.closing(Consumer({**CLIENT_CONFIGS, "group.id": "copier", "auto.offset.reset": "earliest",
                                      "enable.auto.commit": False, "heartbeat.interval.ms": 200,
                                      "session.timeout.ms": 6000})) as consumer:
        positions = consumer.committed([TopicPartition("input", index) for index in range(PARTITION_COUNT)], 10)
        committed_offsets = {position.partition: max(position.offset, 0) for position in positions}
        consumer.subscribe(["input"])
        while record_count.value < 0 or sum(committed_offsets.values()) < record_count.value:
            faulthandler.dump_traceback_later(STEP_TIMEOUT_SECONDS, exit=True)
            committed_offsets |= copy_batch(consumer, producer)
    faulthandler.dump_traceback_later(STEP_TIMEOUT_SECONDS, exit=True)
    create_transactional_producer()


def supervise_copier(record_count):
    """Restarts the copier's process after each failed transaction, whose result may be unknown."""
    while True:
        process = multiprocessing.Process(target=copy_until_done, args=[record_count], daemon=True)
        process.start()
        process.join()
        if process.exitcode == 0:
            return


def read_values(topic):
    output = subprocess.run([os.environ["MQ"], "consume", topic, "--from-beginning", "--until-end"], check=True,
                            stdout=subprocess.PIPE).stdout
    return sorted(map(int, output.split()))


def run_workload(mode):
    is_exactly_once = mode == "exactly-once"
    record_count = multiprocessing.RawValue("q", -1)
    supervisor = threading.Thread(target=supervise_copier, args=[record_count], daemon=True)
    if is_exactly_once:
        supervisor.start()
    record_count.value = produce_integers(is_exactly_once)
    if is_exactly_once:
        supervisor.join()
    topics = ["input", "output"] if is_exactly_once else ["input"]
    print(json.dumps({"record_count": record_count.value, **{topic: read_values(topic) for topic in topics}}))


if __name__ == "__main__":
    run_workload(sys.argv[1])
