import os
import shutil
import subprocess
import time

import pytest

from support.hosts import NamespaceCluster
from faults.operator_steps import empty_write_ahead_log
from support.mq import Cluster, parse_json_lines
from support.processes import wait_until
from support.writer import Writer, make_kcat_producer_command, make_mq_producer_command

PARAMETRIZE_PRODUCER = pytest.mark.parametrize("producer", [make_mq_producer_command, make_kcat_producer_command])
# Disables preferred leader elections, so that leaders change only through a test's faults.
NO_LEADER_REBALANCE = {"auto.leader.rebalance.enable": "false"}


def get_partition_state(cluster, topic="t"):
    return cluster.describe_topic(topic)[0]


def get_controller(cluster):
    metadata_json = subprocess.check_output(["kcat", "-L", "-J", "-b", cluster.bootstrap])
    return parse_json_lines(metadata_json)[0]["controllerid"]


def read_values(cluster, topic="t"):
    return cluster.run_mq("consume", topic, "-e").stdout.splitlines()


def wait_for_writes(cluster):
    initial_high_watermark = get_partition_state(cluster)["high_watermark"] or 0
    wait_until(lambda: (get_partition_state(cluster)["high_watermark"] or 0) > initial_high_watermark, "more writes",
               60)


def wait_for_full_isr(cluster):
    wait_until(lambda: len(get_partition_state(cluster)["isr"]) == 3, "all replicas to be in sync")


@PARAMETRIZE_PRODUCER
@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_losing_the_leader_or_the_controller_leaves_every_record_once_in_order(tmp_path, producer, fault):
    with Cluster(tmp_path, 3, NO_LEADER_REBALANCE) as cluster:
        cluster.create_topic("t")
        with Writer(producer(cluster.bootstrap, "t"), tmp_path) as writer:
            for select_node in (lambda: get_partition_state(cluster)["leader"], lambda: get_controller(cluster)):
                wait_for_writes(cluster)
                failed_node = select_node()
                {"kill": cluster.kill_nodes, "pause": cluster.pause_node}[fault](failed_node)
                wait_until(lambda: failed_node not in get_partition_state(cluster)["isr"],
                           "the failed node to leave the ISR")
                wait_for_writes(cluster)
                cluster.start_nodes(failed_node) if fault == "kill" else cluster.resume_node(failed_node)
                wait_for_full_isr(cluster)
            lines = writer.finish_writing()
        assert read_values(cluster) == lines


@PARAMETRIZE_PRODUCER
def test_a_rolling_restart_leaves_every_record_once_in_order(tmp_path, producer):
    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t")
        with Writer(producer(cluster.bootstrap, "t"), tmp_path) as writer:
            for node in cluster.ids:
                wait_for_writes(cluster)
                assert cluster.stop_nodes(node) == [0]
                assert get_partition_state(cluster)["leader"] not in (node, -1, None)
                cluster.start_nodes(node)
                wait_for_full_isr(cluster)
            lines = writer.finish_writing()
        assert read_values(cluster) == lines


@pytest.mark.parametrize("log_sync", ["true", "false"])
def test_killing_every_broker_loses_nothing_acknowledged(tmp_path, log_sync):
    with Cluster(tmp_path, 3, {"log.sync": log_sync}) as cluster:
        cluster.create_topic("t", 3)
        writers = []
        for round_index in range(4):
            with Writer(make_mq_producer_command(cluster.bootstrap, "t"), tmp_path, f"round{round_index}-") as writer:
                writer.wait_for_acknowledgements()
                cluster.kill_nodes()
            writers.append(writer)
            cluster.start_nodes()
        records = cluster.read_records("t")
        for writer in writers:
            writer.check_acknowledged(records)


def test_a_wiped_replica_does_not_lead_until_it_has_caught_up(tmp_path):
    with Cluster(tmp_path, 5, {"min.insync.replicas": 1, **NO_LEADER_REBALANCE}) as cluster:
        cluster.create_topic("t", replicas=2)
        lines = [str(number) for number in range(5000)]
        cluster.run_mq("produce", "t", input="\n".join(lines))
        wiped_node, intact_node = get_partition_state(cluster)["replicas"]
        cluster.kill_nodes(wiped_node)
        wait_until(lambda: get_partition_state(cluster)["leader"] == intact_node, "a new leader")
        cluster.kill_nodes(intact_node)
        cluster.wipe_node(wiped_node)
        cluster.start_nodes(wiped_node)
        time.sleep(1)
        assert get_partition_state(cluster)["leader"] in (-1, None)

        cluster.start_nodes(intact_node)
        wait_until(lambda: len(get_partition_state(cluster)["isr"]) == 2, "the wiped replica to catch up")
        cluster.kill_nodes(intact_node)
        assert read_values(cluster) == lines
        assert get_partition_state(cluster)["leader"] == wiped_node


