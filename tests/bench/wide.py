"""Benchmark rows for the remaining features and clients. Each target is that mq is not slower than its peer."""

import concurrent.futures
import os
import re
import subprocess
import time

from bench.harness import (
    FULL_BATCHES,
    GIB,
    KIB,
    MB,
    TOPIC_NUMBERS,
    NO_SYNC_CONFIGS,
    create_topic,
    run_java_tool,
    run_load,
    time_command,
    prefault_memory,
)
from bench.row import Table
from bench.shell import KCAT_CONSUMER_FLAGS, KCAT_PRODUCER_FLAGS, assert_topic_contents, create_lines_file
from support.mq import MQ
from support.processes import wait_until

WIDE_TABLE = Table()
add_row = WIDE_TABLE.add_row
CODECS = ["gzip", "snappy", "lz4", "zstd"]
# For each input: the partition count, the arguments of create_lines_file, and the flags of mq and of kcat.
WORKLOADS = {
    **{codec: (1, {"count": 400_000}, ["--compression", codec], ["-z", codec]) for codec in CODECS},
    "keyed": (1000, {"count": 1_000_000, "keys": 100_000}, ["--key-separator", ":"], ["-K", ":"]),
    "tiny": (1, {"count": 2_000_000, "min_length": 10, "max_length": 10}, [], []),
    "huge": (1, {"count": 200, "min_length": 990_000, "max_length": 990_000}, [], []),
}


def write_lines(harness, brokers, workload, client):
    """Returns the throughput in MB/s. The keys are read back with the values."""
    partition_count, file_options, mq_flags, peer_flags = WORKLOADS[workload]
    path = create_lines_file(harness.directory, **file_options)
    arguments = [MQ, "produce", *mq_flags] if client == "mq" else ["kcat", "-P", *KCAT_PRODUCER_FLAGS, *peer_flags,
                                                                   "-t"]
    with create_topic(brokers, partition_count) as topic, path.open() as input_file, prefault_memory(GIB // 2):
        seconds = time_command([*arguments, topic, "-b", brokers.bootstrap], stdin=input_file)
        assert_topic_contents(brokers, topic, path, *(mq_flags if "keys" in file_options else []))
    return path.stat().st_size / MB / seconds


def read_lines(harness, brokers, workload, client, flags=()):
    partition_count, file_options, mq_flags, _ = WORKLOADS[workload]
    path = create_lines_file(harness.directory, **file_options)
    arguments = [MQ, "consume", *flags] if client == "mq" else ["kcat", "-C", "-q", *KCAT_CONSUMER_FLAGS, *flags, "-t"]
    with create_topic(brokers, partition_count) as topic:
        brokers.run_mq("produce", topic, path, *mq_flags)
        command = [*arguments, topic, "-b", brokers.bootstrap, "-e"]
        return path.stat().st_size / MB / time_command(command, stdout=subprocess.DEVNULL)


def compare_with_kcat(harness, measure, workload):
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    return harness.run_alternating_trials(lambda: measure(harness, brokers, workload, "mq"),
                                          lambda: measure(harness, brokers, workload, "kcat"), warmup_count=0)


def run_on_both_brokers(harness, measure, workload, client):
    return harness.compare_with_kafka(lambda brokers: measure(harness, brokers, workload, client),
                                      configs=NO_SYNC_CONFIGS)


for name in WORKLOADS:
    add_row(f"pipe-in-{name}", "MB/s", measure=write_lines, workload=name)(compare_with_kcat)
    add_row(f"pipe-out-{name}", "MB/s", measure=read_lines, workload=name)(compare_with_kcat)


@add_row("pipe-out-length", "MB/s", mq_flags=["-f", "length"], peer_flags=["-f", "%R%s"])
@add_row("pipe-out-template", "MB/s", mq_flags=["-f", "%t[%p]@%o %T %k=%s\n"],
         peer_flags=["-f", "%t[%p]@%o %T %k=%s\n"])
def measure_output_format(harness, mq_flags, peer_flags):
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    return harness.run_alternating_trials(lambda: read_lines(harness, brokers, "lz4", "mq", mq_flags),
                                          lambda: read_lines(harness, brokers, "lz4", "kcat", peer_flags),
                                          warmup_count=0)


@add_row("pipe-in-length", "MB/s", record_format="length")
@add_row("pipe-in-json", "MB/s", record_format="json")
def measure_input_format(harness, record_format):
    """kcat cannot read `record_format`, so its input is the same records in the lines format."""
    brokers, lines_path = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS), create_lines_file(harness.directory, 1_000_000)
    converted_path = harness.directory / record_format
    with create_topic(brokers, 1) as topic, converted_path.open("w") as file:
        brokers.run_mq("produce", topic, lines_path)
        time_command([MQ, "consume", topic, "-e", "-f", record_format, "-b", brokers.bootstrap], stdout=file)

    def measure_trial(path, *arguments):
        with create_topic(brokers, 1) as topic, path.open() as input_file:
            seconds = time_command([*arguments, topic, "-b", brokers.bootstrap], stdin=input_file)
            assert_topic_contents(brokers, topic, lines_path)
            return lines_path.stat().st_size / MB / seconds
    return harness.run_alternating_trials(lambda: measure_trial(converted_path, MQ, "produce", "-f", record_format),
                                          lambda: measure_trial(lines_path, "kcat", "-P", *KCAT_PRODUCER_FLAGS, "-t"),
                                          warmup_count=0)


for name in WORKLOADS:
    add_row(f"write-{name}", "MB/s", measure=write_lines, workload=name, client="mq")(run_on_both_brokers)
