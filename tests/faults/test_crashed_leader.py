"""Tests a leader that restarts after a crash, possibly from a recent backup, while its followers are offline."""

import time

import pytest

from faults.operator_steps import (
    NO_REBALANCE,
    consume_values,
    copy_directory,
    get_partition,
    kill_all,
    make_values,
    produce_values,
    restore_directory,
    wait_until_healthy,
)
from support.mq import Cluster, run_mq
from support.processes import wait_until


def restore_leader_without_follower(cluster, restored_name, follower_high_watermark):
    """Kills all nodes at offset 100, rolls the leader of a new two-replica topic back to offset 10, and launches all
    nodes but the follower, whose stored high watermark is `follower_high_watermark`. Returns both node ids."""
    cluster.create_topic("t", replicas=2)
    produce_values(cluster, make_values(0, 10))
    leader, follower = get_partition(cluster)["replicas"]
    time.sleep(4)  # Waits until the stored high watermarks and the metadata generation include these records.
    backup = copy_directory(cluster, leader, restored_name)
    watermarks_path = cluster.get_directory(follower) / "high-watermarks"
    if follower_high_watermark > 10:
        produce_values(cluster, make_values(10, follower_high_watermark))
        time.sleep(4)
    follower_watermarks = watermarks_path.read_bytes()
    produce_values(cluster, make_values(follower_high_watermark, 100))
    kill_all(cluster)
    restore_directory(backup, cluster.get_directory(leader) / restored_name)
    watermarks_path.write_bytes(follower_watermarks)
    cluster.launch_nodes(*(node for node in cluster.ids if node != follower))
    return leader, follower


