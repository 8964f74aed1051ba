"""`mq mirror` from and to Apache Kafka."""

import json
import subprocess
import time

import pytest
from support.kafka import Kafka, OldKafka, make_java_command
from support.mirror import (
    SAMPLE_TOPICS,
    ServedDirectory,
    assert_mirror_fails,
    create_sample_data,
    finish_following,
    follow_source,
    produce_numbers,
    read_commits,
    read_committed_records,
    read_configs,
    run_mirror,
    take_snapshot,
    wait_for_record_count,
)
from support.mq import Cluster, run_mq
from support.processes import ROOT, wait_until
from support.secure import SecureCluster
from support.stored_logs import encode_data, encode_marker, write_replica
from support.writer import Writer, make_mq_producer_command

pytestmark = pytest.mark.peers

KAFKA_CONFIGS = {
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "log.initial.task.delay.ms": 0,
    "log.retention.hours": 720,
    "log.cleaner.backoff.ms": 100,
    "log.flush.start.offset.checkpoint.interval.ms": 100,
    # After a kill, acknowledged records are above the checkpointed high watermark.
    "replica.high.watermark.checkpoint.interval.ms": 3_600_000,
}


def read_without_offsets(cluster, topic):
    return [{**record, "offset": None} for record in read_committed_records(cluster, topic)]


def create_compacted_topic(kafka):
    kafka.create_topic("compacted", configs={"cleanup.policy": "compact", "segment.ms": 100,
                                             "min.cleanable.dirty.ratio": 0})
    produce_numbers(kafka, "compacted", range(200), "-z", "lz4", "-X", "batch.size=400")
    produce_numbers(kafka, "compacted", [0])
    time.sleep(0.2)  # The next record exceeds segment.ms, so that the earlier ones leave the active segment.
    kafka.run_mq("produce", "compacted", "-k", "last", input="200\n")
    wait_until(lambda: len(kafka.read_records("compacted")) == 8, "compaction", timeout=120, poll_interval=0.2)


def consume_in_java_group(cluster, output_path, min_count):
    """Returns the values of the topic `load` that a member of the group `moving` has read and committed."""
    command = make_java_command(ROOT / "tests/clients/java/GroupMember.java", cluster.bootstrap, "moving", "load",
                                "consumer")
    with output_path.open("w") as output, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as member:
        wait_until(lambda: output_path.read_text().count("\n") >= min_count, f"{min_count} records", timeout=120,
                   poll_interval=0.1)
    assert member.returncode == 0
    return output_path.read_text().split()


def test_kafka_is_migrated_under_load_and_imported_after_a_crash(tmp_path):
    def take_full_snapshot(cluster):
        return (take_snapshot(cluster), read_committed_records(cluster, "compacted"),
                read_committed_records(cluster, "load"))

    def wait_for_copy():
        writer.wait_for_acknowledgements()
        wait_for_record_count(migrated, "load", len(writer.get_acknowledged_offsets()))

    with Kafka(tmp_path / "kafka", configs=KAFKA_CONFIGS) as kafka, Cluster(tmp_path / "migrated", 3) as migrated:
        create_sample_data(kafka)
        create_compacted_topic(kafka)
        kafka.create_topic("load", 3)
        wait_until(lambda: "trimmed 0 42" in (kafka.get_directory() / "log-start-offset-checkpoint").read_text(),
                   "Kafka to checkpoint the log start offset")
        with Writer(make_mq_producer_command(kafka.bootstrap, "load"), tmp_path) as writer:
            with follow_source(kafka.bootstrap, migrated.bootstrap):
                first_values = consume_in_java_group(kafka, tmp_path / "first", 1000)
                wait_for_copy()
            with follow_source(kafka.bootstrap, migrated.bootstrap) as mirror:
                wait_for_copy()
                migrated.kill_nodes(migrated.describe_topic("load")[0]["leader"])
                wait_for_copy()
                kafka.kill_nodes()
                migrated.kill_nodes()
                migrated.start_nodes()
                kafka.start_nodes()
                wait_for_copy()
                values = writer.finish_writing()
                finish_following(mirror)
        expected = take_full_snapshot(kafka)
        kafka.kill_nodes()
        assert take_full_snapshot(migrated) == expected
        assert read_configs(migrated, "load")["retention.ms"] == str(720 * 3_600_000)
        remaining_values = consume_in_java_group(migrated, tmp_path / "second", len(values) - len(first_values))
        assert remaining_values and sorted(first_values + remaining_values) == sorted(values)

    result = run_mq("mirror", kafka.get_directory(), tmp_path / "import")
    assert "retention is unlimited" in result.stderr
    with ServedDirectory(tmp_path / "import") as imported:
        assert take_full_snapshot(imported) == expected
        assert read_configs(imported, "trimmed")["retention.ms"] == "-1"