add_row("read-keyed", "MB/s", measure=read_lines, workload="keyed", client="mq")(run_on_both_brokers)
add_row("write-librdkafka", "MB/s", measure=write_lines, workload="keyed", client="kcat")(run_on_both_brokers)
add_row("read-librdkafka", "MB/s", measure=read_lines, workload="keyed", client="kcat")(run_on_both_brokers)


@add_row("read-java", "MB/s")
def measure_read_java(harness):
    record_count = GIB // KIB

    def measure_trial(brokers):
        with create_topic(brokers, 6) as topic:
            run_load(brokers, "write", topic, records=record_count, check=0, **FULL_BATCHES)
            tool_output = run_java_tool("ConsumerPerformance", brokers, "--topic", topic, "--num-records", record_count)
            measurements = dict(zip(*(line.split(", ") for line in tool_output.splitlines()[-2:])))
            assert int(measurements["data.consumed.in.nMsg"]) == record_count
            return GIB / MB / (int(measurements["fetch.time.ms"]) / 1000)
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS)


@add_row("round-trip-java-wide", "ms", lower_is_better=True, partitions=1000)
@add_row("round-trip-java", "ms", lower_is_better=True, partitions=1)
def measure_round_trip_java(harness, partitions):
    def measure_trial(brokers):
        with create_topic(brokers, partitions) as topic:
            tool_output = run_java_tool("EndToEndLatency", brokers, "--topic", topic, "--num-records", 2000,
                                        "--producer-acks", "all", "--record-size", 100)
            return float(re.search(r"Avg latency: ([\d.]+)", tool_output)[1])
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS)


@add_row("commits", "commits/s", mode="commit", records=20_000, connections=16)
@add_row("connections", "records/s", mode="small", records=100_000, connections=2000)
def measure_many_requests(harness, mode, **arguments):
    def measure_trial(brokers):
        with create_topic(brokers, 6) as topic:
            return arguments["records"] / run_load(brokers, mode, topic, **arguments)["seconds"]
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS, warmup_count=2)


@add_row("seek", "seeks/s")
def measure_seek(harness):
    def measure_trial(brokers):
        with create_topic(brokers, 1, {"segment.bytes": 4 << 20, "retention.ms": -1}) as topic:
            return 5000 / run_load(brokers, "seek", topic, records=1_000_000, seeks=5000, batch=16 * KIB)["seconds"]
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS, warmup_count=2)


@add_row("topics", "ms", lower_is_better=True)
def measure_topics(harness):
    def measure_trial(brokers):
        start_time = time.monotonic()
        for name in [f"topic-{next(TOPIC_NUMBERS)}" for _ in range(20)]:
            brokers.create_topic(name, 3)
            assert len(brokers.describe_topic(name)) == 3
            brokers.run_mq("topic", "delete", name)
        return 1000 * (time.monotonic() - start_time) / 20
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS)


def list_log_files(brokers, topic):
    return list(brokers.get_directory().glob(f"{topic}-*/*.log"))


@add_row("cold-read-latency", "ms", lower_is_better=True, measurement="p99_ms")
@add_row("cold-read", "MB/s", measurement="speed")
def measure_cold_read(harness, measurement):
    def measure_trial(brokers):
        with create_topic(brokers, 6) as uncached_topic, create_topic(brokers, 1) as live_topic:
            run_load(brokers, "write", uncached_topic, records=GIB // KIB, check=0, **FULL_BATCHES)
            os.sync()
            for path in list_log_files(brokers, uncached_topic):
                with path.open() as segment_file:
                    os.posix_fadvise(segment_file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            with concurrent.futures.ThreadPoolExecutor() as executor:
                latency_future = executor.submit(run_load, brokers, "latency", live_topic, rate=10_000, records=20_000,
                                                 warmup=5000)
                time.sleep(0.5)
                read_result = run_load(brokers, "read", uncached_topic, records=GIB // KIB, consumers=1)
            return {"speed": GIB / MB / read_result["seconds"], **latency_future.result()}[measurement]
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS)


@add_row("compaction", "MB/s")
def measure_compaction(harness):
    key_count, cleaner_configs = 10_000, {"log.cleaner.backoff.ms": 20}
    lines_path = create_lines_file(harness.directory, 2_000_000, keys=key_count)
    latest_lines = {line.split(":")[0]: line for line in lines_path.read_text().splitlines()}
    segment_bytes = 16 << 20

    def is_compacted(brokers, topic):
        try:
            return sum(path.stat().st_size for path in list_log_files(brokers, topic)) < 2 * segment_bytes
        except FileNotFoundError:
            return False

    def measure_trial(brokers):
        with create_topic(brokers, 1, {"segment.bytes": segment_bytes}) as topic:
            brokers.run_mq("produce", topic, lines_path, "--key-separator", ":")
            os.sync()
            start_time = time.monotonic()
            brokers.run_mq("topic", "alter", topic, "--config", "cleanup.policy=compact")
            wait_until(lambda: is_compacted(brokers, topic), "compaction", 120, 0.01)
            seconds = time.monotonic() - start_time
            retained_lines = brokers.run_mq("consume", topic, "-e", "--key-separator", ":").stdout.splitlines()
            assert {line.split(":")[0]: line for line in retained_lines} == latest_lines
            return lines_path.stat().st_size / MB / seconds

    mq_cluster = harness.get_cluster("mq", 1, {**NO_SYNC_CONFIGS, **cleaner_configs})
    peer_cluster = harness.get_cluster("kafka", 1, cleaner_configs)
    return harness.run_alternating_trials(lambda: measure_trial(mq_cluster), lambda: measure_trial(peer_cluster))
