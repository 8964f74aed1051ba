"""Scenarios for producing and fetching."""

import struct
import uuid

from differential.session import register_scenario
from support import codec
from support.wire import CONTROL_FLAG, GZIP, LOG_APPEND_TIME, TRANSACTIONAL_FLAG, ZSTD, encode_batch, encode_record

UNKNOWN_ID = uuid.UUID(int=77 << 64 | 77)


def make_produce_request(topic, records, index=0, **fields):
    return {"Acks": -1, "TimeoutMs": 10000, **fields,
            "TopicData": [{"Name": topic, "PartitionData": [{"Index": index, "Records": records}]}]}


def make_fetch_request(topic, topic_id, offset=0, partition=None, **fields):
    partition = {"FetchOffset": offset, "PartitionMaxBytes": 1 << 20, **(partition or {})}
    return {**fields, "Topics": [{"Topic": topic, "TopicId": topic_id, "Partitions": [partition]}]}


def make_zstd_batch():
    """Returns a batch whose body is one zstd frame with one raw block."""
    record_bytes = encode_record(0)
    frame = (b"\x28\xb5\x2f\xfd\x20" + bytes([len(record_bytes)]) + struct.pack("<I", len(record_bytes) << 3 | 1)[:3]
             + record_bytes)
    return encode_batch(1, body=frame, attributes=ZSTD)


@register_scenario("Produce")
def check_produce(session):
    topic, topic_id = session.create_test_topic(max_message_bytes="1000")
    if session.get_version("Produce") < 3:
        session.send_and_record("in an old version", "Produce", **make_produce_request(topic, encode_batch()))
        return
    for label, records in {
        "plain": encode_batch(),
        "gzip": encode_batch(attributes=GZIP),
        "zstd": make_zstd_batch(),
        "no largest time": encode_batch(max_time=-1, leader_epoch=0),
        "no time": encode_batch(1, time=-1),
        "bad CRC": encode_batch(crc=1),
        "truncated": encode_batch()[:-1],
        "half a header": encode_batch()[:30],
        "empty": b"",
        "two batches": encode_batch() + encode_batch(),
        "no records": encode_batch(0),
        "too few records": encode_batch(count=4, last_delta=3),
        "too many records": encode_batch(count=2, last_delta=1),
        "wrong last offset": encode_batch(last_delta=7),
        "negative count": encode_batch(count=-1),
        "not gzip": encode_batch(body=b"plain", attributes=GZIP),
        "unknown codec": encode_batch(attributes=7),
        "format 1": encode_batch(magic=1),
        "format 3": encode_batch(magic=3),
        "control": encode_batch(attributes=CONTROL_FLAG),
        "transactional without an id": encode_batch(attributes=TRANSACTIONAL_FLAG, producer=1, epoch=0, sequence=0),
        "producer without a sequence": encode_batch(producer=1, epoch=0),
        "too large": encode_batch(value=b"v" * 400),
    }.items():
        session.send_and_record(label, "Produce", **make_produce_request(topic, records))
    session.send_and_record("acks=1", "Produce", **make_produce_request(topic, encode_batch(), Acks=1))
    session.send_and_record("acks=2", "Produce", **make_produce_request(topic, encode_batch(), Acks=2))
    session.send_and_record("unknown partition", "Produce", **make_produce_request(topic, encode_batch(), 1))
    session.send_and_record("negative partition", "Produce", **make_produce_request(topic, encode_batch(), -1))
    session.send_and_record("unknown topic", "Produce",
                            **make_produce_request(session.make_unique_name("none"), encode_batch()))
    session.send_and_record("bad name", "Produce", **make_produce_request("../up", encode_batch()))
    session.send_and_record("internal topic", "Produce", **make_produce_request("__consumer_offsets", encode_batch()))
    session.send_and_record("no topics", "Produce", Acks=1, TimeoutMs=1000)
    codec.send_request(session.connection, "Produce", session.get_version("Produce"),
                       make_produce_request(topic, encode_batch(), Acks=0))
    session.send_and_record("after acks=0", "Produce", **make_produce_request(topic, encode_batch()))
    session.send_and_record("all accepted batches", "Fetch", **make_fetch_request(topic, topic_id))
    session.send_and_record("with a base offset", "Produce", **make_produce_request(topic, encode_batch(offset=5)))
    session.send_and_record("log append time", "Produce",
                            **make_produce_request(topic, encode_batch(attributes=LOG_APPEND_TIME)))


