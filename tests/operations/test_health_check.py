"""`mq cluster --check` fails and reports the cause in every state that requires operator action."""

import os
import re
import resource
import shutil
import time
import urllib.request
from pathlib import Path

import pytest

from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until

METRICS_CONFIG = {"metrics.listen": "127.0.0.1:0"}
EIGHT_DAYS_S = 8 * 24 * 3600
WRITE_PROBE_INTERVAL_S = 1
OFFSET_BLOCK_SIZE = 1_000_000_000


class SkewedCluster(Cluster):
    """The clock of node 3 is `skew_s` seconds ahead."""

    def __init__(self, directory, skew_s):
        super().__init__(directory, 3, METRICS_CONFIG)
        self.skew_path = directory / "skew"
        self.skew_path.touch()
        os.utime(self.skew_path, (0, skew_s))

    def make_command(self, node):
        preload_prefix = ["env", f"LD_PRELOAD={Path(MQ).with_name('stepped_clock.so')}", f"CLOCK_STEP={self.skew_path}"]
        return (preload_prefix if node == 3 else []) + super().make_command(node)


def fetch_metrics(cluster, node):
    address = re.findall(r"http://([\d.:]+)", cluster.read_log(node))[-1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics", timeout=20) as response:
        samples = [line.rsplit(" ", 1) for line in response.read().decode().splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in samples}


def wait_until_healthy(cluster):
    wait_until(lambda: cluster.run_mq("cluster", "--check", check=False).returncode == 0, "--check to pass")


def wait_for_problem(cluster, expected_text):
    def has_problem():
        result = cluster.run_mq("cluster", "--check", check=False)
        return result.returncode == 1 and expected_text in result.stderr

    wait_until(has_problem, f"--check to report {expected_text!r}")


def list_rows(cluster, kind):
    return [row for row in parse_json_lines(cluster.run_mq("cluster", "--json").stdout) if row["kind"] == kind]


def test_a_dead_broker_without_replicas_fails_the_check(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        cluster.run_mq("cluster", "--check")
        cluster.kill_nodes(3)
        wait_for_problem(cluster, "broker 3 is down")
        cluster.start_nodes(3)
        wait_until_healthy(cluster)


def test_the_loss_of_the_quorum_fails_the_check(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t", 3)
        cluster.kill_nodes(2, 3)
        wait_for_problem(cluster, "there is no controller")
        assert "no_controller" in [row["alert"] for row in list_rows(cluster, "alert")]


def test_a_sole_replica_that_cannot_append_fails_the_check(tmp_path):
    with Cluster(tmp_path, 1, METRICS_CONFIG, command_prefix=["env", "--ignore-signal=XFSZ"]) as cluster:
        cluster.run_mq("produce", "t", input=f"{'x' * 999}\n" * 4000)
        resource.prlimit(cluster.processes[1].pid, resource.RLIMIT_FSIZE, (2_000_000, resource.RLIM_INFINITY))
        assert cluster.run_mq("produce", "t", "-X", "delivery.timeout.ms=2000", input="x", check=False).returncode == 1
        time.sleep(2 * WRITE_PROBE_INTERVAL_S)
        wait_for_problem(cluster, "1 replica offline or unwritable (t-0 on broker 1)")
        assert [row["state"] for row in list_rows(cluster, "partition")] == ["unwritable"]
        assert fetch_metrics(cluster, 1)["mq_unwritable_replicas"] == 1
        resource.prlimit(cluster.processes[1].pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_until_healthy(cluster)


@pytest.mark.parametrize("skew_s", [EIGHT_DAYS_S, -EIGHT_DAYS_S])
def test_a_leader_with_a_wrong_clock_is_reported_and_uses_the_time_of_the_majority(tmp_path, skew_s):
    with SkewedCluster(tmp_path, skew_s) as cluster:
        wait_for_problem(cluster, "broker 3 reports clock_skew")
        assert [(row["broker"], row["alert"]) for row in list_rows(cluster, "alert")] == [(3, "clock_skew")]
        wait_until(lambda: fetch_metrics(cluster, 3).get('mq_alerts{kind="clock_skew"}') == 1, "the alert metric")
        assert fetch_metrics(cluster, 3)["mq_clock_skew_seconds"] == pytest.approx(skew_s, abs=10)
        assert fetch_metrics(cluster, 1)["mq_clock_skew_seconds"] == 0

        timestamp_limits = {"message.timestamp.before.max.ms": 3_600_000, "message.timestamp.after.max.ms": 3_600_000}
        for topic, config in {"checked": timestamp_limits,
                              "stamped": {"message.timestamp.type": "LogAppendTime"}}.items():
            cluster.create_topic(topic, 1, 1, config)
            cluster.run_mq("topic", "reassign", topic, "--replicas", 3)
            cluster.run_mq("produce", topic, input="x")
            assert cluster.read_records(topic)[0]["timestamp"] / 1000 == pytest.approx(time.time(), abs=60)


def test_a_lost_sole_replica_fails_the_check_until_an_unclean_election_and_consumers_skip_the_gap(tmp_path):
    with Cluster(tmp_path, 1, {"offsets.topic.num.partitions": 1}) as cluster:
        def consume_in_group(group):
            return cluster.run_mq("consume", "t", "-g", group, "-e", "--from", "earliest", timeout=20).stdout.split()

        def remove_replica_and_elect_leader(topic):
            cluster.stop_nodes()
            (directory,) = cluster.get_directory().rglob(f"{topic}-0")
            shutil.rmtree(directory)
            cluster.start_nodes()
            wait_for_problem(cluster, f"1 partition offline ({topic}-0)")
            cluster.run_mq("topic", "elect", topic, "--unclean")
            wait_until_healthy(cluster)

        cluster.run_mq("produce", "t", input="a\nb\n")
        assert consume_in_group("g") == ["a", "b"]
        remove_replica_and_elect_leader("t")
        assert cluster.read_records("t") == []
        cluster.run_mq("produce", "t", input="c\nd\ne\n")
        assert cluster.read_records("t")[0]["offset"] == OFFSET_BLOCK_SIZE
        assert consume_in_group("g") == ["c", "d", "e"]

        remove_replica_and_elect_leader("__consumer_offsets")
        assert consume_in_group("g") == ["c", "d", "e"]
        cluster.stop_nodes()
        cluster.start_nodes()
        assert consume_in_group("g") == []
