"""Benchmark rows with individual target ratios. docs/benchmarks.md describes the method."""

import json
import random
import socket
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
    make_command,
    run_java_tool,
    run_load,
    run_measurement,
    time_command,
    prefault_memory,
)
from bench.row import Table
from bench.shell import KCAT_CONSUMER_FLAGS, KCAT_PRODUCER_FLAGS, assert_topic_contents, create_lines_file
from support.kafka import make_java_command
from support.mq import MQ
from support.processes import wait_until

HEADLINE_TABLE = Table()
add_row = HEADLINE_TABLE.add_row
LINE_COUNT = 3_000_000
# The variants send several batches or one batch per request. The faster variant is reported for each broker.
WRITE_VARIANTS = ({}, {"request": 1, "memory": 6 << 20})


def accepts_connections(address):
    host, port = address.split(":")
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex((host, int(port))) == 0


def measure_time_to_first_record(brokers, topic="first", records=1):
    """Returns the time from exec until a record has been acknowledged for each partition."""
    start_time = time.monotonic()
    brokers.launch_nodes()
    wait_until(lambda: all(map(accepts_connections, brokers.addresses.values())), "the brokers to listen", 300,
               poll_interval=0.0003)
    arguments = ["produce", topic, "--report"]
    # A topic with a replica on each broker is rejected until all brokers have registered.
    wait_until(lambda: brokers.run_mq(*arguments, input="x\n" * records, check=False).returncode == 0, "a write", 300,
               0.001)
    return time.monotonic() - start_time


def run_on_new_brokers(harness, measure, size=1, configs=None):
    def run_trial(kind):
        with harness.create_exclusive_cluster(kind, size, configs if kind == "mq" else None) as brokers:
            return measure(brokers)
    return harness.run_alternating_trials(lambda: run_trial("mq"), lambda: run_trial("kafka"), warmup_count=0)


@add_row("start-cluster", "ms", 20, lower_is_better=True, size=3)
@add_row("start", "ms", 100, lower_is_better=True, size=1)
def measure_startup(harness, size, configs=None):
    def measure_trial(brokers):
        seconds = measure_time_to_first_record(brokers)
        assert len(brokers.describe_topic("first")[0]["replicas"]) == size
        assert brokers.run_mq("consume", "first", "--from-beginning", "-n", 1).stdout == "x\n"
        return 1000 * seconds
    return run_on_new_brokers(harness, measure_trial, size, configs)


@add_row("idle-memory", "MB", 20, lower_is_better=True)
def measure_idle_memory(harness, configs=None):
    def measure_trial(brokers):
        measure_time_to_first_record(brokers)
        for topic_index in range(9):
            brokers.create_topic(f"topic-{topic_index}")
        time.sleep(1)
        return brokers.get_resident_bytes() / MB
    return run_on_new_brokers(harness, measure_trial, configs=configs)


@add_row("recovery", "ms", 10, lower_is_better=True)
def measure_recovery(harness):
    record_count = 5_000_000_000 // KIB

    def measure_trial(brokers):
        brokers.start_nodes()
        brokers.create_topic("big", 100)
        run_load(brokers, "write", "big", records=record_count, check=0, **FULL_BATCHES)
        brokers.kill_nodes()
        seconds = measure_time_to_first_record(brokers, "big", 100)
        assert sum(partition["high_watermark"] for partition in brokers.describe_topic("big")) >= record_count + 100
        return 1000 * seconds
    return run_on_new_brokers(harness, measure_trial)