def test_a_leader_restored_from_a_recent_copy_waits_for_its_only_follower(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        leader, follower = restore_leader_without_follower(cluster, "", 10)
        for _ in range(2):
            cluster.wait_until_offline("t")
            result = cluster.run_mq("produce", "t", "-X", "delivery.timeout.ms=1500", input="x\n", check=False)
            assert result.returncode == 1
            cluster.kill_nodes(leader)
            cluster.start_nodes(leader)
        assert f"t-0 is offline until broker {follower} is back" in cluster.read_log(leader)
        cluster.start_nodes(follower)
        produce_values(cluster, make_values(100, 101))
        stored_records = [(record["offset"], record["value"]) for record in cluster.read_records("t")]
        assert stored_records == [*enumerate(make_values(0, 101))]
        wait_until_healthy(cluster)


def test_a_clean_restart_does_not_end_the_wait_of_a_restored_leader(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        leader, _ = restore_leader_without_follower(cluster, "", 10)
        time.sleep(1.5)  # Half of the leader's timeout for the follower's log.
        cluster.stop_nodes(leader)
        cluster.start_nodes(leader)
        cluster.wait_until_offline("t")
        result = cluster.run_mq("produce", "t", "-X", "delivery.timeout.ms=5000", input="x\n", check=False)
        assert result.returncode == 1


def test_any_second_replica_ends_the_wait_of_a_crashed_leader(tmp_path):
    with Cluster(tmp_path, 5, NO_REBALANCE) as cluster:
        cluster.create_topic("t", replicas=3)
        leader, crashed_follower, stopped_follower = get_partition(cluster)["replicas"]
        cluster.stop_nodes(stopped_follower)
        produce_values(cluster, make_values(0, 10))
        watermarks_path = cluster.get_directory(leader) / "high-watermarks"
        wait_until(lambda: watermarks_path.exists() and watermarks_path.read_text().endswith(" 10\n"),
                   "the high watermark to be stored")
        kill_all(cluster)
        cluster.launch_nodes(*(node for node in cluster.ids if node not in (crashed_follower, stopped_follower)))
        cluster.wait_until_offline("t")
        cluster.start_nodes(stopped_follower)
        produce_values(cluster, make_values(10, 20))
        assert consume_values(cluster) == make_values(0, 20)


@pytest.mark.parametrize(("restored_name", "high_watermark"), [("", 10), ("t-0", 50)])
def test_after_an_unclean_election_a_follower_keeps_a_copy_of_its_uncommitted_tail(tmp_path, restored_name,
                                                                                   high_watermark):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        _, follower = restore_leader_without_follower(cluster, restored_name, high_watermark)
        cluster.elect_unclean_leader("t")
        produce_values(cluster, ["new"])
        assert cluster.read_records("t")[-1]["offset"] >= 100
        cluster.start_nodes(follower)
        wait_until_healthy(cluster)
        [path] = (cluster.get_directory(follower) / "t-0").glob("*.torn")
        assert run_mq("dump-log", path, "-f", "lines").stdout.splitlines() == make_values(high_watermark, 100)
        expected_warning = f"lacks records from offset {high_watermark} on, which are kept in '{path}'"
        assert expected_warning in cluster.read_log(follower)


def test_a_crashed_leader_does_not_wait_for_a_follower_that_was_already_down(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        cluster.create_topic("t", replicas=2)
        leader, follower = get_partition(cluster)["replicas"]
        cluster.kill_nodes(follower)
        produce_values(cluster, make_values(0, 10))
        watermarks_path = cluster.get_directory(leader) / "high-watermarks"
        wait_until(lambda: watermarks_path.read_text().endswith(" 10\n"), "the high watermark to be stored")
        cluster.kill_nodes(leader)
        cluster.start_nodes(leader)
        produce_values(cluster, make_values(10, 20))
        assert consume_values(cluster) == make_values(0, 20)


def test_a_leader_restored_from_a_copy_made_while_its_follower_was_down_waits_for_it(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        cluster.create_topic("t", replicas=2)
        leader, follower = get_partition(cluster)["replicas"]
        cluster.stop_nodes(follower)
        watermarks_path = cluster.get_directory(leader) / "high-watermarks"
        wait_until(lambda: f"down.peers={follower}:" in watermarks_path.read_text(), "the follower's stop to be stored")
        backup = copy_directory(cluster, leader)
        cluster.start_nodes(follower)
        wait_until_healthy(cluster)
        produce_values(cluster, make_values(0, 10))
        kill_all(cluster)
        restore_directory(backup, cluster.get_directory(leader))
        cluster.launch_nodes(*(node for node in cluster.ids if node != follower))
        cluster.wait_until_offline("t")


def test_two_of_three_replicas_serve_after_all_have_crashed_in_sequence(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        produce_values(cluster, make_values(0, 10))
        leader, last_follower, first_follower = get_partition(cluster)["replicas"]
        cluster.kill_nodes(first_follower)
        wait_until(lambda: first_follower not in get_partition(cluster)["isr"], "the ISR to shrink")
        kill_all(cluster)
        cluster.start_nodes(leader, first_follower)
        produce_values(cluster, make_values(10, 20))
        assert consume_values(cluster) == make_values(0, 20)
        assert last_follower not in get_partition(cluster)["isr"]


def test_an_unclean_election_persists_while_another_partition_still_waits(tmp_path):
    with Cluster(tmp_path, 3, NO_REBALANCE) as cluster:
        for topic in ("t", "waiting"):
            cluster.create_topic(topic, replicas=2)
            cluster.run_mq("topic", "reassign", topic, "--partition", 0, "--replicas", "1,3")
            produce_values(cluster, ["first"], topic=topic)
        watermarks_path = cluster.get_directory(1) / "high-watermarks"
        wait_until(lambda: watermarks_path.exists() and watermarks_path.read_text().count(" 1\n") == 2,
                   "the high watermarks to be stored")
        kill_all(cluster)
        cluster.launch_nodes(1, 2)
        cluster.wait_until_offline("waiting")
        cluster.elect_unclean_leader("t")
        produce_values(cluster, make_values(0, 10))
        cluster.stop_nodes(1)
        cluster.launch_nodes(1)
        produce_values(cluster, make_values(10, 20))
        assert consume_values(cluster) == ["first", *make_values(0, 20)]
