"""Manages mq or Kafka broker processes on the loopback interface."""

import ctypes
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The interpreter that imports python3-confluent-kafka, and so uses Debian's old librdkafka.
DEBIAN_PYTHON = "/usr/bin/python3"


def wait_until(condition, description, timeout=30, poll_interval=0.02):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout} s waiting for {description}"
        time.sleep(poll_interval)
    return value


def get_process_cpu_seconds(process_id):
    """Reads the process's CPU clock, which is more precise than the ticks in /proc."""
    clock_id = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(process_id, ctypes.byref(clock_id)) == 0
    return time.clock_gettime(clock_id.value)


def find_free_ports(count):
    """Returns ports below the ephemeral range, so that a port is still free when its broker restarts."""
    # Each pytest-xdist worker has its own ports, so that none takes those of another's stopped broker.
    worker_index = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    candidate_ports = range(15000 + worker_index, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().choice(candidate_ports)
        with socket.socket() as probe_socket:
            try:
                probe_socket.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.add(port)
    return sorted(ports)


class Brokers:
    """Nodes 1 to `size`, each with a port and a directory. A `with` block starts and kills the nodes."""

    def __init__(self, directory, size):
        self.root = Path(directory)
        self.root.mkdir(parents=True, exist_ok=True)
        self.ids = list(range(1, size + 1))
        self.addresses = {node: f"127.0.0.1:{port}" for node, port in zip(self.ids, find_free_ports(size))}
        self.processes = {}

    def make_command(self, node):
        raise NotImplementedError

    def wait_until_ready(self, node):
        raise NotImplementedError

    @property
    def bootstrap(self):
        return ",".join(self.addresses.values())

    def get_directory(self, node=1):
        return self.root / f"node-{node}"

    def read_log(self, node=1):
        return (self.root / f"node-{node}.log").read_text(errors="replace")

    def launch_nodes(self, *nodes):
        """Starts `nodes`, by default all nodes, without waiting until they are ready."""
        for node in nodes or self.ids:
            with open(self.root / f"node-{node}.log", "ab") as log_file:
                self.processes[node] = subprocess.Popen(
                    self.make_command(node), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log_file)

    def start_nodes(self, *nodes):
        self.launch_nodes(*nodes)
        for node in nodes or self.ids:
            self.wait_until_ready(node)

    def _signal_and_wait(self, nodes, *signals, timeout=120):
        processes = [self.processes.pop(node) for node in nodes or list(self.processes)]
        for signal_number in signals:
            for process in processes:
                process.send_signal(signal_number)
        for process in processes:
            process.communicate(timeout=timeout)
        return [process.returncode for process in processes]

    def kill_nodes(self, *nodes):
        self._signal_and_wait(nodes, signal.SIGKILL)

    def stop_nodes(self, *nodes, timeout=120):
        """Stops `nodes`, by default all running nodes, with SIGTERM. Returns their exit statuses."""
        return self._signal_and_wait(nodes, signal.SIGTERM, signal.SIGCONT, timeout=timeout)

    def pause_node(self, node):
        self.processes[node].send_signal(signal.SIGSTOP)

    def resume_node(self, node):
        self.processes[node].send_signal(signal.SIGCONT)

    def wipe_node(self, node):
        shutil.rmtree(self.get_directory(node))

    def get_resident_bytes(self, node=1):
        return int(Path(f"/proc/{self.processes[node].pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def get_cpu_seconds(self):
        return sum(get_process_cpu_seconds(process.pid) for process in self.processes.values())

    def __enter__(self):
        try:
            self.start_nodes()
        except BaseException:
            self.kill_nodes()
            raise
        return self

    def __exit__(self, exception_type, *_):
        exited_logs = {node: self.read_log(node)[-3000:]
                       for node, process in self.processes.items() if process.poll() is not None}
        self.kill_nodes()
        assert not exited_logs, f"brokers exited unexpectedly: {exited_logs}"
