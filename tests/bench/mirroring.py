"""Compares `mq mirror` with MirrorMaker 2 between two clusters, and with `cp -r` between two directories."""

import contextlib
import shutil
import subprocess
import time

from bench.harness import FULL_BATCHES, GIB, KIB, MB, create_topic, prefault_memory, run_load, time_command
from bench.row import Table
from support.kafka import ACCESS_FLAGS, get_classpath
from support.mirror import MAX_MEMORY_BYTES, ServedDirectory, measure_mirror
from support.processes import wait_until

MIRROR_TABLE = Table()
PARTITION_COUNT = 6
RECORD_COUNT = GIB // KIB
MIRROR_MAKER_CONFIGS = {
    "clusters": "source,destination",
    "source->destination.enabled": "true",
    "replication.policy.class": "org.apache.kafka.connect.mirror.IdentityReplicationPolicy",
    "tasks.max": 2,
    "emit.heartbeats.enabled": "false",
    "emit.checkpoints.enabled": "false",
    "sync.topic.acls.enabled": "false",
    "replication.factor": 1,
    "offset-syncs.topic.replication.factor": 1,
    **{f"{name}.storage.replication.factor": 1 for name in ("config", "offset", "status")},
    # The default batches have 16 KiB.
    "destination.producer.batch.size": 1_000_000,
}


def count_records(brokers, topic):
    if topic not in brokers.run_mq("topic", "list").stdout.split():
        return 0
    return sum(partition["high_watermark"] or 0 for partition in brokers.describe_topic(topic))


def compare_copies(harness, measure_mq, measure_peer):
    """measure_mq() returns the result of measure_mirror(), and measure_peer() MB/s."""
    peak_memory_samples = []

    def measure_throughput():
        seconds, peak_bytes = measure_mq()
        assert peak_bytes < MAX_MEMORY_BYTES, f"mq used {peak_bytes / MB:.0f} MB"
        peak_memory_samples.append(peak_bytes / MB)
        return RECORD_COUNT * KIB / MB / seconds

    samples = harness.run_alternating_trials(measure_throughput, measure_peer, warmup_count=0)
    samples.mq_memory_mb = peak_memory_samples
    return samples


def measure_mirror_maker(source, destination, topic):
    """Returns MB/s from the first copied record on, which excludes the start of the JVM and of Kafka Connect."""
    configs = {**MIRROR_MAKER_CONFIGS, "source.bootstrap.servers": source.bootstrap,
               "destination.bootstrap.servers": destination.bootstrap, "source->destination.topics": topic}
    config_path = destination.root / "mirror-maker.properties"
    config_path.write_text("".join(f"{name}={value}\n" for name, value in configs.items()))
    command = ["java", *ACCESS_FLAGS, "-Xmx2G", "-cp", get_classpath("mirror-maker-pom.xml"),
               "org.apache.kafka.connect.mirror.MirrorMaker", config_path, "--clusters", "destination"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            first_count = wait_until(lambda: count_records(destination, topic), "MirrorMaker's first record",
                                     timeout=300, poll_interval=0.1)
            start_time = time.monotonic()
            wait_until(lambda: count_records(destination, topic) >= RECORD_COUNT, "MirrorMaker's last record",
                       timeout=600, poll_interval=0.1)
            return (RECORD_COUNT - first_count) * KIB / MB / (time.monotonic() - start_time)
        finally:
            process.kill()


@MIRROR_TABLE.add_row("mirror", "MB/s", target=5)
def measure_migration(harness):
    @contextlib.contextmanager
    def start_destination():
        with harness.create_cluster("mq", 1) as destination, prefault_memory(RECORD_COUNT * KIB):
            yield destination
            assert count_records(destination, topic) == RECORD_COUNT
        shutil.rmtree(destination.root)

    def measure_mq():
        with start_destination() as destination:
            return measure_mirror(source.bootstrap, destination.bootstrap, "--topic", topic)

    def measure_peer():
        with start_destination() as destination:
            return measure_mirror_maker(source, destination, topic)

    with harness.create_exclusive_cluster("mq", 1) as source:
        source.start_nodes()
        with create_topic(source, PARTITION_COUNT) as topic:
            run_load(source, "write", topic, records=RECORD_COUNT, **FULL_BATCHES)
            return compare_copies(harness, measure_mq, measure_peer)


@MIRROR_TABLE.add_row("import", "MB/s", target=0.7)
def measure_import(harness):
    @contextlib.contextmanager
    def reserve_directory():
        with prefault_memory(RECORD_COUNT * KIB):
            yield harness.directory / "copy"
        shutil.rmtree(harness.directory / "copy")

    def measure_mq():
        with reserve_directory() as directory:
            measurement = measure_mirror(kafka.get_directory(), directory)
            with ServedDirectory(directory) as imported:
                assert count_records(imported, "imported") == RECORD_COUNT
            return measurement

    def measure_peer():
        with reserve_directory() as directory:
            seconds = time_command(["cp", "-r", kafka.get_directory(), directory]) + time_command(["sync"])
            return RECORD_COUNT * KIB / MB / seconds

    with harness.create_exclusive_cluster("kafka", 1) as kafka:
        kafka.start_nodes()
        kafka.create_topic("imported", PARTITION_COUNT, configs={"retention.ms": -1})
        run_load(kafka, "write", "imported", records=RECORD_COUNT, **FULL_BATCHES)
        kafka.stop_nodes()
        return compare_copies(harness, measure_mq, measure_peer)
