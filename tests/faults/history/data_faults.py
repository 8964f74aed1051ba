"""Faults that delete, roll back or corrupt a node's data. Each fault is injected when all replicas are in sync."""

import contextlib
import shutil
import subprocess
import time

from faults.history.clients import PARTITIONS, TOPICS
from support.mq import MQ

DATA_FAULTS = ("restore_node", "restore_majority", "remove_partition", "restore_partition", "remove_metadata",
               "restore_metadata", "flip_byte", "leader_write_errors")
CLOCK_FAULTS = ("clock_ahead", "clock_behind")
SECONDS_PER_DAY = 86_400


def copy_directory(source, target):
    subprocess.run(["cp", "-aT", source, target], check=True)


class DataFaults:
    """A base class of FaultInjector, which provides the cluster, the clients, the random generator and the counters."""

    def check_within(self, timeout, condition, expectation):
        """Waits for `condition`. A timeout records `expectation` as failed without ending the run, so that the checker
        still reports any lost records."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                self.failed_expectations.append(f"{expectation} within {timeout} s")
                return
            self.clients.supervise_clients(0.25)

    def choose_partition(self, node, topics=TOPICS):
        """Returns the topic and index of a random partition, preferring the partitions that `node` leads."""
        led_partitions = [(topic, partition["partition"]) for topic in topics
                          for partition in self.cluster.describe_topic(topic) if partition["leader"] == node]
        return self.rng.choice(led_partitions or [(topic, index) for topic in topics for index in range(PARTITIONS)])

    def choose_partition_directory(self, node):
        return "{}-{}".format(*self.choose_partition(node))

    def terminate_nodes(self, nodes):
        """Terminates `nodes`, or with probability 0.5 all nodes, so that `nodes` restart with their old leadership.
        Returns the terminated nodes."""
        self.cluster.wait_for_full_isr()
        if self.rng.random() < 0.5:
            self.cluster.kill_nodes()
            return self.cluster.ids
        terminate_function = self.cluster.kill_nodes if len(nodes) > 1 else self.rng.choice((self.cluster.kill_nodes,
                                                                                             self.cluster.stop_nodes))
        terminate_function(*nodes)
        return nodes

    @contextlib.contextmanager
    def restore_directories(self, kind, nodes, subdirectory=""):
        self.cluster.wait_for_full_isr()
        backups = {self.cluster.get_directory(node) / subdirectory: self.cluster.root / f"backup-{node}"
                   for node in nodes}
        for node, (directory, backup) in zip(nodes, backups.items(), strict=True):
            self.cluster.pause_node(node)
            copy_directory(directory, backup)
            self.cluster.resume_node(node)
        self.clients.wait_for_progress()
        # Changes a topic config, so that the metadata backup is also stale.
        self.cluster.run_mq("topic", "alter", "plain", "--config",
                            f"retention.bytes={self.rng.randrange(2**40, 2**41)}",
                            check=False)
        terminated_nodes = self.terminate_nodes(nodes)
        for directory, backup in backups.items():
            shutil.rmtree(directory)
            copy_directory(backup, directory)
            shutil.rmtree(backup)
        self.injected_counts[kind] += 1
        self.cluster.launch_nodes(*terminated_nodes)
        yield
        self.wait_for_repair(kind)

    def wait_for_repair(self, kind):
        """The ISR can be full before a node has detected its fault, so the log end offsets must also be equal."""
        def get_high_watermarks():
            return {(partition_state["topic"], partition_state["partition"]): partition_state["high_watermark"]
                    for partition_state in self.cluster.describe_partitions()}

        def has_caught_up():
            partitions = self.cluster.describe_partitions()
            return partitions and all(
                (partition_state["log_end_offsets"].get(str(node))
                 or 0) >= (target_offsets.get((partition_state["topic"], partition_state["partition"])) or 0)
                for partition_state in partitions for node in self.cluster.ids)

        self.cluster.wait_for_full_isr()
        self.clients.wait_for_progress()
        target_offsets = get_high_watermarks()
        self.check_within(60, has_caught_up, f"every replica catches up after {kind}")
        self.cluster.wait_for_full_isr()

    def restore_node(self, node):
        return self.restore_directories("restore_node", [node])

    def restore_majority(self, intact_node):
        return self.restore_directories("restore_majority", [node for node in self.cluster.ids if node != intact_node])

    def restore_partition(self, node):
        self.cluster.wait_for_full_isr()
        return self.restore_directories("restore_partition", [node], self.choose_partition_directory(node))

    def restore_metadata(self, node):
        return self.restore_directories("restore_metadata", [node], "metadata")

    @contextlib.contextmanager
    def remove_partition(self, node):
        self.cluster.wait_for_full_isr()
        directory = self.cluster.get_directory(node) / self.choose_partition_directory(node)
        if self.rng.random() < 0.5:
            self.cluster.pause_node(node)  # A running broker could create a file during the removal.
            shutil.rmtree(directory)
            self.cluster.resume_node(node)
        else:
            terminated_nodes = self.terminate_nodes([node])
            shutil.rmtree(directory)
            self.cluster.launch_nodes(*terminated_nodes)
        self.injected_counts["remove_partition"] += 1
        yield
        self.check_within(60, directory.exists, f"node {node} creates {directory.name} again")
        self.wait_for_repair("remove_partition")

    @contextlib.contextmanager
    def remove_metadata(self, node):
        terminated_nodes = self.terminate_nodes([node])
        shutil.rmtree(self.cluster.get_directory(node) / "metadata")
        self.injected_counts["remove_metadata"] += 1
        self.cluster.launch_nodes(*terminated_nodes)
        yield
        self.wait_for_repair("remove_metadata")

    @contextlib.contextmanager
    def flip_byte(self, node):
        def is_repaired():
            return subprocess.run([MQ, "verify-index", directory], capture_output=True, check=False).returncode == 0

        self.cluster.wait_for_full_isr()
        directory = self.cluster.get_directory(node) / self.choose_partition_directory(node)
        sizes = {path: len(path.read_bytes().rstrip(b"\0")) for path in sorted(directory.glob("*.log"))}
        self.clients.wait_for_progress()  # Ensures that the bytes counted in `sizes` are synced.
        [segment] = self.rng.choices(list(sizes), weights=list(sizes.values()))
        position = self.rng.randrange(sizes[segment])
        terminated_nodes = self.terminate_nodes([node])
        with open(segment, "r+b") as file:
            file.seek(position)
            flipped_byte = file.read(1)[0] ^ 0xff
            file.seek(position)
            file.write(bytes([flipped_byte]))
        print(f"flipped byte {position} of {segment}", flush=True)
        self.injected_counts["flip_byte"] += 1
        self.cluster.launch_nodes(*terminated_nodes)
        yield
        self.check_within(60, is_repaired, f"node {node} repairs {segment.name} of {directory.name}")
        self.wait_for_repair("flip_byte")

    @contextlib.contextmanager
    def inject_leader_write_errors(self, node):
        def get_leader():
            leaders = {(partition_state["topic"], partition_state["partition"]): partition_state["leader"]
                       for partition_state in self.cluster.describe_partitions()}
            return leaders.get(("plain", index))

        self.cluster.wait_for_full_isr()
        _, index = self.choose_partition(node, ["plain"])
        leader = get_leader()
        if leader not in self.cluster.ids:  # An election has just begun; the fault is attempted again later.
            yield
            return
        segment = max((self.cluster.get_directory(leader) / f"plain-{index}").glob("*.log"))
        error = self.rng.choice(("EIO", "ENOSPC"))
        with self._inject_syscall_faults("leader_write_errors", leader, "pwrite64", f"error={error}", "(INJECTED)",
                                         segment):
            self.check_within(15, lambda: get_leader() in set(self.cluster.ids) - {leader},
                              f"node {leader} resigns as leader of plain-{index} after {error}")
            yield
        self.wait_for_repair("leader_write_errors")

    @contextlib.contextmanager
    def restart_with_wrong_clock(self, kind, node, sign):
        def is_check_failing():
            return self.cluster.run_mq("cluster", "--check", check=False).returncode != 0

        self.cluster.wait_for_full_isr()
        self.rng.choice((self.cluster.kill_nodes, self.cluster.stop_nodes))(node)
        self.cluster.set_clock_offset(node, sign * self.rng.choice((8, 400)) * SECONDS_PER_DAY)
        self.cluster.launch_nodes(node)
        self.injected_counts[kind] += 1
        self.cluster.wait_for_full_isr()
        self.clients.supervise_clients(6)  # Longer than log.retention.check.interval.ms.
        self.check_within(15, is_check_failing, f"`mq cluster --check` fails during {kind}")
        yield
        should_restart = self.rng.random() < 0.5
        if should_restart:
            self.rng.choice((self.cluster.kill_nodes, self.cluster.stop_nodes))(node)
        self.cluster.set_clock_offset(node, 0)
        if should_restart:
            self.cluster.launch_nodes(node)
        self.cluster.wait_for_full_isr()
        self.check_within(30, lambda: not is_check_failing(), f"`mq cluster --check` passes after {kind}")

    def set_clock_ahead(self, node):
        return self.restart_with_wrong_clock("clock_ahead", node, 1)

    def set_clock_behind(self, node):
        return self.restart_with_wrong_clock("clock_behind", node, -1)