@register_scenario("Produce")
def check_produce_validation(session):
    if session.get_version("Produce") < 3:
        return
    topic, _ = session.create_test_topic(cleanup_policy="compact", message_timestamp_after_max_ms="1000")
    session.send_and_record("no key", "Produce", **make_produce_request(topic, encode_batch(1, key=None)))
    session.send_and_record("too far ahead", "Produce", **make_produce_request(topic, encode_batch(1, time=2**50)))
    session.send_and_record("offsets with a gap", "Produce",
                            **make_produce_request(topic, encode_batch(2, body=encode_record(0) + encode_record(0))))
    topic, _ = session.create_test_topic("stamped", message_timestamp_type="LogAppendTime", compression_type="gzip")
    session.send_and_record("stamped", "Produce", **make_produce_request(topic, encode_batch()))
    topic, _ = session.create_test_topic("default")
    session.send_and_record("far ahead", "Produce", **make_produce_request(topic, encode_batch(1, time=2**50)))


@register_scenario("Produce", "DescribeProducers")
def check_idempotence(session):
    if session.get_version("Produce") < 3:
        return
    topic, _ = session.create_test_topic()
    producer, other_producer = (session.send_request("InitProducerId", TransactionalId=None)["ProducerId"]
                                for _ in range(2))
    for label, epoch, sequence in [("first", 0, 0), ("second", 0, 3), ("first again", 0, 0), ("gap", 0, 9),
                                   ("overlap", 0, 4), ("new epoch, late start", 1, 3), ("new epoch", 1, 0),
                                   ("old epoch", 0, 6)]:
        session.send_and_record(label, "Produce",
                                **make_produce_request(topic, encode_batch(producer=producer, epoch=epoch,
                                                                           sequence=sequence)))
    session.send_and_record("producers", "DescribeProducers", Topics=[{"Name": topic, "PartitionIndexes": [0, 1]},
                                                                      {"Name": session.make_unique_name("none"),
                                                                       "PartitionIndexes": [0]},
                                                                      {"Name": "../up", "PartitionIndexes": [0]}])
    session.send_and_record("unknown producer, late start", "Produce",
                            **make_produce_request(topic, encode_batch(producer=other_producer, epoch=0, sequence=5)))


@register_scenario("Fetch")
def check_fetch(session):
    topic, topic_id = session.create_test_topic(partitions=3)
    for records in (encode_batch(), encode_batch(attributes=GZIP)):
        session.send_request("Produce", **make_produce_request(topic, records))
    session.send_request("Produce", **make_produce_request(topic, make_zstd_batch(), 2))
    for label, fields in {
        "all": {},
        "inside a batch": {"offset": 4},
        "at the end": {"offset": 6},
        "past the end": {"offset": 7},
        "negative offset": {"offset": -1},
        "committed": {"IsolationLevel": 1},
        "unknown isolation": {"IsolationLevel": 2},
        "one byte": {"MaxBytes": 1},
        "one byte of the partition": {"partition": {"PartitionMaxBytes": 1}},
        "waits for more": {"MinBytes": 10000, "MaxWaitMs": 10},
        "empty partition": {"partition": {"Partition": 1}},
        "zstd": {"partition": {"Partition": 2}},
        "unknown partition": {"partition": {"Partition": 3}},
        "current epoch": {"partition": {"CurrentLeaderEpoch": 0}},
        "future epoch": {"partition": {"CurrentLeaderEpoch": 1}},
        "last epoch agrees": {"offset": 3, "partition": {"LastFetchedEpoch": 0}},
        "last epoch diverges": {"offset": 9, "partition": {"LastFetchedEpoch": 0}},
        "last epoch unknown": {"offset": 3, "partition": {"LastFetchedEpoch": 4}},
        "opens a session": {"SessionEpoch": 0},
        "unknown session": {"SessionId": 5, "SessionEpoch": 1},
        "from a rack": {"RackId": "r"},
    }.items():
        session.send_and_record(label, "Fetch", **make_fetch_request(topic, topic_id, **fields))
    session.send_and_record("unknown topic", "Fetch",
                            **make_fetch_request(session.make_unique_name("none"), UNKNOWN_ID))
    session.send_and_record("no topics", "Fetch")