def test_kafka_gets_each_record_once_and_translated_commits(tmp_path):
    with Cluster(tmp_path / "source") as source, Kafka(tmp_path / "kafka", configs=KAFKA_CONFIGS) as kafka:
        create_sample_data(source)
        # The second run has only an inexact translation. The last offset of the topic, 23, is a transaction marker.
        offsets = {"audit": (14, 14), "rewound": (14, 3), "finished": (23, 23)}
        for run_index in range(2):
            for group, run_offsets in offsets.items():
                source.run_mq("group", "reset", group, "--topic", "transactional", "--to", run_offsets[run_index])
            run_mirror(source.bootstrap, kafka.bootstrap)
        assert read_commits(kafka, "finished") == ["transactional,0,20"]
        for group, topic in (("billing", "trimmed"), ("audit", "transactional"), ("rewound", "transactional")):
            arguments = ["consume", topic, "-g", group, "-e", "--isolation", "read_committed"]
            assert kafka.run_mq(*arguments).stdout == source.run_mq(*arguments).stdout != ""
        with follow_source(source.bootstrap, kafka.bootstrap):
            produce_numbers(source, "empty", range(20000), "-X", "batch.size=200")
            wait_for_record_count(kafka, "empty", 1)
        run_mirror(source.bootstrap, kafka.bootstrap)
        source.run_mq("group", "reset", "billing", "--topic", "trimmed", "--to", 50)
        assert "group 'billing' is ahead" in run_mq("mirror", source.bootstrap, kafka.bootstrap).stderr
        assert read_commits(kafka, "billing") == ["trimmed,0,58"]
        for topic in SAMPLE_TOPICS:
            assert read_without_offsets(kafka, topic) == read_without_offsets(source, topic)
        source.run_mq("group", "reset", "finished", "--topic", "transactional", "--to", 3)
        run_mirror(source.bootstrap, kafka.bootstrap)
        source.run_mq("topic", "trim", "transactional", "--before", 14)
        run_mirror(source.bootstrap, kafka.bootstrap)
        assert read_commits(kafka, "finished") == ["transactional,0,3"]
        kafka.run_mq("produce", "trimmed", input="own\n")
        assert_mirror_fails(source.bootstrap, kafka.bootstrap, "trimmed-0 has records of its own")


def test_a_rewind_does_not_end_at_the_duplicate_of_a_record_that_kafka_has_compacted(tmp_path):
    timestamp = int(1000 * time.time()) - 60_000
    lines = "".join(json.dumps({"key": key, "value": "v", "timestamp": timestamp}) + "\n" for key in "xabcad")
    with Cluster(tmp_path / "source") as source, Kafka(tmp_path / "kafka", configs=KAFKA_CONFIGS) as kafka:
        source.create_topic("t", configs={"cleanup.policy": "compact", "min.compaction.lag.ms": 86400000})
        source.run_mq("produce", "t", "-f", "json", "--transactional-id", "writer", input=lines)
        source.run_mq("group", "reset", "g", "--topic", "t", "--to", 5)
        run_mirror(source.bootstrap, kafka.bootstrap)
        kafka.run_mq("topic", "alter", "t", "--config", "segment.ms=1000")
        source.run_mq("produce", "t", "-k", "e", input="rolls the segment\n")
        run_mirror(source.bootstrap, kafka.bootstrap)
        kafka.run_mq("topic", "alter", "t", "--config", "min.compaction.lag.ms=0")
        wait_until(lambda: len(kafka.read_records("t")) == 6, "compaction", timeout=120, poll_interval=0.2)
        source.run_mq("group", "reset", "g", "--topic", "t", "--to", 1)
        run_mirror(source.bootstrap, kafka.bootstrap)
        assert read_commits(kafka, "g") == ["t,0,1"]


def test_kafka_gets_the_retention_of_the_source_and_its_old_large_batches(tmp_path):
    with Cluster(tmp_path / "source") as source, Kafka(tmp_path / "kafka", configs=KAFKA_CONFIGS) as kafka:
        source.create_topic("t", configs={"segment.bytes": 65536})  # Below Kafka's minimum.
        source.run_mq("produce", "t", input="x" * 5000)
        source.run_mq("topic", "alter", "t", "--config", "max.message.bytes=1000")
        assert "segment.bytes" in run_mq("mirror", source.bootstrap, kafka.bootstrap).stderr
        assert run_mirror(source.bootstrap, kafka.bootstrap) == {"t": 0}
        assert read_without_offsets(kafka, "t") == read_without_offsets(source, "t")
        configs = read_configs(kafka, "t")
        assert (configs["retention.ms"], configs["max.message.bytes"]) == ("604800000", "1000")


