"""Converts between JSON lines and a topic with confluent-kafka's serializers:

    confluent_pipe.py encode|decode BOOTSTRAP REGISTRY_URL TOPIC SCHEMA_FILE [COUNT]

The message class of a .proto file is that of order.proto. $ID_IN_HEADER puts the schema id in a header.
"""

import json
import os
import sys
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format

ORDER_DESCRIPTOR = """
    name: "order.proto" package: "shop" syntax: "proto3"
    message_type {
      name: "Item"
      field { name: "sku" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
      field { name: "quantity" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 }
    }
    message_type {
      name: "Order"
      field { name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 }
      field { name: "customer" number: 2 label: LABEL_OPTIONAL type: TYPE_STRING }
      field { name: "amount" number: 3 label: LABEL_OPTIONAL type: TYPE_DOUBLE }
      field { name: "status" number: 4 label: LABEL_OPTIONAL type: TYPE_ENUM type_name: ".shop.Order.Status" }
      field { name: "items" number: 5 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Item" }
      field { name: "note" number: 6 label: LABEL_OPTIONAL type: TYPE_STRING }
      enum_type {
        name: "Status"
        value { name: "UNKNOWN" number: 0 } value { name: "NEW" number: 1 }
        value { name: "PAID" number: 2 } value { name: "SHIPPED" number: 3 }
      }
    }
"""


def create_order_class():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(ORDER_DESCRIPTOR, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))


def create_encoder(registry, schema_path):
    configs = {"schema.id.serializer": header_schema_id_serializer} if "ID_IN_HEADER" in os.environ else {}
    if schema_path.suffix == ".proto":
        order_class = create_order_class()
        serialize = ProtobufSerializer(order_class, registry, configs)
        return lambda line, context: serialize(json_format.Parse(line, order_class()), context)
    serializer_class = AvroSerializer if schema_path.suffix == ".avsc" else JSONSerializer
    serialize = serializer_class(schema_registry_client=registry, schema_str=schema_path.read_text(), conf=configs)
    return lambda line, context: serialize(json.loads(line), context)


def create_decoder(registry, schema_path):
    if schema_path.suffix == ".proto":
        deserialize = ProtobufDeserializer(create_order_class(), schema_registry_client=registry)
        return lambda value, context: json_format.MessageToDict(deserialize(value, context))
    return (AvroDeserializer if schema_path.suffix == ".avsc" else JSONDeserializer)(
        schema_registry_client=registry, schema_str=None)


def encode_lines(bootstrap, topic, encode):
    producer = Producer({"bootstrap.servers": bootstrap, "queue.buffering.max.messages": 10_000_000})
    for line in sys.stdin:
        context = SerializationContext(topic, MessageField.VALUE, [])
        producer.produce(topic, encode(line, context), headers=context.headers)
    assert producer.flush(60) == 0


def decode_records(bootstrap, topic, decode, remaining_count):
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": "unused", "enable.auto.commit": False,
                         "fetch.queue.backoff.ms": 10})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    while remaining_count > 0:
        messages = consumer.consume(min(remaining_count, 10_000), 60)
        assert messages, f"{remaining_count} records are missing"
        for message in messages:
            context = SerializationContext(topic, MessageField.VALUE, message.headers())
            print(json.dumps(decode(message.value(), context)))
        remaining_count -= len(messages)
    consumer.close()


def main(command, bootstrap, registry_url, topic, schema_file, count=0):
    registry = SchemaRegistryClient({"url": registry_url})
    if command == "encode":
        encode_lines(bootstrap, topic, create_encoder(registry, Path(schema_file)))
    else:
        decode_records(bootstrap, topic, create_decoder(registry, Path(schema_file)), int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
