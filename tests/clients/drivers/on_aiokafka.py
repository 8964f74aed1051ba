"""The driver commands of test_libraries.py, implemented with aiokafka."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import for_code

from driver_io import ARGUMENTS, BOOTSTRAP, FUNCTION_NAME, is_input_open, read_input_records, print_record


async def call_admin(method, *arguments):
    admin = AIOKafkaAdminClient(bootstrap_servers=BOOTSTRAP)
    try:
        await admin.start()
        return await getattr(admin, method)(*arguments)
    finally:
        await admin.close()


async def create_topic(topic, partition_count, replication_factor):
    response = await call_admin("create_topics", [NewTopic(topic, partition_count, replication_factor)])
    if error_code := response.topic_errors[0][1]:
        raise for_code(error_code)


async def create_partitions(topic, partition_count):
    await call_admin("create_partitions", {topic: NewPartitions(partition_count)})


async def describe_topic(topic):
    description, = await call_admin("describe_topics", [topic])
    for partition in description["partitions"]:
        print(partition["partition"], partition["leader"], len(partition["isr"]))


async def set_config(topic, name, value):
    await call_admin("alter_configs", [ConfigResource(ConfigResourceType.TOPIC, topic, {name: str(value)})])


async def get_config(topic, name):
    response, = await call_admin("describe_configs", [ConfigResource(ConfigResourceType.TOPIC, topic, {name: None})])
    print(response.to_object()["resources"][0]["config_entries"][0]["config_value"])


async def delete_records(topic, offset):
    await call_admin("delete_records", {TopicPartition(topic, 0): RecordsToDelete(offset)})


async def delete_topic(topic):
    await call_admin("delete_topics", [topic])


async def print_member_count(group):
    response, = await call_admin("describe_consumer_groups", [group])
    print(len(response.to_object()["groups"][0]["members"]))


async def produce_records(topic, codec):
    compression = None if codec == "none" else codec
    async with AIOKafkaProducer(bootstrap_servers=BOOTSTRAP, compression_type=compression) as producer:
        await asyncio.gather(*[await producer.send(topic, value, key, timestamp_ms=timestamp, headers=headers)
                               for timestamp, key, value, headers in read_input_records()])


def create_consumer(group, topic, auto_commit):
    return AIOKafkaConsumer(topic, bootstrap_servers=BOOTSTRAP, group_id=group, auto_offset_reset="earliest",
                            isolation_level="read_committed", enable_auto_commit=auto_commit)


async def run_member(group, topic):
    async with create_consumer(group, topic, auto_commit=True) as consumer:
        while is_input_open():
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for record in records:
                    print_record(record)


async def seek_to_timestamp(topic, timestamp):
    partition = TopicPartition(topic, 0)
    async with AIOKafkaConsumer(bootstrap_servers=BOOTSTRAP) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, (await consumer.offsets_for_times({partition: timestamp}))[partition].offset)
        print_record(await consumer.getone())


async def copy_records(group, source_topic, target_topic, record_count, end_operation):
    async with (AIOKafkaProducer(bootstrap_servers=BOOTSTRAP, transactional_id=group) as producer,
                create_consumer(group, source_topic, auto_commit=False) as consumer):
        await producer.begin_transaction()
        next_offsets = {}
        for _ in range(record_count):
            record = await consumer.getone()
            await producer.send(target_topic, record.value, record.key)
            next_offsets[TopicPartition(source_topic, record.partition)] = record.offset + 1
        await producer.flush()
        await producer.send_offsets_to_transaction(next_offsets, group)
        await getattr(producer, f"{end_operation}_transaction")()


asyncio.run(globals()[FUNCTION_NAME](*ARGUMENTS))
