"""Tests partition reassignment and broker removal while the cluster serves requests."""

import collections
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.kafka import run_java
from support.mq import Cluster, parse_json_lines
from support.processes import wait_until
from support.writer import Writer, make_mq_producer_command


class RackAwareCluster(Cluster):
    def make_command(self, node):
        return [*super().make_command(node), f"--set=broker.rack={'odd' if node % 2 else 'even'}"]


def get_replica_assignments(cluster, topic):
    return collections.Counter(node for partition in cluster.describe_topic(topic) for node in partition["replicas"])


def test_a_live_voter_is_drained_removed_and_cannot_rejoin(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t", 6, 2)
        controller = parse_json_lines(cluster.run_mq("cluster", "--json").stdout)[0]["controller"]
        remaining_broker, other_broker = (node for node in cluster.ids if node != controller)
        with Writer(make_mq_producer_command(cluster.bootstrap, "t"), tmp_path) as writer:
            assert cluster.run_mq("cluster", "drain", controller, "--dry-run").stdout.count("\n") == 4
            assert controller in get_replica_assignments(cluster, "t")
            cluster.run_mq("cluster", "drain", controller)
            cluster.create_topic("later", 6, 2)
            assert (
                get_replica_assignments(cluster, "t")
                == get_replica_assignments(cluster, "later")
                == {remaining_broker: 6, other_broker: 6}
            )
            assert cluster.run_mq("topic", "reassign", "--balance", "--dry-run").stdout == ""

            cluster.run_mq("cluster", "remove", controller)
            assert cluster.processes.pop(controller).wait(30) == 2
            writer.wait_for_acknowledgements()
            writer.finish_writing()
        writer.check_acknowledged(cluster.read_records("t"))

        cluster.wipe_node(controller)
        cluster.launch_nodes(controller)
        assert cluster.processes.pop(controller).wait(30) == 2
        assert cluster.read_log(controller).count("has been removed") == 2
        # The remaining brokers still list the removed broker in --peers.
        cluster.kill_nodes()
        cluster.start_nodes(remaining_broker, other_broker)
        cluster.run_mq("produce", "by-default", input="x")
        assert len(cluster.describe_topic("by-default")[0]["replicas"]) == 2
        rejected_result = cluster.run_mq("cluster", "remove", other_broker, check=False)
        assert rejected_result.returncode == 1 and "add one first" in rejected_result.stderr
        cluster.create_topic("still", 1, 2)


def test_a_dead_voter_is_replaced_by_the_next_broker(tmp_path):
    with Cluster(tmp_path, 6) as cluster:
        for node in (1, 2, 3):
            cluster.kill_nodes(node)
            cluster.run_mq("cluster", "remove", node)
        cluster.kill_nodes(4)
        cluster.create_topic("two-of-three", 1, 2)


def test_a_voter_that_is_needed_is_not_removed(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        cluster.stop_nodes(3)
        assert cluster.run_mq("cluster", "--json").stdout.count('"state":"down"') == 1
        assert "too few other brokers" in cluster.run_mq("cluster", "remove", 1, check=False).stderr
        cluster.run_mq("cluster", "remove", 3)
        cluster.run_mq("cluster", "remove", 1)
        assert cluster.processes.pop(1).wait(30) == 2
        cluster.run_mq("produce", "alone", input="x")


def test_balancing_keeps_replicas_on_both_racks(tmp_path):
    with RackAwareCluster(tmp_path, 4) as cluster:
        cluster.create_topic("t", 8, 2)
        assert all(sum(partition["replicas"]) % 2 for partition in cluster.describe_topic("t"))
        cluster.run_mq("produce", "t", input="x\n" * 80)
        cluster.run_mq("topic", "reassign", "t", "--replicas", "1,3")
        cluster.run_mq("topic", "reassign", "--balance")
        assert all(sum(partition["replicas"]) % 2 for partition in cluster.describe_topic("t"))
        assert get_replica_assignments(cluster, "t") == dict.fromkeys(cluster.ids, 4)
        assert sorted(partition["leader"] for partition in cluster.describe_topic("t")) == sorted(cluster.ids * 2)
        assert len(cluster.read_records("t")) == 80


def test_a_throttle_limits_the_reassignment_and_not_the_writes(tmp_path):
    with Cluster(tmp_path, 2) as cluster:
        cluster.create_topic("t", 1, 1)
        source_broker = cluster.describe_topic("t")[0]["leader"]
        cluster.run_mq("produce", "t", "-X", "batch.size=10000", input=f"{'x' * 999}\n" * 5000)
        cluster.run_mq("topic", "reassign", "t", "--replicas", 3 - source_broker, "--throttle", "1KiB", "--no-wait")
        wait_until(lambda: cluster.describe_topic("t")[0]["log_end_offsets"].get(str(3 - source_broker)),
                   "the copying to begin")
        for _ in range(20):
            cluster.run_mq("produce", "t", input="more")
        assert cluster.describe_topic("t")[0]["log_end_offsets"][str(3 - source_broker)] < 1000
        cluster.run_mq("topic", "reassign", "--throttle", "0")
        wait_until(lambda: cluster.describe_topic("t")[0]["replicas"] == [3 - source_broker], "the reassignment")
        assert len(cluster.read_records("t")) == 5020


def create_topic_on_brokers(cluster, topic, replicas):
    cluster.create_topic(topic, 1, 1)
    cluster.run_mq("topic", "reassign", topic, "--replicas", replicas)
    cluster.run_mq("produce", topic, "-X", "batch.size=10000", input=f"{'x' * 999}\n" * 1000)


def test_a_dead_broker_with_a_sole_replica_is_not_drained_until_an_unclean_election_or_deletion(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        for topic in ("deleted", "elected"):
            create_topic_on_brokers(cluster, topic, 3)
        cluster.stop_nodes(3)
        for command in ("drain", "remove"):
            result = cluster.run_mq("cluster", command, 3, check=False, timeout=20)
            assert result.returncode == 1
            assert "deleted-0, elected-0" in result.stderr and "--unclean" in result.stderr
        result = cluster.run_mq("topic", "reassign", "elected", "--replicas", 1, check=False, timeout=30)
        assert result.returncode == 1 and "elected-0" in result.stderr and "--unclean" in result.stderr

        cluster.run_mq("topic", "elect", "elected", "--unclean")
        cluster.run_mq("topic", "delete", "deleted")
        cluster.run_mq("cluster", "remove", 3, timeout=30)
        cluster.run_mq("cluster", "--check")


@pytest.mark.parametrize(("size", "failed_broker", "expected_cause"),
                         [(3, "source", "--unclean"), (3, "target", "--cancel"), (2, "target", "no controller")])
def test_a_drain_fails_when_a_broker_crashes_during_the_reassignment(tmp_path, size, failed_broker, expected_cause):
    with Cluster(tmp_path, size) as cluster, ThreadPoolExecutor() as executor:
        create_topic_on_brokers(cluster, "t", 1)
        drain_future = executor.submit(cluster.run_mq, "cluster", "drain", 1, "--throttle", "1KiB", check=False,
                                       timeout=60)
        wait_until(lambda: len(cluster.describe_topic("t")[0]["replicas"]) == 2, "the reassignment to begin")
        cluster.kill_nodes(1 if failed_broker == "source" else cluster.describe_topic("t")[0]["replicas"][1])
        result = drain_future.result()
        assert result.returncode == 1
        assert "t-0" in result.stderr and expected_cause in result.stderr


@pytest.mark.peers
def test_kafkas_tool_moves_a_partition_under_a_throttle(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t", 1, 1)
        cluster.run_mq("produce", "t", input="x\n" * 1000)
        (tmp_path / "plan").write_text('{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[3,2]}]}')
        arguments = ["org.apache.kafka.tools.reassign.ReassignPartitionsCommand", "--bootstrap-server",
                     cluster.bootstrap,
                     "--reassignment-json-file", tmp_path / "plan"]
        run_java(*arguments, "--execute", "--throttle", 1_000_000)
        wait_until(lambda: cluster.describe_topic("t")[0]["replicas"] == [3, 2], "the reassignment")
        assert "is completed" in run_java(*arguments, "--verify").stdout
