"""Tests that work on many partitions, topics or segments is not serialized or repeated. No test measures time."""

import contextlib
import struct
import subprocess

from support.mq import Cluster, parse_json_lines
from support.processes import wait_until
from support.wire import Connection, encode_array, encode_single_topic, encode_string

TIMEOUT_MS = struct.pack(">i", 600_000)
CREATE_TOPICS, DELETE_TOPICS, DELETE_RECORDS = 19, 20, 21


@contextlib.contextmanager
def trace_file_access(broker, relative_path, *options):
    """Yields a function that returns the trace of the system calls on `relative_path` so far."""
    trace_path = broker.root / "trace"
    with subprocess.Popen(["strace", "-f", "-o", trace_path, "-P", broker.get_directory() / relative_path, *options,
                           "-p", str(broker.processes[1].pid)], stderr=subprocess.PIPE, text=True) as tracer:
        try:
            assert any("attached" in line for line in tracer.stderr)
            yield trace_path.read_text
        finally:
            tracer.kill()


def fill_partitions(cluster, partition_count):
    """Writes at least one record to each partition of topic t."""
    cluster.run_mq("produce", "t", "-K:", input="".join(f"{key}:v\n" for key in range(20 * partition_count)))


def test_retention_does_not_wait_for_the_compaction_of_another_topic(tmp_path):
    cleaned_file = f"compacted-0/{0:020}.log.cleaned"
    with (Cluster(tmp_path, configs={"log.retention.check.interval.ms": 100}) as broker,
          trace_file_access(broker, cleaned_file, "-e", "trace=fdatasync",
                            "-e", "inject=fdatasync:delay_enter=600s") as read_trace):
        broker.create_topic("compacted", configs={"cleanup.policy": "compact", "segment.ms": 100})
        broker.run_mq("produce", "compacted", "-K:", input="key:old\nkey:new\n")
        wait_until(lambda: "fdatasync(" in read_trace(), "the compaction to block in a sync")
        broker.create_topic("expiring", configs={"retention.ms": 1})
        broker.run_mq("produce", "expiring", input="x\n")
        first_segment = broker.get_directory() / f"expiring-0/{0:020}.log"
        wait_until(lambda: not first_segment.exists(), "retention to delete the segment")
        assert (broker.get_directory() / cleaned_file).exists()


def test_delete_records_does_not_wait_for_one_partition_before_the_next(tmp_path):
    with Cluster(tmp_path, 3, {"broker.session.timeout.ms": 600_000, "replica.lag.time.max.ms": 600_000}) as cluster:
        cluster.create_topic("t", 6, 3)
        fill_partitions(cluster, 6)
        leader_partitions = [row["partition"] for row in cluster.describe_topic("t") if row["leader"] == 1]
        assert len(leader_partitions) > 1
        cluster.pause_node(3)  # No deletion completes without this in-sync replica.
        with Connection(cluster.addresses[1]) as connection:
            partitions = [struct.pack(">iq", index, 1) for index in leader_partitions]
            connection.send_request(DELETE_RECORDS, 0, encode_single_topic("t", partitions) + TIMEOUT_MS)
            wait_until(lambda: [row["partition"] for row in cluster.describe_topic("t") if row["start_offset"] == 1]
                       == leader_partitions, "each log start offset to advance")
            cluster.resume_node(3)
            results = list(struct.iter_unpack(">iqh", connection.receive_response()[15:]))
        assert results == [(index, 1, 0) for index in leader_partitions]


def test_trim_covers_more_partitions_than_fit_one_request(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.create_topic("t", 201)
        fill_partitions(broker, 201)
        changes = parse_json_lines(broker.run_mq("topic", "trim", "t", "--before", "latest", "--json").stdout)
        assert len(changes) == 201
        assert all(row["start_offset"] == row["high_watermark"] > 0 for row in broker.describe_topic("t"))


def test_recreating_many_topics_does_not_rewrite_the_watermark_file_for_each(tmp_path):
    names = [encode_string(f"topic-{index}") for index in range(100)]
    create_body = encode_array([name + struct.pack(">ihii", 1, 1, 0, 0) for name in names]) + TIMEOUT_MS
    with (Cluster(tmp_path) as broker, Connection(broker.bootstrap) as connection,
          trace_file_access(broker, "high-watermarks.tmp", "-e", "trace=openat") as read_trace):
        watermark_file = broker.get_directory() / "high-watermarks"
        connection.exchange_request(CREATE_TOPICS, 0, create_body)
        wait_until(lambda: watermark_file.exists() and watermark_file.read_text().count("topic-") == len(names),
                   "the watermarks to be stored")
        initial_write_count = read_trace().count("openat(")
        connection.exchange_request(DELETE_TOPICS, 0, encode_array(names) + TIMEOUT_MS)
        connection.exchange_request(CREATE_TOPICS, 0, create_body)
        write_count = read_trace().count("openat(") - initial_write_count
        assert len(broker.run_mq("topic", "list", "--json").stdout.splitlines()) == len(names)
        # The periodic write of the file may add to the count.
        assert initial_write_count > 0 and write_count < len(names) / 2