def test_a_leader_restored_from_a_backup_loses_no_committed_record(tmp_path):
    with Cluster(tmp_path, 3, {"replica.lag.time.max.ms": 300, **NO_LEADER_REBALANCE}) as cluster:
        cluster.create_topic("t")
        cluster.run_mq("produce", "t", input="old\n")
        leader = get_partition_state(cluster)["leader"]
        shutil.copytree(cluster.get_directory(leader) / "t-0", tmp_path / "backup")
        cluster.run_mq("produce", "t", input="new\n")
        watermark_files = [cluster.get_directory(node) / "high-watermarks" for node in cluster.ids]
        wait_until(lambda: all(watermark_file.exists() and watermark_file.read_text().endswith(" 2\n")
                               for watermark_file in watermark_files), "watermarks")
        for node in cluster.ids:
            cluster.pause_node(node)
        cluster.kill_nodes()
        empty_write_ahead_log(cluster, leader)
        shutil.rmtree(cluster.get_directory(leader) / "t-0")
        shutil.move(tmp_path / "backup", cluster.get_directory(leader) / "t-0")
        (cluster.get_directory(leader) / "high-watermarks").unlink()
        cluster.launch_nodes(leader, *(node for node in cluster.ids if node != leader))
        wait_until(lambda: get_partition_state(cluster)["leader"] != leader
                   or get_partition_state(cluster)["isr"] == [leader], "a new leader or a shrunk ISR")

        cluster.kill_nodes(leader)
        cluster.wipe_node(leader)
        cluster.start_nodes(leader)
        assert read_values(cluster) == ["old", "new"]


@pytest.mark.parametrize("failed_node", [1, 2, 3])
def test_a_replica_without_its_directory_does_not_lead_after_a_crash_without_syncs(tmp_path, failed_node):
    with Cluster(tmp_path, 3, {"log.sync": "false"}) as cluster:
        cluster.create_topic("t")
        cluster.run_mq("produce", "t", input="kept\n")
        watermark_file = cluster.get_directory(failed_node) / "high-watermarks"
        wait_until(lambda: watermark_file.exists() and watermark_file.read_text().endswith(" 1\n"),
                   "the watermark to be stored")
        for node in cluster.ids:
            cluster.pause_node(node)
        cluster.kill_nodes()
        shutil.rmtree(cluster.get_directory(failed_node) / "t-0")
        cluster.start_nodes()
        wait_for_full_isr(cluster)
        assert read_values(cluster) == ["kept"]


def test_one_replica_of_three_serves_reads_and_rejects_writes(tmp_path):
    with Cluster(tmp_path, 5, NO_LEADER_REBALANCE) as cluster:
        cluster.create_topic("t", replicas=3)
        lines = [str(number) for number in range(1000)]
        cluster.run_mq("produce", "t", input="\n".join(lines))
        first_replica, second_replica, last_replica = get_partition_state(cluster)["replicas"]
        cluster.kill_nodes(first_replica, second_replica)
        wait_until(lambda: get_partition_state(cluster)["isr"] == [last_replica], "the last replica to lead alone")
        assert read_values(cluster) == lines

        rejected_result = cluster.run_mq("produce", "t", "-X", "delivery.timeout.ms=1000", input="rejected\n",
                                         check=False)
        assert rejected_result.returncode == 1 and "min.insync.replicas" in rejected_result.stderr
        cluster.kill_nodes(last_replica)
        cluster.start_nodes(last_replica)
        assert read_values(cluster) == lines

        cluster.start_nodes(second_replica)
        cluster.run_mq("produce", "t", input="with two\n")
        cluster.kill_nodes(second_replica)
        cluster.run_mq("topic", "alter", "t", "--config", "min.insync.replicas=1")
        cluster.run_mq("produce", "t", input="with one\n")
        assert read_values(cluster) == lines + ["with two", "with one"]


@pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces needs root")
def test_an_isolated_leader_acknowledges_nothing_and_converges_later(tmp_path):
    with NamespaceCluster(tmp_path, NO_LEADER_REBALANCE) as cluster:
        cluster.create_topic("t")
        cluster.run_mq("produce", "t", input="before\n")
        leader = get_partition_state(cluster)["leader"]
        cluster.run_ip(0, f"link set port{leader} nomaster")

        arguments = ["produce", "t", "-X", "delivery.timeout.ms=2000", "-X", "enable.idempotence=false"]
        assert cluster.run_mq(*arguments, host=leader, input="cut off\n", check=False).returncode == 1
        assert b"cut off" in next((cluster.get_directory(leader) / "t-0").glob("*.log")).read_bytes()
        cluster.run_mq("produce", "t", input="meanwhile\n")

        cluster.run_ip(0, f"link set port{leader} master wire")
        wait_until(lambda: parse_json_lines(cluster.run_mq("topic", "describe", "t", "--json",
                                                           host=leader).stdout)[0]["leader"]
                   not in (leader, -1, None), "the old leader to learn of the new")
        wait_for_full_isr(cluster)
        assert read_values(cluster) == ["before", "meanwhile"]
        assert len({next((cluster.get_directory(node) / "t-0").glob("*.log")).read_bytes()
                    for node in cluster.ids}) == 1
