"""Runs `./dev test faults`, and verifies that its checker detects anomalies."""

import json
import os
import subprocess
import sys

import pytest

from faults.history.checker import HistoryChecker
from faults.history.data_faults import CLOCK_FAULTS, DATA_FAULTS
from faults.history.fault_injector import AVAILABILITY_FAULTS
from support.processes import ROOT


def run_faults(directory, *arguments):
    if os.geteuid() != 0 and subprocess.run(["unshare", "--map-root-user", "--net", "true"]).returncode != 0:
        pytest.skip("making namespaces needs root, or user namespaces")
    completed_process = subprocess.run([sys.executable, "-m", "faults.history", *arguments, "--seed", "1", "--keep",
                                        directory],
                                       env={**os.environ, "PYTHONPATH": str(ROOT / "tests")}, stdout=subprocess.PIPE,
                                       timeout=600)
    print(completed_process.stdout.decode())
    problems = json.loads(completed_process.stdout.splitlines()[-1])["problems"]
    assert completed_process.returncode == bool(problems)
    return problems


def test_every_kind_of_fault_leaves_a_valid_history(tmp_path):
    assert run_faults(tmp_path, "0.2", "--faults", *AVAILABILITY_FAULTS) == {}


@pytest.mark.long
def test_a_grown_cluster_survives_restored_removed_and_corrupt_files(tmp_path):
    assert run_faults(tmp_path, "0.2", "--faults", "grow", *DATA_FAULTS) == {}


@pytest.mark.long
def test_a_wrong_clock_on_one_node_deletes_nothing(tmp_path):
    assert run_faults(tmp_path, "0.2", "--faults", *CLOCK_FAULTS) == {}


@pytest.mark.long
def test_the_loss_of_synced_data_is_detected(tmp_path):
    assert {"lost", "two values"} <= run_faults(tmp_path, "0.01", "--faults", "roll_back").keys()


def make_read_events(plain="a b c", atomic="x y", copies="k<a"):
    """Returns a read event for each value in the arguments. The value "-" marks an offset without a read event."""
    return [["read", topic, 0, offset, value]
            for topic, values in {"plain": plain, "atomic": atomic, "copies": copies}.items()
            for offset, value in enumerate(values.split()) if value != "-"]


def make_history(**changes):
    """Returns a valid history updated with `changes`. The write of "c" and the transaction "t3" have unknown
    results."""
    return {
        "writer": [*(["sent", value, "plain", 0, None] for value in "abc"),
                   ["acknowledged", "a", 0], ["acknowledged", "b", None]],
        "transactor": [*(["sent", value, "atomic", 0, "t1"] for value in "xy"), ["committing", "t1"],
                       ["committed", "t1"], ["sent", "z", "atomic", 0, "t2"], ["aborted", "t2"],
                       *(["sent", value, "atomic", 0, "t3"] for value in "uv"), ["committing", "t3"],
                       ["sent", "w", "atomic", 0, "t4"]],
        "copier": [["sent", value, "copies", 0, value] for value in ("k<a", "l<a", "m<c")] +
                  [["committing", value] for value in ("k<a", "l<a", "m<c")],
        "final": make_read_events(), **changes}


@pytest.mark.parametrize("changes", [
    {}, {"final": make_read_events(plain="a b")}, {"final": make_read_events(atomic="x y - u v")},
    {"reader": make_read_events() + [["moved"]] + make_read_events(), "replica1": make_read_events()},
])
def test_the_checker_accepts_either_result_of_an_unacknowledged_request(changes):
    assert HistoryChecker(make_history(**changes)).anomalies == {}


@pytest.mark.parametrize("anomaly, changes", [
    ("lost", {"final": make_read_events(plain="a - c")}),
    ("lost", {"final": make_read_events(atomic="")}),
    ("lost", {"final": make_read_events(plain="a b"), "reader": make_read_events()}),
    ("duplicated", {"final": make_read_events(plain="a b b c")}),
    ("reordered", {"final": make_read_events(plain="a c b")}),
    ("reordered", {"reader": make_read_events() + make_read_events()}),
    ("two values", {"final": make_read_events(atomic="x y u v"), "other": [["sent", "q", "atomic", 0, "t5"],
                                                                           ["acknowledged", "q", 2]]}),
    ("misplaced", {"final": make_read_events(plain="- a b c")}),
    ("aborted read", {"reader": make_read_events(atomic="x y z")}),
    ("aborted read", {"final": make_read_events(atomic="x y w")}),
    ("torn transaction", {"final": make_read_events(atomic="x y u")}),
    ("never written", {"final": make_read_events(plain="a b c d")}),
    ("skipped", {"reader": make_read_events(plain="a - c")}),
    ("replicas differ", {"replica1": make_read_events(plain="a b")}),
    ("not exactly once", {"final": make_read_events(copies="k<a l<a")}),
    ("not exactly once", {"final": make_read_events(copies="k<a m<c")}),
])
def test_the_checker_reports_each_anomaly(anomaly, changes):
    assert list(HistoryChecker(make_history(**changes)).anomalies) == [anomaly]