def measure_write_throughput(brokers, total_bytes, variant, topic_configs=None):
    with create_topic(brokers, 6, topic_configs) as topic, prefault_memory(len(brokers.ids) * total_bytes + GIB // 4):
        return total_bytes / MB / run_load(brokers, "write", topic, records=total_bytes // KIB,
                                           **{**FULL_BATCHES, **variant})["seconds"]


def measure_throughput(harness, size, total_bytes, configs, topic_configs=None, variants=({},)):
    def measure_trial(brokers):
        return max(measure_write_throughput(brokers, total_bytes, variant, topic_configs) for variant in variants)

    def measure_ceiling():
        arguments = {"bytes": total_bytes, "replicas": size, "synced": int(not configs), "directory": harness.directory}
        with prefault_memory(size * total_bytes + GIB // 4):
            return total_bytes / MB / run_measurement("bench_ceiling", "write", **arguments)["seconds"]
    return harness.compare_with_kafka(measure_trial, size, configs, ceiling=measure_ceiling)


add_row("write", "MB/s", 3, size=1, total_bytes=GIB, configs=NO_SYNC_CONFIGS,
        variants=WRITE_VARIANTS)(measure_throughput)


@add_row("write-tls", "MB/s", 2)
def measure_write_tls(harness):
    def measure_trial(brokers):
        tls_arguments = {"authority": brokers.authority.certificate}
        return max(measure_write_throughput(brokers, GIB, {**variant, **tls_arguments}) for variant in WRITE_VARIANTS)
    harness.destroy_clusters()
    mq_cluster, peer_cluster = harness.get_cluster("mq-tls", 1, NO_SYNC_CONFIGS), harness.get_cluster("kafka-tls", 1)
    samples = harness.run_alternating_trials(lambda: measure_trial(mq_cluster), lambda: measure_trial(peer_cluster))
    harness.destroy_clusters()
    return samples


@add_row("write-small", "records/s", 3)
def measure_small_writes(harness):
    def measure_trial(brokers):
        with create_topic(brokers, 6) as topic:
            load_result = run_load(brokers, "small", topic, records=200_000, connections=64)
            return load_result["records"] / load_result["seconds"]
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS, warmup_count=2)


@add_row("write-java", "CPU s/GB", 3, lower_is_better=True)
def measure_write_java(harness):
    record_count = 1_000_000

    def measure_trial(brokers):
        with create_topic(brokers, 6) as topic, prefault_memory(2 * GIB):
            payload_path = harness.directory / "payload"
            payload_path.write_text(random.randbytes(KIB // 2).hex())
            initial_cpu_seconds = brokers.get_cpu_seconds()
            run_java_tool("ProducerPerformance", brokers, "--topic", topic, "--num-records", record_count,
                          "--payload-file", payload_path, "--throughput", -1)
            cpu_seconds = brokers.get_cpu_seconds() - initial_cpu_seconds
            run_load(brokers, "read", topic, records=record_count, consumers=1)
            return cpu_seconds / (record_count * KIB / 1e9)
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS)


@add_row("read", "MB/s", 2)
def measure_read(harness):
    total_bytes, consumer_count = GIB, 4
    mq_cluster, peer_cluster = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS), harness.get_cluster("kafka", 1)

    def measure_trial(brokers, topic):
        load_results = [run_load(brokers, "read", topic, records=total_bytes // KIB, consumers=consumer_count,
                                 fetch=size << 20)
                        for size in (1, 4)]
        return consumer_count * total_bytes / MB / min(load_result["seconds"] for load_result in load_results)

    def measure_ceiling():
        arguments = {"bytes": total_bytes, "consumers": consumer_count, "directory": harness.directory}
        return consumer_count * total_bytes / MB / run_measurement("bench_ceiling", "read", **arguments)["seconds"]

    with create_topic(mq_cluster, 6) as mq_topic, create_topic(peer_cluster, 6) as peer_topic:
        for brokers, topic in ((mq_cluster, mq_topic), (peer_cluster, peer_topic)):
            run_load(brokers, "write", topic, records=total_bytes // KIB, **FULL_BATCHES)
        return harness.run_alternating_trials(lambda: measure_trial(mq_cluster, mq_topic),
                                              lambda: measure_trial(peer_cluster, peer_topic), measure_ceiling)


@add_row("group-join", "ms", 2, lower_is_better=True)
def measure_group_join(harness):
    def measure_trial(brokers):
        with create_topic(brokers, 6) as topic:
            run_load(brokers, "write", topic, records=6)
            arguments = [MQ, "consume", topic, "-b", brokers.bootstrap, "-n", "1", "-f", "%o\n", "-g"]
            durations = []
            for _ in range(25):
                start_time = time.monotonic()
                with subprocess.Popen(arguments + [f"group-{next(TOPIC_NUMBERS)}"], stdout=subprocess.PIPE) as consumer:
                    assert consumer.stdout.readline() == b"0\n"
                    durations.append(time.monotonic() - start_time)
            return 1000 * sorted(durations)[len(durations) // 2]
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS, warmup_count=4)


@add_row("transactions", "commits/s", 3)
def measure_transactions(harness):
    def measure_trial(brokers):
        with create_topic(brokers, 3) as topic:
            load_result = run_load(brokers, "transactions", topic, records=3 * 500)
            return load_result["records"] / 3 / load_result["seconds"]
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS, warmup_count=2)


@add_row("partitions", "s", 5, lower_is_better=True)
def measure_partitions(harness):
    def measure_trial(brokers):
        start_time = time.monotonic()
        with create_topic(brokers, 5000) as topic:
            return run_load(brokers, "write", topic, records=5000)["ended"] - start_time
    return harness.compare_with_kafka(measure_trial, configs=NO_SYNC_CONFIGS, warmup_count=0)


@add_row("pipe-in", "MB/s", 5)
def measure_stdin_throughput(harness):
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    lines_path = create_lines_file(harness.directory, LINE_COUNT)

    def measure_trial(*arguments):
        with create_topic(brokers, 1) as topic, lines_path.open() as input_file, prefault_memory(GIB):
            seconds = time_command([*arguments, topic, "-b", brokers.bootstrap], stdin=input_file)
            assert_topic_contents(brokers, topic, lines_path)
            return lines_path.stat().st_size / MB / seconds
    return harness.run_alternating_trials(lambda: measure_trial(MQ, "produce"),
                                          lambda: measure_trial("kcat", "-P", *KCAT_PRODUCER_FLAGS, "-t"))


@add_row("pipe-json", "MB/s", 5, mq_flags=["-f", "json"], peer_flags=["-J"])
@add_row("pipe-out", "MB/s", 5, mq_flags=[], peer_flags=[])
def measure_stdout_throughput(harness, mq_flags, peer_flags):
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    lines_path = create_lines_file(harness.directory, LINE_COUNT)

    def measure_trial(*arguments):
        arguments = [*arguments, "-e", "-b", brokers.bootstrap]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE) as reader:
            assert int(subprocess.check_output(["wc", "-l"], stdin=reader.stdout)) == LINE_COUNT
        return lines_path.stat().st_size / MB / time_command(arguments, stdout=subprocess.DEVNULL)

    with create_topic(brokers, 1) as topic:
        brokers.run_mq("produce", topic, lines_path)
        assert_topic_contents(brokers, topic, lines_path)
        return harness.run_alternating_trials(lambda: measure_trial(MQ, "consume", topic, *mq_flags),
                                              lambda: measure_trial("kcat", "-C", "-q", "-t", topic,
                                                                    *KCAT_CONSUMER_FLAGS, *peer_flags), warmup_count=0)


