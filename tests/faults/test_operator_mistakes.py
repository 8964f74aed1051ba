"""Tests stale backups, removed directories, clock skew, corrupt bytes and disk failures on real brokers."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from faults.operator_steps import (
    NO_REBALANCE,
    consume_values,
    copy_directory,
    empty_write_ahead_log,
    get_partition,
    is_healthy,
    kill_all,
    make_values,
    produce_values,
    restore_directory,
    wait_until_healthy,
)
from support.mq import MQ, Cluster, run_mq
from support.processes import wait_until

DAY_SECONDS = 86400
FIRST_SEGMENT = "00000000000000000000.log"


class GrowingCluster(Cluster):
    """Node 1 starts without --peers. Each other node lists itself and node 1 in --peers."""

    def make_command(self, node):
        arguments = super().make_command(node)
        index = arguments.index("--peers")
        peers = f"1={self.addresses[1]},{node}={self.addresses[node]}"
        arguments[index:index + 2] = ["--listen", self.addresses[1]] if node == 1 else ["--peers", peers]
        return arguments


def wait_for_exit(cluster, node):
    status = cluster.processes[node].wait(30)
    cluster.kill_nodes(node)
    return status


def dump_values(cluster, node, topic="t"):
    return run_mq("dump-log", cluster.get_directory(node) / f"{topic}-0", "-f", "lines").stdout.splitlines()


def recover_quorum(cluster, node):
    return run_mq("broker", "--recover-quorum", "--data-dir", cluster.get_directory(node)).stdout


@pytest.mark.parametrize("start_offset", [0, 20])
def test_a_leader_restored_from_a_stale_backup_catches_up(tmp_path, start_offset):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        cluster.create_topic("t")
        produce_values(cluster, make_values(0, 10))
        leader = get_partition(cluster)["leader"]
        backup = copy_directory(cluster, leader)
        produce_values(cluster, make_values(10, 100))
        if start_offset:
            cluster.run_mq("topic", "trim", "t", "--before", start_offset)
        kill_all(cluster)
        restore_directory(backup, cluster.get_directory(leader))
        cluster.start_nodes()
        assert consume_values(cluster) == make_values(start_offset, 100)
        produce_values(cluster, make_values(100, 101), "--acks", "1")
        wait_until_healthy(cluster)
        wait_until(lambda: get_partition(cluster)["high_watermark"] == 101, "the last record to be committed")
        assert dump_values(cluster, leader)[-81:] == make_values(20, 101)


@pytest.mark.parametrize("shutdown", ["stop", "kill"])
def test_a_broker_rejects_metadata_that_is_older_than_its_data(tmp_path, shutdown):
    with Cluster(tmp_path) as broker:
        broker.create_topic("t")
        backup = copy_directory(broker, 1, "metadata")
        broker.stop_nodes()
        broker.start_nodes()
        for value in make_values(0, 5):
            produce_values(broker, [value])
        produce_values(broker, ["new"], topic="later")
        {"stop": broker.stop_nodes, "kill": broker.kill_nodes}[shutdown]()
        restore_directory(backup, broker.get_directory() / "metadata")
        for _ in range(2):
            broker.launch_nodes()
            assert wait_for_exit(broker, 1) == 2
        assert "--recover-quorum" in broker.read_log()

        assert "topic later was restored" in recover_quorum(broker, 1)
        broker.start_nodes()
        for value in make_values(5, 10):
            produce_values(broker, [value])
        stored_records = [(record["offset"], record["value"]) for record in broker.read_records("t")]
        assert stored_records == [*enumerate(make_values(0, 10))]
        assert consume_values(broker, topic="later") == ["new"]


def test_a_single_broker_rebuilds_removed_metadata(tmp_path):
    with Cluster(tmp_path) as broker:
        produce_values(broker, make_values(0, 10))
        assert consume_values(broker, "-g", "g", "-n", 4, "--from-beginning") == make_values(0, 4)
        assert run_mq("broker", "--recover-quorum", "--data-dir", broker.get_directory(), check=False).returncode != 0
        broker.stop_nodes()
        shutil.rmtree(broker.get_directory() / "metadata")
        broker.launch_nodes()
        assert wait_for_exit(broker, 1) == 2
        recover_quorum(broker, 1)
        broker.start_nodes()
        assert consume_values(broker, "-g", "g") == make_values(4, 10)
        assert is_healthy(broker)


@pytest.mark.parametrize("intact_node_state", ["running", "restarted", "late"])
def test_old_copies_of_a_majority_delete_nothing_on_the_intact_node(tmp_path, intact_node_state):
    with Cluster(tmp_path, 3) as cluster:
        backups = {node: copy_directory(cluster, node) for node in (1, 2)}
        produce_values(cluster, make_values(0, 1000))
        cluster.kill_nodes(1, 2) if intact_node_state == "running" else kill_all(cluster)
        for node, backup in backups.items():
            restore_directory(backup, cluster.get_directory(node))
        if intact_node_state == "late":
            cluster.start_nodes(1, 2)
            cluster.launch_nodes(3)
            assert wait_for_exit(cluster, 3) == 2
            assert "has been rolled back" in cluster.read_log(3)
            assert dump_values(cluster, 3) == make_values(0, 1000)
            assert not is_healthy(cluster)
            return
        cluster.start_nodes(*(node for node in cluster.ids if node not in cluster.processes))
        wait_until_healthy(cluster)
        assert consume_values(cluster) == make_values(0, 1000)


def set_clock_offset(cluster, days):
    """Offsets the clock by `days` on nodes that start later, and on nodes that started after an earlier call."""
    step_file = cluster.root / "step"
    step_file.touch()
    os.utime(step_file, (0, days * DAY_SECONDS))
    cluster.command_prefix = ["env", f"LD_PRELOAD={Path(MQ).with_name('stepped_clock.so')}", f"CLOCK_STEP={step_file}"]


def test_a_single_broker_that_starts_with_its_clock_ahead_waits_for_a_correction(tmp_path):
    with Cluster(tmp_path, configs={"log.retention.check.interval.ms": 50}) as broker:
        produce_values(broker, make_values(0, 10))
        assert consume_values(broker, "-g", "g", "-n", 4, "--from-beginning") == make_values(0, 4)
        broker.stop_nodes()
        set_clock_offset(broker, 8)
        broker.start_nodes()
        time.sleep(0.5)
        assert consume_values(broker) == make_values(0, 10)
        assert re.search(r"last written 8d\w* ago; time-based retention and expiry resume in 10m", broker.read_log())
        assert consume_values(broker, "-g", "g") == make_values(4, 10)


@pytest.mark.parametrize("days", [8, -8])
def test_a_wrong_clock_on_the_leader_deletes_nothing(tmp_path, days):
    configs = {"log.retention.check.interval.ms": 50, "leader.imbalance.check.interval.seconds": 1}
    with Cluster(tmp_path, 3, configs) as cluster:
        cluster.create_topic("t", configs={"segment.bytes": 1024})
        produce_values(cluster, make_values(0, 100))
        leader = get_partition(cluster)["leader"]
        cluster.stop_nodes(leader)
        set_clock_offset(cluster, days)
        cluster.start_nodes(leader)
        wait_until(lambda: get_partition(cluster)["leader"] == leader, "the preferred leader to return")
        produce_values(cluster, make_values(100, 200))
        time.sleep(0.5)
        assert consume_values(cluster) == make_values(0, 200)
        assert "clock" in cluster.run_mq("cluster", "--check", check=False).stderr
        assert re.search(r"clock is .* (ahead of|behind) that of the majority", cluster.read_log(leader))
        assert "last written" not in cluster.read_log(leader)

        cluster.kill_nodes(leader)
        cluster.command_prefix = ()
        cluster.start_nodes(leader)
        wait_until_healthy(cluster)
        time.sleep(0.5)
        assert dump_values(cluster, leader) == make_values(0, 200)


def test_a_replacement_broker_without_the_retention_config_deletes_nothing(tmp_path):
    configs = {"log.retention.check.interval.ms": 50, **NO_REBALANCE}
    with Cluster(tmp_path, 3, {"log.retention.ms": -1, **configs}) as cluster:
        produce_values(cluster, make_values(0, 10))
        preferred_leader = get_partition(cluster)["replicas"][0]
        cluster.stop_nodes()
        eight_days_ago = time.time() - 8 * DAY_SECONDS
        for node in cluster.ids:
            os.utime(cluster.get_directory(node) / "t-0" / FIRST_SEGMENT, (eight_days_ago, eight_days_ago))
        cluster.start_nodes()
        cluster.kill_nodes(preferred_leader)
        cluster.wipe_node(preferred_leader)
        cluster.configs = configs
        cluster.start_nodes(preferred_leader)
        wait_until_healthy(cluster)
        cluster.run_mq("topic", "elect", "t")
        time.sleep(0.5)
        assert consume_values(cluster) == make_values(0, 10)
        assert "log.retention.ms" in cluster.read_log(preferred_leader)


def test_brokers_that_join_without_the_retention_config_inherit_it(tmp_path):
    configs = {"log.retention.check.interval.ms": 50}
    cluster = GrowingCluster(tmp_path, 3, {"log.retention.ms": -1, **configs})
    try:
        cluster.start_nodes(1)
        produce_values(cluster, make_values(0, 10))
        cluster.stop_nodes(1)
        eight_days_ago = time.time() - 8 * DAY_SECONDS
        os.utime(cluster.get_directory(1) / "t-0" / FIRST_SEGMENT, (eight_days_ago, eight_days_ago))
        cluster.start_nodes(1)
        cluster.configs = configs
        cluster.start_nodes(2, 3)
        cluster.run_mq("topic", "reassign", "t", "--partition", 0, "--replicas", "2,3")
        cluster.run_mq("cluster", "remove", 1)
        wait_for_exit(cluster, 1)
        cluster.kill_nodes()
        cluster.start_nodes(2, 3)
        time.sleep(0.5)
        assert consume_values(cluster) == make_values(0, 10)
    finally:
        cluster.kill_nodes()


def corrupt_value(cluster, node, value):
    segment = cluster.get_directory(node) / "t-0" / FIRST_SEGMENT
    with open(segment, "r+b") as file:
        file.seek(file.read().index(value.encode()))
        file.write(b"V")


@pytest.mark.parametrize("detector", ["reader", "scrub"])
def test_a_corrupt_byte_is_never_served_and_its_replica_is_repaired(tmp_path, detector):
    scrub_configs = {"log.scrub.bytes.per.second": 0} if detector == "reader" else {}
    with Cluster(tmp_path, 3, {**NO_REBALANCE, **scrub_configs}) as cluster:
        cluster.create_topic("t")
        for start in range(0, 2000, 100):
            produce_values(cluster, make_values(start, start + 100))
        leader = get_partition(cluster)["leader"]
        cluster.stop_nodes()
        corrupt_value(cluster, leader, "value-0150")
        cluster.start_nodes()
        if detector == "reader":
            wait_until_healthy(cluster)
            cluster.run_mq("topic", "elect", "t")
            kcat = ["kcat", "-C", "-b", cluster.bootstrap, "-t", "t", "-e", "-q"]
            assert subprocess.check_output(kcat, text=True, timeout=60).splitlines() == make_values(0, 2000)
        wait_until(lambda: list(cluster.get_directory(leader).glob("t-0.*.damaged")),
                   "the corrupt copy to be set aside")
        wait_until_healthy(cluster)
        assert dump_values(cluster, leader) == make_values(0, 2000)
        assert FIRST_SEGMENT in cluster.read_log(leader)

        # Deleting the topic also deletes the copy of the corrupt log, even on a broker that is offline.
        if detector == "scrub":
            cluster.stop_nodes(leader)
        cluster.run_mq("topic", "delete", "t")
        if detector == "scrub":
            cluster.start_nodes(leader)
        wait_until(lambda: not list(cluster.get_directory(leader).glob("t-0*")), "the copy to be deleted")


def test_a_corrupt_batch_with_a_sector_of_zeros_is_not_truncated_as_torn(tmp_path):
    with Cluster(tmp_path, 1, {"log.write.ahead.bytes": 0}) as broker:  # Otherwise a replay repairs the batch.
        produce_values(broker, make_values(0, 1))
        for value in ["value-0001" + "\0" * 2000, *make_values(2, 5)]:
            produce_values(broker, [value])
        broker.kill_nodes()
        corrupt_value(broker, 1, "value-0001")
        segment = broker.get_directory() / "t-0" / FIRST_SEGMENT
        expected_bytes = segment.read_bytes()
        broker.start_nodes()
        assert segment.read_bytes() == expected_bytes
        assert not is_healthy(broker)


def test_a_moved_partition_keeps_the_age_of_its_records(tmp_path):
    with Cluster(tmp_path, 3, {"log.retention.check.interval.ms": 50}) as cluster:
        cluster.create_topic("t", replicas=1)
        produce_values(cluster, make_values(0, 10))
        source = get_partition(cluster)["leader"]
        cluster.stop_nodes(source)
        six_days_ago = time.time() - 6 * DAY_SECONDS
        os.utime(cluster.get_directory(source) / "t-0" / FIRST_SEGMENT, (six_days_ago, six_days_ago))
        cluster.start_nodes(source)
        target = source % 3 + 1
        cluster.run_mq("topic", "reassign", "t", "--partition", 0, "--replicas", target)
        assert consume_values(cluster) == make_values(0, 10)
        cluster.run_mq("topic", "alter", "t", "--config", f"retention.ms={5 * DAY_SECONDS * 1000}")
        wait_until(lambda: consume_values(cluster) == [], "the records to expire")
        assert "retention.ms" in cluster.read_log(target)


def test_a_wiped_bootstrap_node_stops_when_its_cluster_lists_it_as_a_member(tmp_path):
    with GrowingCluster(tmp_path, 3) as cluster:
        wait_until(lambda: cluster.run_mq("cluster", "--json").stdout.count('"state":"up"') == 3, "three brokers")
        produce_values(cluster, make_values(0, 10))
        cluster.kill_nodes(1)
        cluster.wipe_node(1)
        cluster.launch_nodes(1)
        assert wait_for_exit(cluster, 1) == 2
        assert "start it with --peers" in cluster.read_log(1)

        cluster.wipe_node(1)
        cluster.make_command = super(GrowingCluster, cluster).make_command
        cluster.start_nodes(1)
        wait_until_healthy(cluster)
        assert dump_values(cluster, 1) == make_values(0, 10)


def test_group_offsets_survive_replacing_the_bootstrap_node_of_a_grown_cluster(tmp_path):
    cluster = GrowingCluster(tmp_path, 3)
    try:
        cluster.start_nodes(1)
        produce_values(cluster, make_values(0, 10))
        consume_values(cluster, "-g", "g", "-n", 2, "--from-beginning")
        cluster.start_nodes(2, 3)
        cluster.run_mq("topic", "reassign", "t", "--partition", 0, "--replicas", "1,2,3")
        assert consume_values(cluster, "-g", "g", "-n", 4) == make_values(2, 6)
        wait_until_healthy(cluster)
        cluster.kill_nodes(1)
        cluster.wipe_node(1)
        cluster.make_command = super(GrowingCluster, cluster).make_command
        cluster.start_nodes(1)
        assert consume_values(cluster, "-g", "g") == make_values(6, 10)
    finally:
        cluster.kill_nodes()


@pytest.mark.parametrize("broker_state", ["stopped", "killed", "running"])
def test_a_lost_sole_replica_stays_offline_and_reuses_no_offset(tmp_path, broker_state):
    with Cluster(tmp_path) as broker:
        produce_values(broker, make_values(0, 600))
        assert len(consume_values(broker, "-g", "g", "--from-beginning")) == 600
        if broker_state != "running":
            broker.stop_nodes() if broker_state == "stopped" else broker.kill_nodes()
            empty_write_ahead_log(broker)
        shutil.rmtree(broker.get_directory() / "t-0")
        if broker_state != "running":
            broker.start_nodes()
        assert broker.run_mq("produce", "t", "-X", "delivery.timeout.ms=1500", input="x\n", check=False).returncode == 1
        assert not is_healthy(broker)
        assert not (broker.get_directory() / "t-0").exists()

        broker.run_mq("topic", "elect", "t", "--unclean")
        produce_values(broker, make_values(600, 1300))
        assert consume_values(broker, "-g", "g") == make_values(600, 1300)
        assert min(record["offset"] for record in broker.read_records("t")) >= 600
        kcat = ["kcat", "-C", "-b", broker.bootstrap, "-t", "t", "-o", "600", "-e", "-q"]
        assert subprocess.check_output(kcat, text=True, timeout=60).splitlines() == make_values(600, 1300)


def test_a_directory_restored_while_the_broker_runs_keeps_its_records(tmp_path):
    with Cluster(tmp_path) as broker:
        produce_values(broker, make_values(0, 600))
        broker.stop_nodes()
        (broker.get_directory() / "t-0").rename(tmp_path / "moved")
        broker.start_nodes()
        (tmp_path / "moved").rename(broker.get_directory() / "t-0")
        broker.run_mq("topic", "elect", "t", "--unclean")
        produce_values(broker, make_values(600, 610))
        assert consume_values(broker) == make_values(0, 610)


def test_an_old_copy_of_a_sole_replica_leads_after_an_unclean_election(tmp_path):
    with Cluster(tmp_path) as broker:
        produce_values(broker, make_values(0, 10))
        backup = copy_directory(broker, 1, "t-0")
        produce_values(broker, make_values(10, 100))
        broker.stop_nodes()
        restore_directory(backup, broker.get_directory() / "t-0")
        broker.start_nodes()
        assert not is_healthy(broker)
        broker.run_mq("topic", "elect", "t", "--unclean")
        produce_values(broker, make_values(100, 101))
        assert consume_values(broker) == make_values(0, 10) + make_values(100, 101)
        assert broker.read_records("t")[-1]["offset"] >= 100


def test_removing_a_segment_of_a_running_sole_replica_loses_only_that_segment(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.create_topic("t", configs={"segment.bytes": 1024})
        for start in range(0, 200, 50):
            produce_values(broker, make_values(start, start + 50))
        broker.stop_nodes()
        broker.start_nodes()
        (broker.get_directory() / "t-0" / FIRST_SEGMENT).unlink()
        wait_until(lambda: not is_healthy(broker), "the replica to go offline")
        assert broker.run_mq("topic", "elect", "t", "--unclean", check=False).returncode == 1
        broker.stop_nodes()
        broker.start_nodes()
        assert consume_values(broker) == make_values(50, 200)


def test_an_unclean_election_ends_with_the_most_complete_replica(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        cluster.create_topic("t")
        empty_node, lagging_node, complete_node = get_partition(cluster)["replicas"]
        produce_values(cluster, make_values(0, 20))
        backups = {lagging_node: copy_directory(cluster, lagging_node, "t-0")}
        cluster.stop_nodes(empty_node)
        cluster.start_nodes(empty_node)
        produce_values(cluster, make_values(20, 100))
        backups[complete_node] = copy_directory(cluster, complete_node, "t-0")
        produce_values(cluster, make_values(100, 110))
        wait_until_healthy(cluster)
        for node in cluster.ids:
            watermarks_path = cluster.get_directory(node) / "high-watermarks"
            wait_until(lambda path=watermarks_path: path.read_text().endswith(" 110\n"),
                       "the high watermark to be stored")
        kill_all(cluster)
        shutil.rmtree(cluster.get_directory(empty_node) / "t-0")
        for node, backup in backups.items():
            restore_directory(backup, cluster.get_directory(node) / "t-0")
        cluster.start_nodes()
        assert not is_healthy(cluster)
        cluster.run_mq("topic", "elect", "t", "--unclean")
        wait_until_healthy(cluster)
        assert consume_values(cluster) == make_values(0, 100)


def test_an_unclean_leader_with_a_full_segment_skips_the_used_offsets(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        cluster.create_topic("t", configs={"segment.bytes": 1024})
        produce_values(cluster, ["x" * 2000])
        wait_until_healthy(cluster)
        backups = {node: copy_directory(cluster, node, "t-0") for node in cluster.ids}
        produce_values(cluster, make_values(1, 10))
        for node in cluster.ids:
            watermarks_path = cluster.get_directory(node) / "high-watermarks"
            wait_until(lambda path=watermarks_path: path.read_text().endswith(" 10\n"),
                       "the high watermark to be stored")
        kill_all(cluster)
        for node, backup in backups.items():
            restore_directory(backup, cluster.get_directory(node) / "t-0")
        cluster.start_nodes()
        cluster.elect_unclean_leader("t")
        wait_until_healthy(cluster)
        wait_until(lambda: get_partition(cluster)["high_watermark"] >= 10, "the skipped offsets")


@pytest.mark.parametrize("fault", ["EIO", "ENOSPC", "partition directory", "data directory"])
def test_a_leader_that_cannot_write_resigns(tmp_path, fault):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        cluster.create_topic("t")
        produce_values(cluster, make_values(0, 10))
        leader = get_partition(cluster)["leader"]
        directory = cluster.get_directory(leader)
        if fault.startswith("E"):
            cluster.stop_nodes(leader)
            cluster.command_prefix = ["strace", "-f", "-D", "-o", "/dev/null", "-P", directory / "t-0" / FIRST_SEGMENT,
                                      "-e", "trace=pwrite64", "-e", f"inject=pwrite64:error={fault}"]
            cluster.start_nodes(leader)
            wait_until_healthy(cluster)
            cluster.run_mq("topic", "elect", "t")
        else:
            shutil.rmtree(directory / "t-0" if fault == "partition directory" else directory)
        produce_values(cluster, make_values(10, 20), "-X", "delivery.timeout.ms=8000")
        # The broker that answers may apply the election after the new leader has.
        wait_until(lambda: get_partition(cluster)["leader"] != leader, "another leader")
        assert consume_values(cluster) == make_values(0, 20)
        assert re.search(r"t-0 (cannot be written|is offline)|has been removed", cluster.read_log(leader))
        if fault == "partition directory":
            wait_until_healthy(cluster)
            assert dump_values(cluster, leader) == make_values(0, 20)
            return
        if fault == "data directory":
            assert wait_for_exit(cluster, leader) == 1
        assert not is_healthy(cluster)


def test_a_follower_restored_from_an_old_copy_rejoins_the_running_cluster(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        backup = copy_directory(cluster, 3)
        produce_values(cluster, make_values(0, 10))
        cluster.kill_nodes(3)
        restore_directory(backup, cluster.get_directory(3))
        cluster.start_nodes(3)
        wait_until_healthy(cluster)
        assert dump_values(cluster, 3) == make_values(0, 10)


def test_recovering_outdated_metadata_applies_no_former_retention(tmp_path):
    with Cluster(tmp_path, configs={"log.retention.check.interval.ms": 50}) as broker:
        broker.create_topic("t", configs={"retention.ms": 1})
        backup = copy_directory(broker, 1, "metadata")
        broker.run_mq("topic", "alter", "t", "--config", "retention.ms=-1")
        produce_values(broker, make_values(0, 10))
        for _ in range(4):
            broker.stop_nodes()
            restore_directory(backup, broker.get_directory() / "metadata")
            assert "retention.ms=1\n" in recover_quorum(broker, 1)
            broker.start_nodes()
            time.sleep(0.2)
            assert consume_values(broker) == make_values(0, 10)


def test_a_forced_quorum_stops_if_the_original_majority_is_running(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        produce_values(cluster, make_values(0, 10))
        cluster.stop_nodes(3)
        produce_values(cluster, make_values(10, 100))
        recover_quorum(cluster, 3)
        cluster.launch_nodes(3)
        assert wait_for_exit(cluster, 3) == 2
        assert "still leads the former quorum" in cluster.read_log(3)
        cluster.wipe_node(3)
        cluster.start_nodes(3)
        assert consume_values(cluster) == make_values(0, 100)


def test_a_broker_stops_when_its_metadata_is_removed(tmp_path):
    with Cluster(tmp_path) as broker:
        shutil.rmtree(broker.get_directory() / "metadata")
        assert wait_for_exit(broker, 1) == 1
        assert "metadata/log' has been removed" in broker.read_log()


@pytest.mark.parametrize("was_in_sync", [True, False])
def test_the_remaining_node_forms_a_new_quorum_after_the_loss_of_a_majority(tmp_path, was_in_sync):
    with Cluster(tmp_path, 3) as cluster:
        produce_values(cluster, make_values(0, 100))
        consume_values(cluster, "-g", "g", "-n", 40, "--from-beginning")
        if not was_in_sync:
            cluster.stop_nodes(3)
        kill_all(cluster)
        cluster.wipe_node(1)
        cluster.wipe_node(2)
        cluster.launch_nodes()
        for node in cluster.ids:
            wait_until(lambda node=node: "--recover-quorum" in cluster.read_log(node), f"node {node} to log its wait")

        cluster.stop_nodes(3)
        assert "node 3 is now the only voter" in recover_quorum(cluster, 3)
        cluster.start_nodes(3)
        wait_until_healthy(cluster)
        produce_values(cluster, make_values(100, 110))
        assert consume_values(cluster, "-g", "g") == make_values(40, 110)
        wait_until(lambda: cluster.run_mq("cluster", "--json").stdout.count('"state":"up"') == 3, "three brokers")
        cluster.kill_nodes(3)
        assert consume_values(cluster) == make_values(0, 110)
