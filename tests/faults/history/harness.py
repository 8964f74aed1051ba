"""Manages the broker and client processes of a fault injection run."""

import collections
import json
import os
import subprocess
import time
from pathlib import Path

from faults.history import clients
from faults.history.fault_injector import DISK_SIZE
from support.hosts import CLIENT_HOST, NamespaceCluster
from support.mq import MQ, parse_json_lines
from support.processes import DEBIAN_PYTHON, wait_until


class Brokers(NamespaceCluster):
    """Brokers with default configs, each on a separate file system."""

    def __init__(self, directory, should_start_standalone=False):
        super().__init__(directory)
        self.is_single_node = should_start_standalone
        self.clock_offsets = collections.Counter()
        for node in self.ids:
            self.get_mount_point(node).mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "disk", self.get_mount_point(node)],
                           check=True)

    def make_command(self, node):
        command = super().make_command(node)
        if self.is_single_node:
            peers_index = command.index("--peers")
            command[peers_index:peers_index + 2] = ["--listen", self.addresses[node]]
        if not self.clock_offsets[node]:
            return command
        library = Path(MQ).with_name("stepped_clock.so")
        assert library.exists(), f"{library} is missing: build the target stepped_clock"
        program_index = command.index(MQ)
        environment = ["env", f"LD_PRELOAD={library}", f"CLOCK_STEP={self.root / f'clock-{node}'}"]
        return command[:program_index] + environment + command[program_index:]

    def start_nodes(self, *nodes):
        super().start_nodes(*(self.ids[:1] if self.is_single_node else nodes))

    def start_remaining_nodes(self):
        self.is_single_node = False
        self.start_nodes(*self.ids[1:])

    def set_clock_offset(self, node, seconds):
        """The offset applies from the next start of `node`, or immediately if `node` was started with an offset."""
        self.clock_offsets[node] = seconds
        path = self.root / f"clock-{node}"
        path.touch()
        os.utime(path, (0, seconds))

    def get_mount_point(self, node):
        return self.root / f"disk-{node}"

    def get_directory(self, node=1):
        return self.get_mount_point(node) / "data"

    def check_alive(self):
        for node, process in self.processes.items():
            assert process.poll() is None, f"node {node} ended with {process.returncode}: {self.read_log(node)[-3000:]}"

    def restart_if_exited(self, node):
        """Restarts a broker that exited with status 1 after a failed metadata write. Returns whether it had exited."""
        if self.processes[node].poll() != 1:
            return False
        self.kill_nodes(node)
        self.launch_nodes(node)
        return True

    def describe_partitions(self):
        return parse_json_lines(self.run_mq("topic", "describe", *clients.TOPICS, "__consumer_offsets",
                                            "__transaction_state",
                                            "--json", check=False).stdout)

    def wait_for_full_isr(self):
        def has_full_isr():
            self.check_alive()
            partitions = self.describe_partitions()
            return partitions and all(len(partition["isr"]) == len(self.ids) for partition in partitions)

        wait_until(has_full_isr, "every replica to be in sync", 90, poll_interval=0.2)

    def wait_until_stable(self):
        def is_stable():
            return not self.run_mq("transaction", "describe", "--json").stdout and all(
                {partition_state["high_watermark"]} == set(partition_state["log_end_offsets"].values())
                for partition_state in self.describe_partitions())

        wait_until(is_stable, "every transaction to end", 90, poll_interval=0.2)

    def record_log_contents(self, node):
        """Records the contents of the log files as the history of an additional reader."""
        with open(self.root / f"replica{node}.history", "w") as history_file:
            for topic in clients.TOPICS:
                for index in range(clients.PARTITIONS):
                    directory = self.get_directory(node) / f"{topic}-{index}"
                    for record in parse_json_lines(subprocess.check_output([MQ, "dump-log", directory, "-f", "json"])):
                        print(json.dumps(["read", topic, index, record["offset"], record["value"]]), file=history_file)
        subprocess.run([MQ, "verify-index", self.get_directory(node)], check=True, stdout=subprocess.DEVNULL)


class Clients:
    """Two clients of each role. A client that exits is restarted with a new name."""

    def __init__(self, cluster, seed):
        self.cluster, self.seed = cluster, seed
        self.incarnations = collections.Counter()
        self.processes_by_slot = {}
        for role in ("writer", "transactor", "copier", "reader"):
            for slot in (f"{role}1", f"{role}2"):
                self._start_client(slot)

    def launch_client(self, role, name):
        # librdkafka 2.16 can block indefinitely in send_offsets_to_transaction after the group coordinator was killed.
        arguments = self.cluster.wrap_in_namespace(CLIENT_HOST, DEBIAN_PYTHON, clients.__file__, role,
                                                   self.cluster.bootstrap, name,
                                                   self.seed)
        root = self.cluster.root
        with open(root / f"{name}.history", "w") as history_file, open(root / "clients.log", "a") as log_file:
            return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=history_file, stderr=log_file)

    def _start_client(self, slot):
        self.incarnations[slot] += 1
        self.processes_by_slot[slot] = self.launch_client(slot[:-1], f"{slot}.{self.incarnations[slot]}")

    def kill_client(self, slot):
        self.processes_by_slot[slot].kill()

    def supervise_clients(self, seconds):
        deadline = time.monotonic() + seconds
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            time.sleep(min(remaining_seconds, 0.25))
            for slot, process in self.processes_by_slot.items():
                if process.poll() is not None:
                    process.stdin.close()
                    self._start_client(slot)

    def wait_for_progress(self):
        def get_written_size(slot):
            return sum(path.stat().st_size for path in self.cluster.root.glob(f"{slot}.*.history"))

        def has_progressed(slot):
            self.supervise_clients(0.05)
            return get_written_size(slot) > initial_sizes[slot] + 2000

        initial_sizes = {slot: get_written_size(slot) for slot in self.processes_by_slot}
        for slot in initial_sizes:
            wait_until(lambda: has_progressed(slot), f"{slot} to make progress", 90, poll_interval=0)

    def stop_clients(self):
        for process in self.processes_by_slot.values():
            process.stdin.close()
        for process in self.processes_by_slot.values():
            process.wait(90)
