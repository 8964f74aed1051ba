"""Runs seed_workload.py under the schedules of `mq broker --fault-seed`."""

import concurrent.futures
import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.mq import MQ
from support.processes import wait_until

pytestmark = pytest.mark.long

SEEDS = range(1, 51)
ROUND_COUNT = 2
CONCURRENT_RUN_COUNT = 10  # A run mostly waits.


@dataclasses.dataclass
class SeedRun:
    schedule: list[str]  # The logged commands of the first ROUND_COUNT rounds.
    hit_counts: list[int]
    result: dict


def parse_hit_counts(log):
    """Returns the hit count of each completed round in which a fault matched a request."""
    return [int(count) for count in re.findall(r"ended, hit_count=([1-9]\d*)", log)]


def run_seed(directory, seed, mode):
    log_path = directory / f"{mode}-{seed}.log"
    command = [MQ, "broker", "--cluster", "3", "--fault-seed", str(seed), "--topic", "input:3", "--topic", "output:3",
               "--", sys.executable, Path(__file__).with_name("seed_workload.py"), mode]
    with log_path.open("w") as log_file, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                                          stderr=log_file, env={**os.environ, "MQ": MQ}) as process:
        try:
            # The first rounds may end before the application has connected.
            wait_until(lambda: process.poll() is not None or len(parse_hit_counts(log_path.read_text())) >= ROUND_COUNT,
                       f"the schedule in {log_path}", 180, 0.1)
            output, _ = process.communicate(timeout=180)
        finally:
            process.terminate()
    log = log_path.read_text()
    assert process.returncode == 0, f"seed {seed}: {log[-5000:]}"
    events = [event for number, event in re.findall(rf"fault seed {seed}, round (\d+): (.*)", log)
              if int(number) <= ROUND_COUNT]
    return SeedRun([event for event in events if event.startswith("mq ")], parse_hit_counts(log), json.loads(output))


def run_seeds(directory, seeds, mode):
    with concurrent.futures.ThreadPoolExecutor(CONCURRENT_RUN_COUNT) as pool:
        return dict(zip(seeds, pool.map(lambda seed: run_seed(directory, seed, mode), seeds)))


@pytest.fixture(scope="module")
def correct_runs(tmp_path_factory):
    return run_seeds(tmp_path_factory.mktemp("seeds"), SEEDS, "exactly-once")


@pytest.fixture(scope="module")
def buggy_runs(tmp_path_factory):
    return run_seeds(tmp_path_factory.mktemp("seeds"), SEEDS[:CONCURRENT_RUN_COUNT], "retrying")


def test_a_correct_application_loses_and_duplicates_nothing(correct_runs):
    for seed, run in correct_runs.items():
        expected_values = list(range(run.result["record_count"]))
        assert expected_values and run.result["input"] == expected_values, seed
        assert run.result["output"] == expected_values, seed


def test_every_run_had_request_faults_and_node_faults(correct_runs):
    for seed, run in correct_runs.items():
        assert len(run.hit_counts) >= ROUND_COUNT, seed
        assert sum(command.startswith("mq node") for command in run.schedule) == 2 * ROUND_COUNT, seed
    all_commands = " ".join(command for run in correct_runs.values() for command in run.schedule)
    for kind in ["kill", "stop", "pause", "isolate", "--error", "--latency", "--drop-response", "--disconnect"]:
        assert kind in all_commands


def test_retries_without_idempotence_are_caught(buggy_runs):
    for seed, run in buggy_runs.items():
        assert len(run.result["input"]) > len(set(run.result["input"])), seed


def test_only_the_seed_determines_the_schedule(correct_runs, buggy_runs):
    for seed, run in buggy_runs.items():
        assert run.schedule == correct_runs[seed].schedule
    assert len({tuple(run.schedule) for run in correct_runs.values()}) == len(SEEDS)
