"""Helper functions for the tests of operator mistakes. `topic` defaults to "t"."""

import shutil

from support.processes import wait_until

NO_REBALANCE = {"auto.leader.rebalance.enable": "false"}


def make_values(start, end):
    return [f"value-{number:04}" for number in range(start, end)]


def produce_values(cluster, values, *arguments, topic="t"):
    cluster.run_mq("produce", topic, *arguments, input="\n".join(values))


def consume_values(cluster, *arguments, topic="t"):
    return cluster.run_mq("consume", topic, "-e", *arguments).stdout.splitlines()


def get_partition(cluster, topic="t"):
    return cluster.describe_topic(topic)[0]


def is_healthy(cluster):
    return cluster.run_mq("cluster", "--check", check=False).returncode == 0


def wait_until_healthy(cluster):
    wait_until(lambda: is_healthy(cluster), "mq cluster --check to pass")


def copy_directory(cluster, node, name=""):
    """Copies a directory of `node` atomically, like a file system snapshot."""
    destination = cluster.root / f"backup-{node}"
    cluster.pause_node(node)
    shutil.copytree(cluster.get_directory(node) / name, destination)
    cluster.resume_node(node)
    return destination


def restore_directory(backup, destination):
    shutil.rmtree(destination)
    shutil.copytree(backup, destination)


def empty_write_ahead_log(cluster, *nodes):
    """Gives killed `nodes`, by default all, the state after a checkpoint, so that a replay cannot repair a mistake."""
    for node in nodes or cluster.ids:
        for path in cluster.get_directory(node).glob("write-ahead-log/" + "?" * 16 + ".wal"):
            path.unlink()


def kill_all(cluster):
    """Kills all nodes at the same moment, just after a checkpoint of their write-ahead logs."""
    for node in cluster.processes:
        cluster.pause_node(node)
    cluster.kill_nodes()
    empty_write_ahead_log(cluster)
