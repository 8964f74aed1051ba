"""Creates the fixture of a data format. Run it once, with the first mq version that writes that format:

    PYTHONPATH=tests python3 -m upgrade.make_fixture tests/upgrade/format-2.tar.xz

test_upgrade.py describes its contents. A fixture is never regenerated, because it represents users' existing data.
"""

import os
import subprocess
import sys
import tarfile
import tempfile

from support.mq import MQ, Cluster
from support.processes import wait_until

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
CONFIGS = {"offsets.topic.num.partitions": 2, "transaction.state.log.num.partitions": 2, "log.cleaner.backoff.ms": 50,
            "metadata.log.max.entries.between.snapshots": 5}


def populate_cluster(broker):
    unlimited_retention = {"retention.ms": -1}
    broker.create_topic("deleted")
    broker.create_topic("plain", 2, configs={**unlimited_retention, "segment.bytes": 1000, "index.interval.bytes": 100})
    broker.create_topic("compacted", configs={"cleanup.policy": "compact", "segment.bytes": 100,
                                              "min.cleanable.dirty.ratio": 0})
    broker.create_topic("transactional", configs=unlimited_retention)
    broker.run_mq("topic", "delete", "deleted")

    for codec in CODECS:
        lines = "".join(f"{number}:{codec} {number:040}\n" for number in range(20))
        broker.run_mq("produce", "plain", "-p", 0, "-z", codec, "-K:", "-H", "h=1", "--timestamp",
                      "2020-01-01T00:00:00Z",
                      input=lines)
    broker.run_mq("produce", "plain", "-p", 1, input="trimmed\nkept\n")
    broker.run_mq("topic", "trim", "plain", "-p", 1, "--before", 1)
    for line in ("a:1", "b:1", "a:2", "b:2", "c:1"):
        broker.run_mq("produce", "compacted", "-K:", input=line)
    wait_until(lambda: len(broker.read_records("compacted")) == 3, "compaction")

    broker.run_mq("consume", "compacted", "-g", "readers", "--from-beginning", "-n", 2)
    broker.run_mq("produce", "transactional", "--transactional-id", "done", input="committed")
    for name in ("aborted", "open"):
        with subprocess.Popen([MQ, "produce", "transactional", "-b", broker.bootstrap, "--transactional-id", name,
                               "-X", "transaction.timeout.ms=10000"], stdin=subprocess.PIPE, text=True) as producer:
            print(name, file=producer.stdin, flush=True)
            wait_until(lambda: name in [record["value"] for record in broker.read_records(
                "transactional", "--isolation", "read_uncommitted")], "the record")
            producer.kill()
        if name == "aborted":
            broker.run_mq("transaction", "abort", name)


def leave_record_in_write_ahead_log(broker):
    """Leaves the state of a power failure that has lost the last write to a segment."""
    assert broker.stop_nodes() == [0]
    broker.start_nodes()
    [segment_path] = broker.get_directory().glob("transactional-0/*.log")
    synced_size = segment_path.stat().st_size
    broker.run_mq("produce", "transactional", input="held back")
    broker.kill_nodes()
    os.truncate(segment_path, synced_size)
    (broker.get_directory() / "startup.properties").unlink()  # It holds CONFIGS, which apply only here.


def clear_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Cluster(directory, 1, CONFIGS) as cluster:
        populate_cluster(cluster)
        leave_record_in_write_ahead_log(cluster)
        with tarfile.open(sys.argv[1], "x:xz") as archive:
            archive.add(cluster.get_directory(), "node-1", filter=clear_owner)
