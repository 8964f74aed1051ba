"""Tests retention and compaction in a running broker whose topic configs change."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.mq import Cluster, parse_json_lines, run_mq
from support.processes import wait_until


@pytest.fixture
def broker(tmp_path):
    with Cluster(tmp_path, 1, {"log.retention.check.interval.ms": 50}) as cluster:
        yield cluster


def produce_keyed_lines(broker, topic, lines):
    broker.run_mq("produce", topic, "--key-separator", ":", "-X", "batch.size=1000", input="\n".join(lines))


def alter_topic(broker, topic, config):
    broker.run_mq("topic", "alter", topic, "--config", config)


def list_log_files(broker, topic):
    return sorted((broker.get_directory() / f"{topic}-0").glob("*.log"))


def test_retention_by_size_and_then_by_time_empties_an_idle_topic(broker):
    broker.create_topic("t", configs={"segment.bytes": 10_000})
    produce_keyed_lines(broker, "t", (f"k:{i:0100}" for i in range(1000)))
    assert len(list_log_files(broker, "t")) > 10

    alter_topic(broker, "t", "retention.bytes=25000")
    wait_until(lambda: len(list_log_files(broker, "t")) <= 4, "retention by size")
    log_start_offset = broker.describe_topic("t")[0]["start_offset"]
    assert 600 < log_start_offset < 800
    assert [int(record["value"]) for record in broker.read_records("t")] == list(range(log_start_offset, 1000))

    alter_topic(broker, "t", "retention.ms=100")
    wait_until(lambda: [path.name for path in list_log_files(broker, "t")] == [f"{1000:020}.log"], "retention by time")
    broker.kill_nodes()
    broker.start_nodes()
    assert broker.describe_topic("t")[0]["start_offset"] == broker.describe_topic("t")[0]["high_watermark"] == 1000


def test_old_timestamps_do_not_cause_early_deletion(broker):
    for topic, retention_ms in (("replayed", 3_600_000), ("brief", 1)):
        broker.create_topic(topic, configs={"retention.ms": retention_ms, "segment.ms": 1})
        broker.run_mq("produce", topic, "--timestamp", "2001-01-01", input="old\n")
    wait_until(lambda: broker.describe_topic("brief")[0]["start_offset"] == 1, "a round of retention")
    assert len(broker.read_records("replayed")) == 1


def test_compaction_keeps_the_latest_values_and_then_drops_tombstones(broker):
    broker.create_topic("t", configs={"segment.bytes": 10_000})
    produce_keyed_lines(broker, "t", (f"k{i % 10}:{i}" for i in range(5000)))
    broker.run_mq("produce", "t", "-f", "json", input='{"key":"k3","value":null}\n')
    for config in ("delete.retention.ms=200", "min.cleanable.dirty.ratio=0", "cleanup.policy=compact", "segment.ms=5"):
        alter_topic(broker, "t", config)

    expected_records = [(i, str(i)) for i in range(4990, 5000) if i % 10 != 3]
    wait_until(lambda: [(record["offset"], record["value"]) for record in broker.read_records("t")] == expected_records,
               "compaction")
    broker.kill_nodes()
    run_mq("verify-index", broker.get_directory())
    broker.start_nodes()
    assert len(broker.read_records("t")) == 9


def test_verify_index_reports_no_error_during_concurrent_writes(broker):
    broker.create_topic("trimmed", configs={"segment.bytes": 5000, "retention.bytes": 30_000})
    broker.create_topic("compacted", configs={"segment.bytes": 5000, "cleanup.policy": "compact"})
    lines = [f"k{i % 300}:{i:050}" for i in range(1000)]

    def produce_until_cleaned(topic):
        def produce_and_check_first_offset():
            produce_keyed_lines(broker, topic, lines)
            return broker.read_records(topic, "--count", "1")[0]["offset"] > 0

        for _ in range(30):
            produce_keyed_lines(broker, topic, lines)
        wait_until(produce_and_check_first_offset, f"the removal of the first record of {topic}", poll_interval=0.2)

    with ThreadPoolExecutor() as executor:
        producer_futures = [executor.submit(produce_until_cleaned, topic) for topic in ("trimmed", "compacted")]
        while not all(producer_future.done() for producer_future in producer_futures):
            completed_process = run_mq("verify-index", "--json", broker.get_directory(), check=False)
            assert completed_process.returncode == 0, completed_process.stdout + completed_process.stderr
            assert {line.get("verdict", line.get("severity"))
                    for line in parse_json_lines(completed_process.stdout)} <= {"sound", "note"}
        for producer_future in producer_futures:
            producer_future.result()
