"""Benchmark rows with default configs and franz-go as the load generator. mq syncs each record; Kafka does not."""

import concurrent.futures
import contextlib
import functools
import json
import os
import subprocess
import time
import types

from bench.harness import (
    GIB,
    KIB,
    PROGRAM_DIRECTORY,
    Samples,
    create_topic,
    make_command,
    prefault_memory,
    wait_until_idle,
)
from bench.row import Table
from support.processes import ROOT, get_process_cpu_seconds

DEFAULTS_TABLE = Table()
add_row = DEFAULTS_TABLE.add_row
MIN_WARMUP_IMPROVEMENT = 1.05
MAX_WARMUP_COUNT = 8
ISOLATION_PARTITION_COUNT = 5000
SHUTDOWN_PARTITION_COUNT = 50_000


@functools.cache
def build_load_generator():
    path = PROGRAM_DIRECTORY / "bench_franz_load"
    subprocess.run(["go", "build", "-buildvcs=false", "-o", path], cwd=ROOT / "tests/bench/franz_load", check=True)
    return path


@contextlib.contextmanager
def start_load(brokers, topic, partitions, **flags):
    """Yields a dict once the measured phase has begun. On exit it holds the measurements."""
    flags = {"brokers": brokers.bootstrap, "topic": topic, "partitions": partitions, **flags}
    command = [build_load_generator(), *(f"-{name}={value}" for name, value in flags.items())]
    measurements = {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield measurements
            measurements.update(json.loads(process.communicate(timeout=300)[0]))
        finally:
            process.kill()


def assert_record_count(brokers, topic, measurements):
    stored_count = sum(partition["high_watermark"] for partition in brokers.describe_topic(topic))
    assert stored_count == measurements["acknowledged_count"]


def measure_load(brokers, topic, partitions, **flags):
    """Returns the load generator's measurements, and the brokers' CPU time during them."""
    with start_load(brokers, topic, partitions, **flags) as measurements:
        start_cpu_seconds = brokers.get_cpu_seconds()
    return {**measurements, "cpu_seconds": brokers.get_cpu_seconds() - start_cpu_seconds}


def run_producer(brokers, partitions, **flags):
    with create_topic(brokers, partitions) as topic:
        measurements = measure_load(brokers, topic, partitions, **flags)
        assert_record_count(brokers, topic, measurements)
    return measurements


def run_on_minimal_broker(harness, broker_mode, size, partitions, **flags):
    command = make_command("bench_minimal_broker", broker_mode, partitions=partitions, replicas=size,
                           directory=harness.directory)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            broker = types.SimpleNamespace(bootstrap=process.stdout.readline().strip(),
                                           get_cpu_seconds=lambda: get_process_cpu_seconds(process.pid))
            return measure_load(broker, "ceiling", partitions, **flags)
        finally:
            process.kill()


def warm_up_kafka(get_score):
    """Repeats get_score() until its result stops improving."""
    best_score = 0
    for _ in range(MAX_WARMUP_COUNT):
        score = get_score()
        if score < best_score * MIN_WARMUP_IMPROVEMENT:
            break
        best_score = score


@functools.cache
def run_workload(harness, partitions, size=1, kafka_configs=(), **flags):
    """Returns the measurements of each trial. A ceiling trial has one for each mode of the minimal broker."""
    mq_cluster = harness.get_cluster("mq", size)
    peer_cluster = harness.get_cluster("kafka", size, dict(kafka_configs) or None)

    def run_trial(run_load, *arguments):
        with prefault_memory(GIB) if flags["mode"] == "stream" else contextlib.nullcontext():
            return run_load(*arguments, partitions, **flags)

    def get_kafka_score():
        measurements = run_trial(run_producer, peer_cluster)
        return 1 / measurements["p99_ms"] if flags["mode"] == "paced" else measurements["records_per_second"]

    warm_up_kafka(get_kafka_score)
    return harness.run_alternating_trials(
        lambda: run_trial(run_producer, mq_cluster), lambda: run_trial(run_producer, peer_cluster),
        lambda: [run_trial(run_on_minimal_broker, harness, mode, size) for mode in ("inline", "pipelined")],
        warmup_count=0)


def select_metric(trials, name, select_best, scale=1):
    return Samples([scale * trial[name] for trial in trials.mq], [scale * trial[name] for trial in trials.peer],
                   [scale * select_best(variant[name] for variant in trial) for trial in trials.ceiling])


def measure_requests(harness, partitions, writers=64, **cluster_options):
    trials = run_workload(harness, partitions, mode="request", writers=writers, duration="4s", **cluster_options)
    return select_metric(trials, "records_per_second", max)


def run_stream(harness, partitions, size):
    """Writes 1 GiB, counting every replica."""
    return run_workload(harness, partitions, size, mode="stream", value_size=KIB, records=GIB // KIB // size)


def measure_stream(harness, partitions, size=1):
    return select_metric(run_stream(harness, partitions, size), "records_per_second", max)


def measure_stream_cpu(harness, partitions):
    return select_metric(run_stream(harness, partitions, 1), "cpu_seconds", min, scale=1e9 / GIB)


def measure_paced_latency(harness):
    return select_metric(run_workload(harness, 100, mode="paced", rate=2000, records=10_000), "p99_ms", min)


def measure_max_sync_ms(path, load_future):
    """Returns the maximum latency of a 4 KiB overwrite and fdatasync, sampled every 1 ms until `load_future` ends."""
    max_seconds = 0
    with path.open("wb", buffering=0) as file:
        while not max_seconds or not load_future.done():
            start_time = time.monotonic()
            os.pwrite(file.fileno(), bytes(4 * KIB), 0)
            os.fdatasync(file.fileno())
            max_seconds = max(max_seconds, time.monotonic() - start_time)
            time.sleep(0.001)
    return 1000 * max_seconds


def write_to_each_partition(brokers, topic, partitions):
    with start_load(brokers, topic, partitions) as measurements:
        pass
    return measurements


def run_isolation_trial(harness, brokers):
    """Returns the maximum latencies of a one-record producer and of fdatasync during a write to many new partitions."""
    with create_topic(brokers, 1) as topic, create_topic(brokers, ISOLATION_PARTITION_COUNT) as wide_topic:
        with start_load(brokers, topic, 1, mode="request") as measurements, \
                concurrent.futures.ThreadPoolExecutor() as executor:
            load_future = executor.submit(write_to_each_partition, brokers, wide_topic, ISOLATION_PARTITION_COUNT)
            max_sync_ms = measure_max_sync_ms(harness.directory / "sync-probe", load_future)
        assert_record_count(brokers, topic, measurements)
        assert_record_count(brokers, wide_topic, load_future.result())
    return measurements["max_ms"], max_sync_ms


def measure_isolation(harness):
    mq_cluster, peer_cluster = harness.get_cluster("mq", 1), harness.get_cluster("kafka", 1)
    warm_up_kafka(lambda: 1 / run_isolation_trial(harness, peer_cluster)[0])
    return harness.run_alternating_trials(lambda: run_isolation_trial(harness, mq_cluster)[0],
                                          lambda: run_isolation_trial(harness, peer_cluster)[0], warmup_count=0)


def measure_isolation_against_disk(harness):
    brokers = harness.get_cluster("mq", 1)
    samples = Samples()
    for _ in range(harness.runs):
        wait_until_idle()
        max_latency_ms, max_sync_ms = run_isolation_trial(harness, brokers)
        samples.mq.append(max_latency_ms)
        samples.peer.append(max_sync_ms)
    return samples


def measure_shutdown_with_many_partitions(harness):
    topic_partitions = 5000  # Kafka limits the records of one metadata operation to 10,000.

    def measure_trial(kind):
        with harness.create_exclusive_cluster(kind, 3) as brokers:
            brokers.start_nodes()
            for index in range(SHUTDOWN_PARTITION_COUNT // topic_partitions):
                brokers.create_topic(f"wide-{index}", topic_partitions, 1)
                write_to_each_partition(brokers, f"wide-{index}", topic_partitions)
            start_time = time.monotonic()
            brokers.stop_nodes(timeout=900)
            return time.monotonic() - start_time
    return harness.run_alternating_trials(lambda: measure_trial("mq"), lambda: measure_trial("kafka"), warmup_count=0)


add_row("request-1", "records/s", 1, partitions=1, writers=1)(measure_requests)
for count in (12, 100, 1000):
    add_row(f"request-{count}", "records/s", 2, partitions=count)(measure_requests)
for count in (12, 100, 1000):
    add_row(f"stream-{count}", "records/s", 1, partitions=count)(measure_stream)
    add_row(f"stream-{count}-cpu", "CPU s/GB", 3, lower_is_better=True, partitions=count)(measure_stream_cpu)
add_row("paced-100", "ms", 1, lower_is_better=True)(measure_paced_latency)
add_row("isolation", "ms", 1, lower_is_better=True)(measure_isolation)
add_row("isolation-disk", "ms", 0.2, lower_is_better=True)(measure_isolation_against_disk)
add_row("request-100-synced", "records/s", 20, partitions=100,
        kafka_configs=(("log.flush.interval.messages", 1),))(measure_requests)
add_row("replicated-request-100", "records/s", 4, partitions=100, size=3)(measure_requests)
add_row("replicated-stream-1000", "records/s", 2, partitions=1000, size=3)(measure_stream)
add_row("stop-wide", "s", 5, lower_is_better=True)(measure_shutdown_with_many_partitions)