@add_row("one-shot", "ms", 2, lower_is_better=True)
def measure_single_record_produce(harness):
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)

    def measure_trial(*arguments):
        with create_topic(brokers, 1) as topic:
            durations = sorted(time_command([*arguments, topic, "-b", brokers.bootstrap], input=b"x\n")
                               for _ in range(31))
            assert len(brokers.read_records(topic)) == len(durations)
            return 1000 * durations[len(durations) // 2]
    return harness.run_alternating_trials(lambda: measure_trial(MQ, "produce"),
                                          lambda: measure_trial("kcat", "-P", "-X", "linger.ms=0", "-t"))


@add_row("verify-index", "MB/s", 0.5, tool="verify-index")
@add_row("dump-log", "MB/s", 10, tool="dump-log")
def measure_offline_tool(harness, tool):
    with harness.create_exclusive_cluster("mq", 1, NO_SYNC_CONFIGS) as brokers:
        brokers.start_nodes()
        lines_path = create_lines_file(harness.directory, LINE_COUNT)
        brokers.run_mq("produce", "files", lines_path, lines_path, lines_path)
        brokers.stop_nodes()
        directory = brokers.get_directory() / "files-0"
        segment_paths = sorted(directory.glob("*.log"))
        total_bytes = sum(segment_path.stat().st_size for segment_path in segment_paths)
        mq_command, peer_command = [MQ, tool, directory], ["cat", *segment_paths]
        if tool == "dump-log":
            mq_command += ["--print-data-log"]
            peer_command = make_java_command("org.apache.kafka.tools.DumpLogSegments", "--print-data-log", "--files",
                                             ",".join(map(str, segment_paths)), flags=["-Xmx512M"])
        return harness.run_alternating_trials(lambda: total_bytes / MB / time_command(mq_command,
                                                                                      stdout=subprocess.DEVNULL),
                                              lambda: total_bytes / MB / time_command(peer_command,
                                                                                      stdout=subprocess.DEVNULL,
                                                                                      stderr=subprocess.DEVNULL),
                                              warmup_count=0)


def measure_latency(harness, configs):
    def measure_trial(brokers):
        with create_topic(brokers, 1) as topic:
            # Kafka's followers can take a multiple of replica.fetch.wait.max.ms to begin fetching a new partition.
            return run_load(brokers, "latency", topic, rate=10_000, records=60_000, warmup=25_000)["p99_ms"]
    return harness.compare_with_kafka(measure_trial, 3, configs, warmup_count=5)


add_row("replicated", "MB/s", 2, size=3, total_bytes=GIB // 2, configs=NO_SYNC_CONFIGS)(measure_throughput)
add_row("latency", "ms", 5, lower_is_better=True, configs=NO_SYNC_CONFIGS)(measure_latency)
add_row("replicated-defaults", "MB/s", 1, size=3, total_bytes=GIB // 2, configs=None)(measure_throughput)
add_row("replicated-synced", "MB/s", 3, size=3, total_bytes=GIB // 8, configs=None,
        variants=[{"batch": 16 * KIB}], topic_configs={"flush.messages": 1})(measure_throughput)
add_row("latency-defaults", "ms", 1, lower_is_better=True, configs=None)(measure_latency)


@add_row("failover-silent", "ms", 3, lower_is_better=True, pauses_leader=True)
@add_row("failover", "ms", 10, lower_is_better=True, pauses_leader=False)
def measure_failover(harness, pauses_leader):
    def measure_trial(brokers):
        with create_topic(brokers, 1) as topic:
            arguments = make_command("bench_load", "steady", brokers=brokers.bootstrap, topic=topic, records=1000)
            with subprocess.Popen(arguments, stdout=subprocess.PIPE) as writer:
                writer.stdout.readline()
                leader = brokers.describe_topic(topic)[0]["leader"]
                time.sleep(0.2)
                brokers.pause_node(leader) if pauses_leader else brokers.kill_nodes(leader)
                pause_ms = json.loads(writer.stdout.read())["pause_ms"]
            brokers.resume_node(leader) if pauses_leader else brokers.start_nodes(leader)
            wait_until(lambda: len(brokers.describe_topic(topic)[0]["isr"]) == 3, "the leader to rejoin", 120, 0.2)
            return pause_ms
    return harness.compare_with_kafka(measure_trial, 3, warmup_count=0)
