"""Each fault is a context manager that is active for the fault's duration, and is counted once it took effect."""

import collections
import contextlib
import os
import subprocess
import time

from faults.history.clients import TOPICS
from faults.history.data_faults import CLOCK_FAULTS, DATA_FAULTS, DataFaults, copy_directory
from support.hosts import CLIENT_HOST
from support.processes import wait_until

AVAILABILITY_FAULTS = ("kill", "stop", "pause", "partition", "full_disk", "io_errors", "slow_disk", "kill_client",
                       "kill_all", "wipe")
# "grow" happens once: the cluster starts as one node, and the others join while the clients run.
FAULT_KINDS = (*AVAILABILITY_FAULTS, *DATA_FAULTS, *CLOCK_FAULTS, "grow")
EXCLUSIVE_FAULTS = ("kill_all", "wipe", "roll_back", *DATA_FAULTS, *CLOCK_FAULTS)
# The FaultInjector method of each fault kind whose method has a different name.
FAULT_METHODS = {
    "kill": "kill_node", "stop": "stop_node", "pause": "pause_node", "wipe": "wipe_node", "kill_all": "kill_all_nodes",
    "partition": "partition_network", "full_disk": "fill_disk", "slow_disk": "delay_syncs",
    "io_errors": "inject_io_errors", "leader_write_errors": "inject_leader_write_errors",
    "roll_back": "roll_back_disks", "clock_ahead": "set_clock_ahead", "clock_behind": "set_clock_behind",
}
DISK_SIZE = "2g"


