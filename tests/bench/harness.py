"""The benchmark harness: the clusters to compare, the load generator, and alternating trials."""

import contextlib
import itertools
import json
import mmap
import os
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.kafka import BROKER_FLAGS, Kafka, make_java_command
from support.mq import MQ, Cluster
from support.secure import SecureCluster
from support.secure_kafka import SecureKafka

PROGRAM_DIRECTORY = Path(MQ).parent
MADV_POPULATE_WRITE = 23
MB = 1e6
KIB = 1024
GIB = 1 << 30
# Sends one full batch per partition in round-robin order, which is the fastest load for both brokers.
FULL_BATCHES = {"size": KIB, "batch": 1_000_000, "sticky": 1}
NO_SYNC_CONFIGS = {"log.sync": "false"}
# Makes Kafka delete the files of one trial before the next trial starts.
IMMEDIATE_DELETE_CONFIGS = {"log.segment.delete.delay.ms": 0, "log.initial.task.delay.ms": 0}

TOPIC_NUMBERS = itertools.count()


@dataclass
class Samples:
    mq: list = field(default_factory=list)
    peer: list = field(default_factory=list)
    ceiling: list = field(default_factory=list)
    mq_memory_mb: list = field(default_factory=list)


def make_command(program, mode, **arguments):
    return [PROGRAM_DIRECTORY / program, mode, *(f"{name}={value}" for name, value in arguments.items())]


def run_measurement(program, mode, **arguments):
    completed_process = subprocess.run(make_command(program, mode, **arguments), stdout=subprocess.PIPE, check=True,
                                       timeout=300)
    return json.loads(completed_process.stdout)


def run_load(brokers, mode, topic, **arguments):
    return run_measurement("bench_load", mode, brokers=brokers.bootstrap, topic=topic, **arguments)


def run_java_tool(name, brokers, *arguments):
    """Runs one of Kafka's performance tools and returns its output."""
    arguments = make_java_command(f"org.apache.kafka.tools.{name}", "--bootstrap-server", brokers.bootstrap, *arguments,
                                  flags=["-Xmx512M"])
    return subprocess.run(arguments, check=True, capture_output=True, text=True, timeout=300).stdout


@contextlib.contextmanager
def prefault_memory(size):
    """A virtual machine returns large free blocks to its host, and faulting them in again can cost more than a row's
    workload. This function keeps memory free in blocks that are too small to be returned."""
    huge_page_size, flags = 2 << 20, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    with mmap.mmap(-1, size * 4 // 3 + 8 * huge_page_size, flags=flags) as retained_mapping:
        retained_mapping.madvise(mmap.MADV_HUGEPAGE)
        with mmap.mmap(-1, size, flags=flags | mmap.MAP_POPULATE):
            retained_mapping.madvise(MADV_POPULATE_WRITE)
        for block_offset in range(0, len(retained_mapping) - 4 * huge_page_size, 4 * huge_page_size):
            retained_mapping.madvise(mmap.MADV_DONTNEED, block_offset + huge_page_size, 3 * huge_page_size)
        yield


def read_busy_seconds():
    """Returns the time that all CPUs and disks have been busy, summed over them."""
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    disk_ms = sum(int(line.split()[12]) for line in Path("/proc/diskstats").read_text().splitlines())
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK") + disk_ms / 1000


def wait_until_idle(timeout=15, interval=0.2, max_busy_fraction=0.15):
    """Waits for the work that a trial leaves behind: writeback, the discards of deleted files, and JIT compilation."""
    os.sync()
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        initial_busy_seconds = read_busy_seconds()
        time.sleep(interval)
        if read_busy_seconds() - initial_busy_seconds <= max_busy_fraction * interval:
            return


def time_command(arguments, **streams):
    start_time = time.monotonic()
    subprocess.run(arguments, check=True, **streams)
    return time.monotonic() - start_time


@contextlib.contextmanager
def create_topic(brokers, partitions, configs=None):
    name = f"bench-{next(TOPIC_NUMBERS)}"
    brokers.create_topic(name, partitions, len(brokers.ids), configs)
    yield name
    brokers.run_mq("topic", "delete", name)
    deadline = time.monotonic() + 10
    while any(brokers.root.glob(f"node-*/{name}-*")) and time.monotonic() < deadline:
        time.sleep(0.05)


class BenchmarkHarness:
    """Reuses a pair of running clusters while consecutive rows request the same configuration."""

    def __init__(self, directory, runs):
        self.directory = directory
        self.runs = runs
        self.running_clusters = {}

    def create_cluster(self, kind, size, configs=None):
        directory = self.directory / f"{kind}-{next(TOPIC_NUMBERS)}"
        if kind == "mq":
            return Cluster(directory, size, configs)
        if kind == "mq-tls":
            return SecureCluster(directory, size, {"security.protocol": "SSL", **configs})
        if kind == "kafka-tls":
            return SecureKafka(directory, {**IMMEDIATE_DELETE_CONFIGS, "authorizer.class.name": ""}, BROKER_FLAGS,
                               "SSL")
        return Kafka(directory, size,
                     {**IMMEDIATE_DELETE_CONFIGS, "default.replication.factor": size, **(configs or {})},
                     BROKER_FLAGS)

    @contextlib.contextmanager
    def create_exclusive_cluster(self, kind, size, configs=None):
        """Stops the running clusters and returns a new cluster that has not been started."""
        self.destroy_clusters()
        brokers = self.create_cluster(kind, size, configs)
        try:
            yield brokers
        finally:
            self.destroy_cluster(brokers)

    def get_cluster(self, kind, size, configs=None):
        if kind in self.running_clusters and self.running_clusters[kind][0] != (size, configs):
            self.destroy_cluster(self.running_clusters.pop(kind)[1])
        if kind not in self.running_clusters:
            self.running_clusters[kind] = ((size, configs), self.create_cluster(kind, size, configs))
            self.running_clusters[kind][1].start_nodes()
        return self.running_clusters[kind][1]

    @staticmethod
    def destroy_cluster(brokers):
        brokers.kill_nodes()
        shutil.rmtree(brokers.root)

    def destroy_clusters(self):
        while self.running_clusters:
            self.destroy_cluster(self.running_clusters.popitem()[1][1])

    def run_alternating_trials(self, measure_mq, measure_peer, ceiling=None, warmup_count=1):
        samples = Samples()
        for trial_index in range(-warmup_count, self.runs):
            for results, measure in ((samples.mq, measure_mq), (samples.peer, measure_peer),
                                     (samples.ceiling, ceiling)):
                if measure and (trial_index >= 0 or measure is measure_peer):
                    wait_until_idle()
                    measurement = measure()
                    results += [measurement] if trial_index >= 0 else []
        return samples

    def compare_with_kafka(self, measure, size=1, configs=None, **trial_options):
        """Runs measure(brokers) on mq with `configs`, and on Kafka with its defaults."""
        mq_cluster, peer_cluster = self.get_cluster("mq", size, configs), self.get_cluster("kafka", size)
        return self.run_alternating_trials(lambda: measure(mq_cluster), lambda: measure(peer_cluster), **trial_options)
