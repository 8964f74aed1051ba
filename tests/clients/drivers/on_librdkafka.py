"""The driver commands of test_libraries.py and test_injected_faults.py, with confluent-kafka, old or current."""

import sys
import time

import confluent_kafka
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic

from driver_io import ARGUMENTS, BOOTSTRAP, FUNCTION_NAME, is_input_open, read_input_records, print_fields

CLIENT_CONFIGS = {"bootstrap.servers": BOOTSTRAP}


def call_admin(method, *arguments):
    admin = AdminClient(CLIENT_CONFIGS)
    future, = getattr(admin, method)(*arguments).values()
    return future.result()


def create_topic(topic, partition_count, replication_factor):
    call_admin("create_topics", [NewTopic(topic, partition_count, replication_factor)])


def create_partitions(topic, partition_count):
    call_admin("create_partitions", [NewPartitions(topic, partition_count)])


def describe_topic(topic):
    for partition in AdminClient(CLIENT_CONFIGS).list_topics(topic).topics[topic].partitions.values():
        print(partition.id, partition.leader, len(partition.isrs))


def set_config(topic, name, value):
    call_admin("alter_configs", [ConfigResource("topic", topic, {name: value})])


def get_config(topic, name):
    print(call_admin("describe_configs", [ConfigResource("topic", topic)])[name].value)


def delete_records(topic, offset):
    call_admin("delete_records", [TopicPartition(topic, 0, offset)])


def delete_topic(topic):
    call_admin("delete_topics", [topic])


def print_member_count(group):
    description, = AdminClient(CLIENT_CONFIGS).list_groups(group, timeout=30)
    print(len(description.members))


def delete_group(group):
    call_admin("delete_consumer_groups", [group])


def check_error(error, _=None):
    if error:
        raise KafkaException(error)


def produce_records(topic, codec):
    producer = Producer({**CLIENT_CONFIGS, "compression.type": codec})
    for timestamp, key, value, headers in read_input_records():
        producer.produce(topic, value, key, timestamp=timestamp, headers=headers, on_delivery=check_error)
    producer.flush()


def create_consumer(group, topic, auto_commit):
    consumer = Consumer({**CLIENT_CONFIGS, "group.id": group, "auto.offset.reset": "earliest",
                         "enable.auto.commit": auto_commit})
    consumer.subscribe([topic])
    return consumer


def poll_messages(consumer, should_continue=lambda: True):
    while should_continue():
        if (message := consumer.poll(0.1)) is not None:
            check_error(message.error())
            yield message


def print_message(message):
    print_fields(message.partition(), message.offset(), message.timestamp()[1], message.key(), message.value(),
                 message.headers())


def run_member(group, topic):
    consumer = create_consumer(group, topic, auto_commit=True)
    for message in poll_messages(consumer, is_input_open):
        print_message(message)
    consumer.close()


def seek_to_timestamp(topic, timestamp):
    consumer = Consumer({**CLIENT_CONFIGS, "group.id": topic})
    consumer.assign(consumer.offsets_for_times([TopicPartition(topic, 0, timestamp)]))
    print_message(next(poll_messages(consumer)))
    consumer.close()


def copy_records(group, source_topic, target_topic, record_count, end_operation):
    producer = Producer({**CLIENT_CONFIGS, "transactional.id": group})
    producer.init_transactions()
    producer.begin_transaction()
    consumer = create_consumer(group, source_topic, auto_commit=False)
    for _, message in zip(range(record_count), poll_messages(consumer)):
        producer.produce(target_topic, message.value(), message.key(), on_delivery=check_error)
    producer.flush()
    producer.send_offsets_to_transaction(consumer.position(consumer.assignment()), consumer.consumer_group_metadata())
    getattr(producer, f"{end_operation}_transaction")()
    consumer.close()


def send_lines(topic, mode):
    producer = Producer({**CLIENT_CONFIGS, "enable.idempotence": mode == "idempotent", "request.timeout.ms": 3000})
    for line in sys.stdin:
        producer.produce(topic, line.strip(), on_delivery=check_error)
        producer.flush()
        print(line.strip(), flush=True)


def commit_first_record(group, topic):
    consumer = create_consumer(group, topic, auto_commit=False)
    message = next(poll_messages(consumer))
    try:
        consumer.commit(message, asynchronous=False)
        print("committed")
    except KafkaException:
        print("failed")
    consumer.close()


def print_assignments(group, topic):
    consumer = Consumer({**CLIENT_CONFIGS, "group.id": group, "heartbeat.interval.ms": 100})
    consumer.subscribe([topic], on_assign=lambda *_: print("assigned", flush=True))
    while True:
        consumer.poll(0.1)


def run_share_worker(group, topic):
    consumer = confluent_kafka.ShareConsumer({**CLIENT_CONFIGS, "group.id": group})
    consumer.subscribe([topic])
    while True:
        for message in consumer.poll(0.1):
            if not message.error():
                print(message.value().decode(), message.delivery_count(), flush=True)
        time.sleep(0.02)


globals()[FUNCTION_NAME](*ARGUMENTS)
