"""Measures how closely a quota is enforced, and its effect on another client."""

import contextlib
import subprocess
import time

from bench.harness import FULL_BATCHES, KIB, MB, NO_SYNC_CONFIGS, Samples, create_topic, prefault_memory, run_load
from bench.row import Table

QUOTA_TABLE = Table()
QUOTA_BYTES_PER_SECOND = 5_000_000
MEASURED_SECONDS = 10
# The ratio of each row is 1 at best.
MIN_RATIO = 0.9


@contextlib.contextmanager
def run_throttled_producer(brokers):
    """Yields a function that returns the bytes that the producer has written."""
    brokers.run_mq("quota", "set", "--client-id", "throttled", f"producer_byte_rate={QUOTA_BYTES_PER_SECOND}")
    with (create_topic(brokers, 1) as topic, subprocess.Popen(["yes", "x" * KIB], stdout=subprocess.PIPE) as source,
          subprocess.Popen(["kcat", "-P", "-b", brokers.bootstrap, "-t", topic, "-X", "client.id=throttled"],
                           stdin=source.stdout, stderr=subprocess.DEVNULL) as producer):
        try:
            time.sleep(3)  # The burst is over by then.
            yield lambda: brokers.describe_topic(topic)[0]["size_bytes"]
        finally:
            producer.kill()
            source.kill()


@QUOTA_TABLE.add_row("quota-accuracy", "MB/s", MIN_RATIO)
def measure_quota_accuracy(harness):
    """Compares the lower of the measured rate and the quota with the higher."""
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    samples = Samples()
    with run_throttled_producer(brokers) as get_written_bytes:
        for _ in range(harness.runs):
            start_bytes, start_time = get_written_bytes(), time.monotonic()
            time.sleep(MEASURED_SECONDS)
            rate = (get_written_bytes() - start_bytes) / (time.monotonic() - start_time)
            samples.mq.append(min(rate, QUOTA_BYTES_PER_SECOND) / MB)
            samples.peer.append(max(rate, QUOTA_BYTES_PER_SECOND) / MB)
    return samples


@QUOTA_TABLE.add_row("quota-other-client", "MB/s", MIN_RATIO)
def measure_other_client(harness):
    """The peer is the same load without the throttled producer."""
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    record_count = 2_000_000

    def measure_load():
        with create_topic(brokers, 1) as topic, prefault_memory(record_count * KIB):
            start_time = time.monotonic()
            run_load(brokers, "write", topic, records=record_count, check=0, **FULL_BATCHES)
            return record_count * KIB / MB / (time.monotonic() - start_time)

    def measure_beside_throttled_producer():
        with run_throttled_producer(brokers):
            return measure_load()

    return harness.run_alternating_trials(measure_beside_throttled_producer, measure_load)