def test_kafka_keeps_the_configs_that_the_source_does_not_know(tmp_path):
    write_replica(tmp_path / "source", [encode_data()])
    with Kafka(tmp_path / "kafka", configs={**KAFKA_CONFIGS, "log.message.timestamp.type": "LogAppendTime"}) as kafka:
        own_configs = {"max.message.bytes": "5000000", "message.timestamp.after.max.ms": str(2**63 - 1)}
        kafka.create_topic("t", configs=own_configs)
        assert run_mirror(tmp_path / "source", kafka.bootstrap) == {"t": 1}
        assert (own_configs | {"message.timestamp.type": "LogAppendTime"}).items() <= read_configs(kafka, "t").items()


def test_a_transaction_that_is_committed_after_a_copy_into_kafka_is_reported(tmp_path):
    with Kafka(tmp_path / "kafka", configs=KAFKA_CONFIGS) as kafka:
        # The open transactions are in a later checkpoint of a chunk, at its end, and in a chunk of their own.
        for counts, committed_producer in (([150, 150], 1), ([150, 150], 2), ([3, 0], 2), ([0, 0], 2), ([3, 3], None)):
            batches = []
            for new_batches, record_count in (
                ([encode_data()], 1),
                ([*[encode_data()] * counts[0], encode_data(1), encode_data(2), *[encode_data()] * counts[1]],
                 sum(counts)),
                ([encode_data()], 1),
            ):
                batches += new_batches
                write_replica(tmp_path / "source", batches)
                assert run_mirror(tmp_path / "source", kafka.bootstrap) == {"t": record_count}
            batches += [encode_marker(producer, producer == committed_producer) for producer in (1, 2)]
            write_replica(tmp_path / "source", [*batches, encode_data()])
            if committed_producer:
                assert_mirror_fails(tmp_path / "source", kafka.bootstrap, f"records from offset {1 + counts[0]} on")
                kafka.run_mq("topic", "delete", "t")
        assert run_mirror(tmp_path / "source", kafka.bootstrap) == {"t": 1}


def test_an_import_has_the_state_of_krafts_snapshots_and_no_deleted_topic(tmp_path):
    configs = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
               "super.users": "User:ANONYMOUS", "metadata.log.max.record.bytes.between.snapshots": 1}
    with Kafka(tmp_path / "kafka", configs=configs) as kafka:
        for topic in ("deleted", "recreated"):
            kafka.create_topic(topic, 3, configs={"retention.bytes": 1 << 30})
            produce_numbers(kafka, topic, range(10))
            kafka.run_mq("topic", "delete", topic)
        kafka.create_topic("recreated", 2, configs={"retention.ms": 86400000})
        produce_numbers(kafka, "recreated", range(10, 15))
        for user in ("ann", "bob"):
            kafka.run_mq("acl", "add", "--user", user, "--topic", "recreated", "--operation", "read")
        wait_until(lambda: any(kafka.get_directory().glob("__cluster_metadata-0/*[1-9]*.checkpoint")), "a snapshot")
        kafka.run_mq("acl", "delete", "--user", "bob", "--topic", "recreated", "--operation", "read")
        expected_records, expected_acls = read_committed_records(kafka, "recreated"), kafka.run_mq("acl", "list").stdout
    with SecureCluster(tmp_path / "import", configs={"security.protocol": "SASL_PLAINTEXT"}) as imported:
        assert run_mirror(kafka.get_directory(), "profile:test", "--acls",
                          extra_environment=imported.make_environment()) == {"recreated": 5}
        assert read_committed_records(imported, "recreated") == expected_records
        assert imported.run_mq("acl", "list").stdout == expected_acls != ""
        configs = read_configs(imported, "recreated")
        assert (configs["retention.ms"], configs["retention.bytes"]) == ("86400000", "-1")


def test_legacy_message_formats_are_converted_from_a_cluster_and_from_its_directory(tmp_path):
    with OldKafka(tmp_path / "kafka", "2.8", configs={"offsets.topic.num.partitions": 1}) as kafka:
        kafka.create_topic("old")
        for index, version in enumerate(["0.9.0", "0.10.0", "2.8"]):
            kafka.run_mq("topic", "alter", "old", "--config", f"message.format.version={version}")
            for codec in ("none", "gzip"):
                produce_numbers(kafka, "old", range(10 * index, 10 * index + 10), "-z", codec, "-X",
                                "enable.idempotence=false")
        expected = read_committed_records(kafka, "old")
        assert expected[0]["timestamp"] in (None, -1)
        assert run_mirror(kafka.bootstrap, tmp_path / "backup") == {"old": 60}
    assert run_mirror(kafka.get_directory(), tmp_path / "import") == {"old": 60}
    for name in ("backup", "import"):
        with ServedDirectory(tmp_path / name) as copy:
            assert read_committed_records(copy, "old") == expected
