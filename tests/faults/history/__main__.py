"""Runs brokers and librdkafka clients under seeded faults, and checks the history."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from faults.history import checker
from faults.history.clients import PARTITIONS
from faults.history.fault_injector import FAULT_KINDS, FaultInjector
from faults.history.harness import Brokers, Clients

# The minimum number of events per second, by event kind. A run with fewer events fails.
MIN_RATES = {"acknowledged": 40, "committed": 0.5, "aborted": 0.05, "copied": 20}
MAX_EXTRA_SECONDS = 360


def enter_namespaces():
    """Re-executes as PID 1 in new namespaces, so that no process, mount or network interface outlives the run."""
    if os.getpid() != 1:
        user_namespace_flags = ["--map-root-user"] if os.geteuid() else []
        os.execvp("unshare",
                  ["unshare", *user_namespace_flags, "--net", "--pid", "--mount-proc", "--kill-child", *sys.orig_argv])
    subprocess.run(["mount", "-t", "tmpfs", "run", "/run"], check=True)


def run_faults(directory, seconds, seed, fault_kinds):
    """Runs for `seconds`, then for a bounded time until every fault kind was injected. Returns the FaultInjector."""
    random_generator = random.Random(seed)
    max_fault_seconds = 6 if seconds > 60 else 2.5
    with Brokers(directory, should_start_standalone="grow" in fault_kinds) as cluster:
        cluster.create_topic("plain", PARTITIONS)
        cluster.create_topic("copies", PARTITIONS)
        cluster.create_topic("atomic", PARTITIONS, configs={"segment.bytes": 50_000})
        clients = Clients(cluster, seed)
        injector = FaultInjector(cluster, clients, random_generator)
        clients.wait_for_progress()
        if "grow" in fault_kinds:
            injector.grow_cluster()
            fault_kinds = [kind for kind in fault_kinds if kind != "grow"]
        deadline = time.monotonic() + seconds
        fault_rounds = []
        while (now := time.monotonic()) < deadline + MAX_EXTRA_SECONDS:
            pending_kinds = fault_kinds if now < deadline else [kind for kind in fault_kinds
                                                                if not injector.injected_counts[kind]]
            if not pending_kinds:
                break
            fault_rounds = (now < deadline and fault_rounds) or injector.plan_rounds(pending_kinds)
            injector.inject_faults(fault_rounds.pop(), random_generator.uniform(1, max_fault_seconds))
            clients.supervise_clients(random_generator.uniform(0.3, max_fault_seconds / 2))
            if random_generator.random() < 0.5:
                cluster.wait_for_full_isr()
        cluster.wait_for_full_isr()
        clients.wait_for_progress()
        clients.stop_clients()
        cluster.wait_until_stable()
        assert clients.launch_client("final", "final").wait(300) == 0
        assert cluster.stop_nodes() == [0, 0, 0]
        for node in cluster.ids:
            assert "Sanitizer" not in cluster.read_log(node), f"see the log of node {node}"
            cluster.record_log_contents(node)
    return injector


def main():
    parser = argparse.ArgumentParser(prog="./dev test faults", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=5)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="chooses the faults and the writes")
    parser.add_argument("--faults", nargs="+", default=FAULT_KINDS, choices=(*FAULT_KINDS, "roll_back"))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the history and the logs in this new directory")
    options = parser.parse_args()
    enter_namespaces()
    directory = options.keep or Path(tempfile.mkdtemp(prefix="mq-faults-"))
    print(f"seed {options.seed}, history and logs in {directory}", flush=True)

    seconds = options.minutes * 60
    injector = run_faults(directory, seconds, options.seed, options.faults)
    injected_counts = injector.injected_counts
    check_result = checker.HistoryChecker(checker.load_history(directory))
    problems = {kind: [len(occurrences), *occurrences[:5]] for kind, occurrences in check_result.anomalies.items()}
    if insufficient_counts := [description for description, min_rate in MIN_RATES.items()
                               if check_result.counts[description] < min_rate * seconds]:
        problems["too few events"] = insufficient_counts
    if missing_kinds := [kind for kind in options.faults if not injected_counts[kind]]:
        problems["never injected"] = missing_kinds
    if injector.failed_expectations:
        problems["expected"] = injector.failed_expectations
    print(json.dumps({"faults": injected_counts, "events": check_result.counts, "problems": problems}))
    if not problems and not options.keep:
        subprocess.run(["umount", *directory.glob("disk-*")], check=True)
        shutil.rmtree(directory)
    return bool(problems)


sys.exit(main())
