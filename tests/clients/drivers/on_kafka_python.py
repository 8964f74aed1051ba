"""The driver commands of test_libraries.py, implemented with kafka-python."""

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource

from driver_io import ARGUMENTS, BOOTSTRAP, FUNCTION_NAME, is_input_open, read_input_records, print_record


def call_admin(method, *arguments):
    with KafkaAdminClient(bootstrap_servers=BOOTSTRAP) as admin:
        return getattr(admin, method)(*arguments)


def create_topic(topic, partition_count, replication_factor):
    call_admin("create_topics", {topic: {"num_partitions": partition_count, "replication_factor": replication_factor}})


def create_partitions(topic, partition_count):
    call_admin("create_partitions", {topic: partition_count})


def describe_topic(topic):
    for partition in call_admin("describe_topics", [topic])[0]["partitions"]:
        print(partition["partition_index"], partition["leader_id"], len(partition["isr_nodes"]))


def set_config(topic, name, value):
    call_admin("alter_configs", [ConfigResource("topic", topic, {name: str(value)})])


def get_config(topic, name):
    print(call_admin("describe_configs", [ConfigResource("topic", topic)])["topic"][topic][name]["value"])


def delete_records(topic, offset):
    call_admin("delete_records", {TopicPartition(topic, 0): offset})


def delete_topic(topic):
    call_admin("delete_topics", [topic])


def print_member_count(group):
    print(len(call_admin("describe_groups", [group])[group]["members"]))


def delete_group(group):
    call_admin("delete_groups", [group])


def produce_records(topic, codec):
    with KafkaProducer(bootstrap_servers=BOOTSTRAP, compression_type=None if codec == "none" else codec) as producer:
        futures = [producer.send(topic, value, key, headers, timestamp_ms=timestamp)
                   for timestamp, key, value, headers in read_input_records()]
        for future in futures:
            future.get()


def create_consumer(group, topic, auto_commit):
    return KafkaConsumer(topic, bootstrap_servers=BOOTSTRAP, group_id=group, auto_offset_reset="earliest",
                         isolation_level="read_committed", enable_auto_commit=auto_commit)


def run_member(group, topic):
    with create_consumer(group, topic, auto_commit=True) as consumer:
        while is_input_open():
            for records in consumer.poll(100).values():
                for record in records:
                    print_record(record)


def seek_to_timestamp(topic, timestamp):
    partition = TopicPartition(topic, 0)
    with KafkaConsumer(bootstrap_servers=BOOTSTRAP) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, consumer.offsets_for_times({partition: timestamp})[partition].offset)
        print_record(next(consumer))


def copy_records(group, source_topic, target_topic, record_count, end_operation):
    with (KafkaProducer(bootstrap_servers=BOOTSTRAP, transactional_id=group) as producer,
          create_consumer(group, source_topic, auto_commit=False) as consumer):
        producer.init_transactions()
        producer.begin_transaction()
        next_offsets = {}
        for _, record in zip(range(record_count), consumer):
            producer.send(target_topic, record.value, record.key)
            next_offsets[TopicPartition(source_topic, record.partition)] = OffsetAndMetadata(record.offset + 1, "", -1)
        producer.flush()
        producer.send_offsets_to_transaction(next_offsets, consumer.group_metadata())
        getattr(producer, f"{end_operation}_transaction")()


globals()[FUNCTION_NAME](*ARGUMENTS)
