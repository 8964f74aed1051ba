"""Test clients that use a current librdkafka:  rdkafka.py FUNCTION BOOTSTRAP ARGUMENT..."""

import faulthandler
import itertools
import select
import sys
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition


def print_line(*arguments):
    print(*arguments, flush=True)


def is_input_open():
    return not select.select([sys.stdin], [], [], 0)[0]


def run_member(client_configs, group, topic, protocol):
    """Joins `group` and prints each consumed value until stdin closes."""
    consumer = Consumer({**client_configs, "group.id": group, "group.protocol": protocol,
                         "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while is_input_open():
        if (message := consumer.poll(0.1)) and not message.error():
            print_line(message.value().decode())
    consumer.close()


def measure_group_rebalance(client_configs, topic, protocol, member_count, partition_count):
    """Prints the seconds from the first subscription until every member has an equal number of partitions."""
    configs = {**client_configs, "group.id": protocol, "group.protocol": protocol, "enable.auto.commit": False}
    consumers = [Consumer(configs) for _ in range(int(member_count))]
    start_time = time.monotonic()
    for consumer in consumers:
        consumer.subscribe([topic])
    while any(len(consumer.assignment()) != int(partition_count) // int(member_count) for consumer in consumers):
        time.sleep(0.05)
        for consumer in consumers:
            consumer.poll(0)
    print_line(time.monotonic() - start_time)
    sys.stdin.read()


def run_committer(client_configs, group, topic):
    """Commits offsets 1, 2, 3..., and prints each acknowledged offset with the result of a subsequent offset fetch."""
    consumer = Consumer({**client_configs, "group.id": group})
    for offset in itertools.takewhile(lambda _: is_input_open(), itertools.count(1)):
        try:
            consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)
            print_line(offset, consumer.committed([TopicPartition(topic, 0)], timeout=30)[0].offset)
        except KafkaException as error:
            print(error, file=sys.stderr)


def run_copier(client_configs, source_topic, target_topic):
    """Copies records exactly once, in small transactions, until an error occurs."""
    producer = Producer({**client_configs, "transactional.id": "copier"})
    producer.init_transactions()
    consumer = Consumer({**client_configs, "group.id": "copier", "group.instance.id": "copier",
                         "enable.auto.commit": False,
                         "auto.offset.reset": "earliest"})
    consumer.subscribe([source_topic])
    while True:
        messages = [message for message in consumer.consume(20, 0.1) if not message.error()]
        if not messages:
            continue
        producer.begin_transaction()
        for message in messages:
            producer.produce(target_topic, message.value(), message.value())
        next_offsets = {message.partition(): message.offset() + 1 for message in messages}
        # librdkafka ignores its timeout if the group coordinator is no longer in the metadata, and can hang.
        faulthandler.dump_traceback_later(20, exit=True)
        producer.send_offsets_to_transaction([TopicPartition(source_topic, *partition_offset)
                                              for partition_offset in next_offsets.items()],
                                             consumer.consumer_group_metadata())
        faulthandler.cancel_dump_traceback_later()
        producer.commit_transaction()
        print_line("committed", len(messages))


def run_transactional_producer(client_configs, topic, transactional_id, timeout_ms):
    """Produces each stdin line in one transaction, which the line "commit" commits. Prints the result of each line."""
    producer = Producer({**client_configs, "transactional.id": transactional_id, "transaction.timeout.ms": timeout_ms})
    producer.init_transactions()
    producer.begin_transaction()
    for line in sys.stdin:
        errors = []
        try:
            if line == "commit\n":
                producer.commit_transaction()
            else:
                producer.produce(topic, line.strip(), on_delivery=lambda error, _: error and errors.append(error))
                producer.flush()
        except (KafkaException, SystemError) as error:
            errors.append(error)
        print_line(f"failed: {errors!r}" if errors else "done")


if __name__ == "__main__":
    globals()[sys.argv[1]]({"bootstrap.servers": sys.argv[2], "log_level": 2}, *sys.argv[3:])
