"""Compares the filters of mq consume with kcat piped to grep or jq."""

import functools
import json
import random
import subprocess
import time

from bench.harness import KIB, MB, NO_SYNC_CONFIGS, create_topic
from bench.row import Table
from bench.shell import KCAT_CONSUMER_FLAGS
from support.mq import MQ

FILTER_TABLE = Table()
add_row = FILTER_TABLE.add_row
RECORD_COUNT = 3_000_000
KEY_COUNT = 1000
MAX_MEMORY_MB = 100
JQ_CONDITION = '.amount > 990 and .status == "paid"'


@functools.cache
def create_orders_file(directory, count):
    """Each line has a key, a tab and a JSON value. About one value in a thousand has an error."""
    random_generator = random.Random(1)
    path = directory / f"orders-{count}"
    with path.open("w") as file:
        for index in range(count):
            customer = f"customer-{random_generator.randrange(KEY_COUNT)}"
            order = {"id": index, "customer": customer, "amount": random_generator.randrange(100_000) / 100,
                     "status": random_generator.choice(["new", "paid", "shipped"]),
                     "note": random_generator.randbytes(random_generator.randint(5, 40)).hex()}
            if random_generator.randrange(1000) == 0:
                order["error"] = f"timeout after {random_generator.randrange(5000)} ms"
            file.write(f"{customer}\t{json.dumps(order, separators=(',', ':'))}\n")
    return path


@add_row("filter-jq", "MB/s", 2, mq_flags=["--filter", f".value | {JQ_CONDITION}"], kcat_flags=["-J"],
         filter_command=["jq", "-r", f"select(.payload | fromjson | {JQ_CONDITION}).payload"])
@add_row("filter-grep", "MB/s", 10, mq_flags=["--grep", "timeout after [0-9]+ ms"], kcat_flags=[],
         filter_command=["grep", "-E", "timeout after [0-9]+ ms"])
@add_row("filter-key", "MB/s", 10, mq_flags=["--key", "customer-7", "-K", "\t"], kcat_flags=["-K", "\t"],
         filter_command=["grep", "^customer-7\t"])
def measure_filter_throughput(harness, mq_flags, kcat_flags, filter_command):
    brokers = harness.get_cluster("mq", 1, NO_SYNC_CONFIGS)
    orders_path = create_orders_file(harness.directory, RECORD_COUNT)
    memory_path = harness.directory / "peak-memory"
    outputs = set()
    peak_memory_samples = []

    def measure_command(arguments, **options):
        start_time = time.monotonic()
        output = subprocess.check_output(arguments, env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"}, **options)
        seconds = time.monotonic() - start_time
        outputs.add(output)
        return orders_path.stat().st_size / MB / seconds

    def measure_mq():
        # A direct child of this process would inherit its peak resident size.
        throughput = measure_command(["time", "--format=%M", f"--output={memory_path}",
                                      MQ, "consume", topic, "-e", "-b", brokers.bootstrap, *mq_flags])
        peak_memory_samples.append(int(memory_path.read_text()) * KIB / MB)
        return throughput

    def measure_kcat():
        with subprocess.Popen(["kcat", "-C", "-q", "-e", "-t", topic, "-b", brokers.bootstrap, *KCAT_CONSUMER_FLAGS,
                               *kcat_flags], stdout=subprocess.PIPE) as reader:
            return measure_command(filter_command, stdin=reader.stdout)

    with create_topic(brokers, 1) as topic:
        brokers.run_mq("produce", topic, "-K", "\t", orders_path)
        samples = harness.run_alternating_trials(measure_mq, measure_kcat, warmup_count=0)
    match_counts = [output.count(b"\n") for output in outputs]
    assert len(outputs) == 1 and match_counts[0] > 0, f"the outputs differ or are empty: {match_counts} records"
    assert max(peak_memory_samples) < MAX_MEMORY_MB, f"mq used {max(peak_memory_samples):.0f} MB"
    samples.mq_memory_mb = peak_memory_samples
    return samples
