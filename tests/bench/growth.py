"""Scalability rows. The "peer" value of each row is the upper bound for mq's value."""

import functools
import re
import subprocess
import time
from pathlib import Path

from bench.harness import FULL_BATCHES, KIB, MB, NO_SYNC_CONFIGS, Samples, run_load
from bench.row import Table
from support.mq import MQ

GROWTH_TABLE = Table()
add_row = functools.partial(GROWTH_TABLE.add_row, lower_is_better=True)
# For each job: the partition count, the topic configs and the load, at a scale of 1 or 10.
SCALING_JOBS = {
    "data": lambda scale: (6, {}, "write", {"records": 200_000 * scale, **FULL_BATCHES}),
    "segments": lambda scale: (1, {"segment.bytes": 20 * KIB}, "write", {"records": 50_000 * scale, "batch": 16 * KIB}),
    "partitions": lambda scale: (1000 * scale, {}, "write", {"records": 10_000 * scale}),
    "connections": lambda scale: (6, {}, "small", {"records": 20_000 * scale, "connections": 500 * scale}),
    "producers": lambda scale: (1, {}, "producers", {"records": 10_000 * scale}),
}


def get_peak_megabytes(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * KIB / MB


def run_job(harness, job, scale):
    """Measures a new broker that stores and serves the load of `job`, is killed, restarts and accepts one more
    write."""
    partitions, configs, mode, arguments = SCALING_JOBS[job](scale)
    # Each client has a connection for metadata and one for records, and the default limit depends on the machine.
    connection_configs = {"max.connections": 2 * arguments["connections"] + 100} if job == "connections" else {}
    with harness.create_exclusive_cluster("mq", 1, NO_SYNC_CONFIGS | connection_configs) as broker:
        start_time = time.monotonic()
        broker.start_nodes()
        broker.create_topic("grown", partitions, 1, configs)
        run_load(broker, mode, "grown", **arguments)
        peak_megabytes = get_peak_megabytes(broker.processes[1])
        broker.kill_nodes()
        broker.start_nodes()
        broker.run_mq("produce", "grown", input="x\n")
        return {"s": time.monotonic() - start_time, "MB": max(peak_megabytes, get_peak_megabytes(broker.processes[1]))}


@functools.cache
def run_at_both_scales(harness, job):
    return harness.run_alternating_trials(lambda: run_job(harness, job, 10), lambda: run_job(harness, job, 1),
                                          warmup_count=0)


def measure_tenfold_growth(harness, job, measurement):
    trial_results = run_at_both_scales(harness, job)
    return Samples([run[measurement] for run in trial_results.mq],
                   [10 * run[measurement] for run in trial_results.peer])


for name in SCALING_JOBS:
    add_row(f"{name}-time", "s", job=name, measurement="s")(measure_tenfold_growth)
    add_row(f"{name}-memory", "MB", job=name, measurement="MB")(measure_tenfold_growth)


@functools.cache
def run_idle_trials(harness):
    """Measures a broker with default configs and one record in each partition."""
    with harness.create_exclusive_cluster("mq", 1) as broker:
        broker.start_nodes()
        broker.create_topic("idle", 10_000)
        run_load(broker, "write", "idle", records=10_000)
        time.sleep(12)
        trial_results = []
        for _ in range(harness.runs):
            initial_cpu_seconds = broker.get_cpu_seconds()
            time.sleep(10)
            trial_results.append({"% of a core": 10 * (broker.get_cpu_seconds() - initial_cpu_seconds),
                                  "MB": broker.get_resident_bytes() / MB})
        return trial_results


@add_row("idle-partitions-memory", "MB", measurement="MB", upper_bound=100)
@add_row("idle-partitions-cpu", "% of a core", measurement="% of a core", upper_bound=1)
def measure_idle_partitions(harness, measurement, upper_bound):
    return Samples([run[measurement] for run in run_idle_trials(harness)], [upper_bound])


@add_row("consume-memory", "MB", command="consume")
@add_row("produce-memory", "MB", command="produce")
def measure_streaming_memory(harness, command):
    """Measures the peak memory of `command` while the broker is mostly paused and the consumer is read at 1 MB/s."""
    def measure_trial():
        with harness.create_exclusive_cluster("mq", 1, NO_SYNC_CONFIGS) as broker:
            broker.start_nodes()
            broker.create_topic("endless", 100)
            arguments = {"produce": ["produce"], "consume": ["consume", "--from-beginning"]}
            with subprocess.Popen(["yes", "x" * 100], stdout=subprocess.PIPE) as line_generator:
                processes = {name: subprocess.Popen([MQ, *arguments[name], "endless", "-b", broker.bootstrap],
                                                    stdin=line_generator.stdout, stdout=subprocess.PIPE)
                             for name in arguments}
                for _ in range(5):
                    assert len(processes["consume"].stdout.read(1 << 20)) == 1 << 20
                    broker.pause_node(1)
                    time.sleep(0.9)
                    broker.resume_node(1)
                    time.sleep(0.1)
                peak_megabytes = get_peak_megabytes(processes[command])
                for process in (line_generator, *processes.values()):
                    process.kill()
                    process.wait()
            return peak_megabytes
    return Samples([measure_trial() for _ in range(harness.runs)], [100])
