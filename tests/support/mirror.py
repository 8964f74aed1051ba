"""Runs `mq mirror`, and builds and compares the data of its tests."""

import contextlib
import re
import signal
import subprocess
import time
from pathlib import Path

from support.mq import MQ, CliMixin, parse_json_lines, run_mq
from support.processes import wait_until

MAX_MEMORY_BYTES = 100_000_000


def run_mirror(source, destination, *flags, **options):
    """Returns the number of copied records by topic."""
    rows = parse_json_lines(run_mq("mirror", source, destination, "--json", *flags, **options).stdout)
    return {row["topic"]: row["records"] for row in rows}


def measure_mirror(source, destination, *flags):
    """Returns the seconds that a copy takes, and the sum of the peak resident bytes of `mq mirror` and its child."""
    def update_peak_bytes(process_id):
        if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text()):
            peak_bytes[process_id] = 1024 * int(match[1])

    peak_bytes = {}
    start_time = time.monotonic()
    with subprocess.Popen([MQ, "mirror", source, destination, *flags], stdout=subprocess.DEVNULL) as process:
        def sample_memory():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                update_peak_bytes(process.pid)
                update_peak_bytes(Path(destination, "mq.pid").read_text().strip())
            return process.poll() is not None

        try:
            wait_until(sample_memory, "the copy", timeout=600, poll_interval=0.01)
        finally:
            process.kill()
    assert process.returncode == 0
    return time.monotonic() - start_time, sum(peak_bytes.values())


def assert_mirror_fails(source, destination, message, *flags, status=1, **options):
    result = run_mq("mirror", source, destination, *flags, check=False, **options)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr


@contextlib.contextmanager
def follow_source(source, destination, stderr=None):
    """Runs `mq mirror --follow`, and kills it at the end of the block if it is still running."""
    with subprocess.Popen([MQ, "mirror", "--follow", source, destination], stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()


def finish_following(process):
    process.send_signal(signal.SIGTERM)
    assert process.wait(timeout=120) == 0


class ServedDirectory(CliMixin):
    """A detached broker on a data directory, for a `with` block."""

    def __init__(self, directory, *flags):
        self.directory = directory
        self.flags = flags
        self.bootstrap = None

    def __enter__(self):
        self.bootstrap = run_mq("broker", "--detach", "--listen", "127.0.0.1:0", "--data-dir", self.directory,
                                *self.flags).stdout.strip()
        return self

    def __exit__(self, *_):
        run_mq("broker", "--stop", "--data-dir", self.directory)


def produce_numbers(cluster, topic, numbers, *flags):
    cluster.run_mq("produce", topic, "-K", ":", *flags, input="".join(f"k{n % 7}:{n}\n" for n in numbers))


def read_committed_records(cluster, topic):
    records = cluster.read_records(topic, "--isolation", "read_committed")
    return sorted(records, key=lambda record: (record["partition"], record["offset"]))


def read_commits(cluster, group):
    """Returns the lines TOPIC,PARTITION,OFFSET."""
    return sorted(cluster.run_mq("group", "reset", group, "--export", check=False).stdout.split())


def read_configs(cluster, topic):
    rows = parse_json_lines(cluster.run_mq("config", "list", "--topic", topic, "--json").stdout)
    return {row["name"]: row["value"] for row in rows}


def wait_for_record_count(cluster, topic, count):
    wait_until(lambda: cluster.run_mq("consume", topic, "-e", check=False).stdout.count("\n") >= count,
               f"{count} records in {topic}", timeout=120, poll_interval=0.1)


@contextlib.contextmanager
def open_transaction(cluster, topic, transactional_id):
    """Writes one record in a transaction that stays open in the block. Its producer is then killed."""
    def count_records():
        return len(cluster.read_records(topic, "--isolation", "read_uncommitted"))

    previous_count = count_records()
    command = [MQ, "produce", topic, "-b", cluster.bootstrap, "-k", "open", "--transactional-id", transactional_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as producer:
        try:
            producer.stdin.write(b"uncommitted\n")
            producer.stdin.flush()
            wait_until(lambda: count_records() > previous_count, "the transaction's record")
            yield
        finally:
            producer.kill()


SAMPLE_TOPICS = ["compressed", "empty", "transactional", "trimmed"]


def create_sample_data(cluster):
    """Creates SAMPLE_TOPICS and the group `billing`."""
    cluster.create_topic("compressed", 3, configs={"cleanup.policy": "compact", "min.compaction.lag.ms": 86400000})
    for index, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        produce_numbers(cluster, "compressed", range(50 * index, 50 * index + 50), "-z", codec, "-H", f"codec={codec}")
    cluster.create_topic("empty", 2)
    cluster.create_topic("trimmed")
    produce_numbers(cluster, "trimmed", range(100), "-z", "gzip")
    cluster.run_mq("topic", "trim", "trimmed", "--before", 42)
    cluster.run_mq("group", "reset", "billing", "--topic", "trimmed", "--to", 60)
    cluster.create_topic("transactional")
    produce_numbers(cluster, "transactional", range(10), "--transactional-id", "writer")
    with open_transaction(cluster, "transactional", "writer"):
        produce_numbers(cluster, "transactional", range(10, 15))
    produce_numbers(cluster, "transactional", range(15, 20), "--transactional-id", "writer")
    wait_until(lambda: len(read_committed_records(cluster, "transactional")) == 20, "the transaction markers")


def take_snapshot(cluster):
    """Returns what a copy of the sample data must have too."""
    records = {topic: read_committed_records(cluster, topic) for topic in SAMPLE_TOPICS}
    ranges = {topic: [(row["start_offset"], row["high_watermark"]) for row in cluster.describe_topic(topic)]
              for topic in SAMPLE_TOPICS}
    return records, ranges, read_commits(cluster, "billing"), read_configs(cluster, "compressed")["cleanup.policy"]
