import itertools
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.mq import MQ, Cluster
from support.writer import Writer, make_mq_producer_command

SEED_COUNT = 10_000
SEEDS_PER_RUN = 50
MIN_DURATION_SECONDS = 600


@pytest.mark.long
def test_ten_thousand_seeds_pass_and_overloaded_cores_cause_no_election(tmp_path):
    """Runs two simulators per core, which also provide the CPU load for a cluster with default configs."""
    first_seeds = itertools.count(1, SEEDS_PER_RUN)

    def run_simulations():
        while (first_seed := next(first_seeds)) <= SEED_COUNT or time.monotonic() < deadline:
            completed_process = subprocess.run([Path(MQ).with_name("sim"), str(SEEDS_PER_RUN), str(first_seed)],
                                               capture_output=True,
                                               text=True)
            if completed_process.returncode != 0:
                yield f"from seed {first_seed}: {completed_process.stdout}{completed_process.stderr}"

    with ThreadPoolExecutor(64) as executor:
        with Cluster(tmp_path, 3) as cluster:
            cluster.create_topic("t", 6)
            with Writer(make_mq_producer_command(cluster.bootstrap, "t"), tmp_path) as writer:
                deadline = time.monotonic() + MIN_DURATION_SECONDS
                failure_lists = executor.map(list, [run_simulations() for _ in range(2 * os.cpu_count())])
                time.sleep(MIN_DURATION_SECONDS)
                lines = writer.finish_writing()
            partitions = cluster.describe_topic("t")
            assert sum(partition["high_watermark"] for partition in partitions) == len(lines)
            assert [partition["leader_epoch"] for partition in partitions] == [0] * 6
            assert sum(cluster.read_log(node).count("is now the controller") for node in cluster.ids) == 1
        # The remaining seeds have the cores to themselves.
        failures = sum(failure_lists, [])
    assert not failures, "".join(failures)