@register_scenario("ListOffsets", "OffsetForLeaderEpoch", "DeleteRecords", "DescribeLogDirs")
def check_offsets(session):
    topic, topic_id = session.create_test_topic(partitions=2)
    session.send_request("Produce", **make_produce_request(topic, encode_batch()))

    def list_offsets(label, *partitions, name=topic, **fields):
        session.send_and_record(label, "ListOffsets", **{"ReplicaId": -1, **fields},
                                Topics=[{"Name": name, "Partitions": partitions}])

    for timestamp in (0, 150, 300, 301, -1, -2, -3, -4, -5, -9):
        list_offsets(f"time {timestamp}", {"Timestamp": timestamp}, {"PartitionIndex": 1, "Timestamp": timestamp})
    list_offsets("committed", {"Timestamp": -1}, IsolationLevel=1)
    list_offsets("any replica", {"Timestamp": -1}, ReplicaId=-2)
    list_offsets("future epoch", {"Timestamp": -1, "CurrentLeaderEpoch": 1})
    list_offsets("twice", {"Timestamp": -1}, {"Timestamp": -2})
    list_offsets("unknown partition", {"PartitionIndex": 2})
    list_offsets("unknown topic", {}, name=session.make_unique_name("none"))

    for label, partition in {"current": {}, "empty": {"Partition": 1}, "later": {"LeaderEpoch": 1},
                             "none": {"LeaderEpoch": -1}, "unknown partition": {"Partition": 2}}.items():
        session.send_and_record(label, "OffsetForLeaderEpoch", Topics=[{"Topic": topic, "Partitions": [partition]}])
    if session.get_version("OffsetForLeaderEpoch") >= 2:
        session.send_and_record("future epoch", "OffsetForLeaderEpoch",
                                Topics=[{"Topic": topic, "Partitions": [{"CurrentLeaderEpoch": 1}]}])

    session.send_and_record("some", "DescribeLogDirs", Topics=[{"Topic": topic, "Partitions": [0, 1, 2]},
                                                               {"Topic": session.make_unique_name("none"),
                                                                "Partitions": [0]}])
    session.send_and_record("none", "DescribeLogDirs", Topics=[])
    session.send_and_record("all", "DescribeLogDirs",
                            lambda response: session.filter_own_entries("Topics", "Name")(response["Results"][0]),
                            Topics=None)

    compacted_topic, _ = session.create_test_topic("compacted", cleanup_policy="compact")
    for label, name, index, offset in [
            ("some", topic, 0, 2), ("fewer", topic, 0, 1), ("past the end", topic, 0, 4), ("negative", topic, 0, -2),
            ("empty", topic, 1, -1), ("unknown partition", topic, 2, 0),
            ("unknown topic", session.make_unique_name("none"), 0, 0),
            ("compacted", compacted_topic, 0, 0), ("internal topic", "__consumer_offsets", 0, 0)]:
        session.send_and_record(label, "DeleteRecords", TimeoutMs=10000,
                                Topics=[{"Name": name, "Partitions": [{"PartitionIndex": index, "Offset": offset}]}])
    list_offsets("earliest after DeleteRecords", {"Timestamp": -2})
    list_offsets("a time before DeleteRecords", {"Timestamp": 0})
    session.send_and_record("before the start", "Fetch", **make_fetch_request(topic, topic_id, 1))