class FaultInjector(DataFaults):
    def __init__(self, cluster, clients, rng):
        self.cluster, self.clients, self.rng = cluster, clients, rng
        self.injected_counts = collections.Counter()
        self.failed_expectations = []

    def plan_rounds(self, kinds):
        """Returns shuffled rounds that contain each of `kinds` once. Kinds outside EXCLUSIVE_FAULTS are paired."""
        exclusive_rounds = [[kind] for kind in kinds if kind in EXCLUSIVE_FAULTS]
        concurrent_kinds = [kind for kind in kinds if kind not in EXCLUSIVE_FAULTS]
        self.rng.shuffle(concurrent_kinds)
        rounds = exclusive_rounds + [concurrent_kinds[position:position + 2]
                                     for position in range(0, len(concurrent_kinds), 2)]
        self.rng.shuffle(rounds)
        return rounds

    def inject_faults(self, kinds, seconds):
        with contextlib.ExitStack() as exit_stack:
            for kind, node in zip(kinds, self.rng.sample(self.cluster.ids, len(kinds))):
                print(f"{time.strftime('%T')} {kind} {node}", flush=True)
                exit_stack.enter_context(getattr(self, FAULT_METHODS.get(kind, kind))(node))
                self.clients.supervise_clients(seconds / len(kinds))
        self.cluster.check_alive()

    def grow_cluster(self):
        """Starts the other nodes and reassigns the client topics. The internal topics must gain replicas
        automatically."""
        self.cluster.start_remaining_nodes()
        self.cluster.run_mq("topic", "reassign", *TOPICS, "--replicas", ",".join(map(str, self.cluster.ids)))
        self.cluster.run_mq("topic", "reassign", "--balance")
        self.cluster.wait_for_full_isr()
        self.injected_counts["grow"] += 1

    @contextlib.contextmanager
    def kill_node(self, node):
        self.cluster.kill_nodes(node)
        self.injected_counts["kill"] += 1
        yield
        self.cluster.launch_nodes(node)

    @contextlib.contextmanager
    def stop_node(self, node):
        assert self.cluster.stop_nodes(node) == [0], f"node {node} did not stop cleanly"
        self.injected_counts["stop"] += 1
        yield
        self.cluster.launch_nodes(node)

    @contextlib.contextmanager
    def kill_all_nodes(self, _):
        self.cluster.kill_nodes()
        self.injected_counts["kill_all"] += 1
        self.cluster.launch_nodes()
        yield

    @contextlib.contextmanager
    def wipe_node(self, node):
        self.cluster.wait_for_full_isr()
        self.cluster.kill_nodes(node)
        self.cluster.wipe_node(node)
        self.injected_counts["wipe"] += 1
        self.cluster.start_nodes(node)
        yield
        self.cluster.wait_for_full_isr()

    @contextlib.contextmanager
    def pause_node(self, node):
        self.cluster.pause_node(node)
        self.injected_counts["pause"] += 1
        yield
        self.cluster.resume_node(node)

    @contextlib.contextmanager
    def kill_client(self, _):
        self.clients.kill_client(self.rng.choice(("writer", "transactor", "copier")) + self.rng.choice("12"))
        self.injected_counts["kill_client"] += 1
        yield

    @contextlib.contextmanager
    def partition_network(self, node):
        """Drops packets silently by sending them to an unused MAC address."""
        peers = [peer for peer in self.cluster.ids if peer != node]
        isolated_hosts = self.rng.choice([peers, peers + [CLIENT_HOST], peers[:1], peers[1:], [CLIENT_HOST]])
        outbound_links, inbound_links = ([(node, other_host) for other_host in isolated_hosts],
                                         [(other_host, node) for other_host in isolated_hosts])
        links = self.rng.choice([outbound_links + inbound_links, outbound_links + inbound_links, outbound_links,
                                 inbound_links])
        for source, target in links:
            self.cluster.run_ip(
                source, f"neighbour replace {self.cluster.get_host_address(target)} lladdr 02:00:00:00:00:ff dev wire"
            )
        self.injected_counts["partition"] += 1
        yield
        for source, target in links:
            self.cluster.run_ip(source, f"neighbour delete {self.cluster.get_host_address(target)} dev wire")

    @contextlib.contextmanager
    def fill_disk(self, node):
        disk = self.cluster.get_mount_point(node)

        def resize_disk(size):
            return subprocess.run(["mount", "-o", f"remount,size={size}", disk], capture_output=True).returncode == 0

        def shrink_disk():
            disk_stats = os.statvfs(disk)
            return resize_disk(max(1, disk_stats.f_blocks - disk_stats.f_bfree) * disk_stats.f_frsize)

        disk_full_count = self.cluster.read_log(node).count("No space left")
        wait_until(shrink_disk, "the disk to shrink")
        yield
        assert resize_disk(DISK_SIZE)
        self.injected_counts["full_disk"] += self.cluster.read_log(node).count("No space left") > disk_full_count
        self.cluster.restart_if_exited(node)

    @contextlib.contextmanager
    def _inject_syscall_faults(self, kind, node, syscalls, injection_spec, trace_marker, path=None):
        trace_path = self.cluster.root / f"trace-{node}"
        trace_path.write_text("")
        tracer = subprocess.Popen(["strace", "-f", "-qq", "-o", trace_path, "-p", str(self.cluster.processes[node].pid),
                                   "-e", f"trace={syscalls}", "-e", f"inject={syscalls}:{injection_spec}",
                                   *(["-P", path] if path else [])])
        yield
        tracer.terminate()
        tracer.wait()
        self.injected_counts[kind] += trace_marker in trace_path.read_text()

    def delay_syncs(self, node):
        delay_ms = self.rng.choice((20, 200, 1000))
        return self._inject_syscall_faults("slow_disk", node, "fdatasync,fsync", f"delay_enter={delay_ms}ms",
                                           "(DELAYED)")

    @contextlib.contextmanager
    def inject_io_errors(self, node):
        syscalls = self.rng.choice(("pwrite64", "fdatasync,fsync", "pwrite64,pread64,fdatasync,ftruncate,rename"))
        failure_interval = self.rng.choice((1, 3, 10))
        with self._inject_syscall_faults("io_errors", node, syscalls,
                                         f"error=EIO:when={failure_interval}+{failure_interval}", "(INJECTED)"):
            yield
        # A replica whose sync has failed stays offline until its broker restarts.
        if not self.cluster.restart_if_exited(node):
            self.rng.choice((self.cluster.kill_nodes, self.cluster.stop_nodes))(node)
            self.cluster.launch_nodes(node)

    @contextlib.contextmanager
    def roll_back_disks(self, _):
        """Discards synced data on every disk. No cluster tolerates this, so the checker must report it."""
        self.cluster.kill_nodes()
        for node in self.cluster.ids:
            copy_directory(self.cluster.get_directory(node), self.cluster.get_mount_point(node) / "earlier")
        self.cluster.start_nodes()
        yield
        self.cluster.kill_nodes()
        for node in self.cluster.ids:
            self.cluster.wipe_node(node)
            copy_directory(self.cluster.get_mount_point(node) / "earlier", self.cluster.get_directory(node))
        self.injected_counts["roll_back"] += 1
        self.cluster.start_nodes()
