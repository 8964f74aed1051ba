"""Runs the mq binary under test, which is $MQ or by default the release build."""

import json
import os
import select
import subprocess

from support.processes import ROOT, Brokers, wait_until

MQ = os.environ.get("MQ", str(ROOT / "build/release/mq"))


def run_mq(*arguments, bootstrap=None, input=None, check=True, timeout=120, extra_environment=None):
    """Runs a command. Its input and output are text, unless `input` is bytes."""
    environment = {**os.environ, "MQ_BROKERS": bootstrap or "", **(extra_environment or {})}
    completed_process = subprocess.run([MQ, *map(str, arguments)], input=input or None, stdin=None if input
                                       else subprocess.DEVNULL,
                                       capture_output=True, text=not isinstance(input, bytes), env=environment,
                                       timeout=timeout)
    assert not check or completed_process.returncode == 0, (
        f"mq {arguments} exited {completed_process.returncode}: {completed_process.stderr}"
    )
    return completed_process


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class CliMixin:
    """Runs mq commands with this cluster's bootstrap addresses."""

    def run_mq(self, *arguments, **options):
        return run_mq(*arguments, bootstrap=self.bootstrap, **options)

    def create_topic(self, topic, partitions=1, replicas=None, configs=None):
        arguments = ["--partitions", partitions] + (["--replication-factor", replicas] if replicas else [])
        for name, value in (configs or {}).items():
            arguments += ["--config", f"{name}={value}"]
        self.run_mq("topic", "create", topic, *arguments)

    def wait_until_offline(self, topic):
        def is_offline():
            rows = parse_json_lines(self.run_mq("topic", "describe", topic, "--json", check=False).stdout)
            return any(row["leader"] in (None, -1) for row in rows)

        wait_until(is_offline, f"a partition of {topic} to go offline")

    def elect_unclean_leader(self, topic):
        self.wait_until_offline(topic)  # No election is needed while the metadata still names a leader.
        wait_until(lambda: self.run_mq("topic", "elect", topic, "--unclean", check=False).returncode == 0,
                   "the election")

    def describe_topic(self, topic):
        """Returns a dict for each partition."""
        return parse_json_lines(self.run_mq("topic", "describe", topic, "--json").stdout)

    def read_records(self, topic, *arguments):
        """Returns a dict for each record, up to the log end offset."""
        return parse_json_lines(self.run_mq("consume", topic, "-e", "-f", "json", *arguments).stdout)


class Cluster(Brokers, CliMixin):
    """with Cluster(tmp_path, 3, {"log.sync": "false"}) as cluster: ..."""

    def __init__(self, directory, size=1, configs=None, command_prefix=()):
        """`command_prefix` is a wrapper command that execs the broker, such as prlimit or strace -D."""
        super().__init__(directory, size)
        self.configs = configs or {}
        self.command_prefix = command_prefix

    def make_command(self, node):
        peers = ",".join(f"{peer}={address}" for peer, address in self.addresses.items())
        arguments = [*self.command_prefix, MQ, "broker", "--data-dir", self.get_directory(node), "--node-id", str(node),
                     "--peers", peers]
        return arguments + [f"--set={name}={value}" for name, value in self.configs.items()]

    def wait_until_ready(self, node):
        output = self.processes[node].stdout
        ready_line = select.select([output], [], [], 60)[0] and output.readline()
        assert ready_line, f"node {node} did not start: {self.read_log(node)}"


class LocalCluster(CliMixin):
    """A detached `mq broker --cluster 3 --fault-injection`, for a `with` block."""

    def __init__(self, directory):
        self.directory = directory
        self.bootstrap = None

    def __enter__(self):
        self.bootstrap = run_mq("broker", "--cluster", 3, "--detach", "--listen", "127.0.0.1:0", "--data-dir",
                                self.directory, "--fault-injection", "--set", "log.sync=false").stdout.strip()
        return self

    def __exit__(self, *_):
        run_mq("broker", "--stop", "--data-dir", self.directory)

    def get_address(self, node):
        return self.bootstrap.split(",")[node - 1]

    def control_node(self, action, node):
        """Runs `mq node`, and returns the node id."""
        return int(run_mq("node", action, node, "--data-dir", self.directory).stdout)

    def add_fault(self, flags):
        self.run_mq("fault", "add", *flags.split())

    def get_hit_counts(self):
        return [fault["hit_count"] for fault in parse_json_lines(self.run_mq("fault", "list", "--json").stdout)]
