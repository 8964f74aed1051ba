"""Runs the commands of docs/operations.md on five hosts that are namespaces. Only ssh and systemctl are mocked."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.hosts import CLIENT_HOST, NamespaceCluster
from support.mq import MQ, parse_json_lines
from support.processes import ROOT
from support.writer import Writer

SERVICE_DIRECTORY = ROOT / "cmd/service"
# `on HOST COMMAND` runs COMMAND with the network, /etc and /var/lib of HOST.
ON_HOST_SCRIPT = """#!/bin/sh -e
host=$1 && shift
exec ip netns exec {namespace_prefix}${{host#mq}} unshare --mount sh -ec \\
  'mount --bind {root}/$0/etc /etc; mount --bind {root}/$0/lib /var/lib
   mount --bind {root}/bin /opt; exec "$@"' "$host" "$@"
"""
SSH_SCRIPT = """#!/bin/sh
host=${1#root@} && shift
exec on "$host" sh -c "$*"
"""
SYSTEMCTL_SCRIPT = """#!/bin/sh -e
case $1 in stop | restart) /opt/mq broker --stop --data-dir /var/lib/mq 2>/dev/null || true ;; esac
[ "$1" = restart ] || exit 0
install -d -o {User} -m {StateDirectoryMode} /var/lib/{StateDirectory}
cd / && setsid -f setpriv --reuid {User} --regid {User} --clear-groups {ExecStart} >>/var/lib/journal 2>&1 </dev/null
"""


class ServiceHosts(NamespaceCluster):
    def __init__(self, directory):
        super().__init__(directory, size=5)
        self.variables = {"PATH": f"{directory}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(directory / "home")}

    def start_nodes(self):
        """Sets up each host as the package installation does."""
        unit = dict(re.findall(r"(?m)^(\w+)=(.*)$",
                               (SERVICE_DIRECTORY / "mq.service").read_text().replace("/usr/bin/", "/opt/")))
        (self.root / "bin").mkdir()
        shutil.copy(MQ, self.root / "bin/mq")
        for name, text in {"on": ON_HOST_SCRIPT.format(root=self.root, namespace_prefix=self.get_namespace("")),
                           "ssh": SSH_SCRIPT,
                           "systemctl": SYSTEMCTL_SCRIPT.format(**unit)}.items():
            (self.root / "bin" / name).write_text(text)
            (self.root / "bin" / name).chmod(0o755)
        for node in [CLIENT_HOST, *self.ids]:
            (self.root / f"mq{node}/lib").mkdir(parents=True)
            etc_directory = shutil.copytree("/etc", self.root / f"mq{node}/etc", symlinks=True)
            (etc_directory / "hosts").write_text("".join(f"{self.get_host_address(other_node)} mq{other_node}\n"
                                                         for other_node in self.ids))
            (etc_directory / "mq").mkdir(exist_ok=True)
            self.run_script((SERVICE_DIRECTORY / "postinst").read_text(), node)

    def make_arguments(self, *arguments, node=CLIENT_HOST):
        return ["env", "-i", *(f"{name}={value}" for name, value in self.variables.items()), "on", f"mq{node}",
                *arguments]

    def run_script(self, script, node=CLIENT_HOST):
        completed_process = subprocess.run(self.make_arguments("bash", "-ec", script, node=node), capture_output=True,
                                           text=True, timeout=90)
        assert completed_process.returncode == 0, f"{script}{completed_process.stdout}{completed_process.stderr}"
        return completed_process.stdout

    def simulate_host_failure(self, node):
        self.run_ip(node, "link set wire down")
        for pid in subprocess.check_output(["ip", "netns", "pids", self.get_namespace(node)]).split():
            os.kill(int(pid), signal.SIGKILL)

    def __exit__(self, *exception_info):
        for node in self.ids:
            self.simulate_host_failure(node)
            journal_path = self.root / f"mq{node}/lib/journal"
            print(f"mq{node}:", journal_path.read_text() if journal_path.exists() else "")
        super().__exit__(*exception_info)


@pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces and users needs root")
def test_adding_replacing_and_removing_brokers_loses_no_record(tmp_path):
    sections = re.split(r"(?m)^## ", (ROOT / "docs/operations.md").read_text())[1:]
    blocks_by_section = {section.splitlines()[0]: re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
                         for section in sections}

    def run_section(title):
        for block in blocks_by_section.pop(title):
            hosts.run_script(block)

    def get_replica_assignments():
        return parse_json_lines(hosts.run_script("mq topic describe orders --json"))

    with ServiceHosts(tmp_path) as hosts:
        run_section("Set up")
        with Writer(hosts.make_arguments("mq", "produce", "orders", "--report", "--json"), tmp_path) as writer:
            writer.wait_for_acknowledgements()
            run_section("Add brokers")
            assert sorted(partition["leader"] for partition in get_replica_assignments()) == sorted([*hosts.ids] * 2)
            assert sorted(node for partition in get_replica_assignments()
                          for node in partition["isr"]) == sorted([*hosts.ids] * 6)
            run_section("Replace a broker")
            writer.wait_for_acknowledgements()
            hosts.simulate_host_failure(1)
            run_section("Remove a broker")
            assert {(len(partition["isr"]), 1 in partition["replicas"])
                    for partition in get_replica_assignments()} == {(3, False)}
            run_section("Restart or upgrade")
            writer.wait_for_acknowledgements()
            lines = writer.finish_writing()
        records = parse_json_lines(hosts.run_script("mq consume orders -e -f json"))
        writer.check_acknowledged(records)
        assert sorted(record["value"] for record in records) == sorted(lines)
    assert not blocks_by_section


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "mq.service"
    unit.write_text((SERVICE_DIRECTORY / unit.name).read_text().replace("/usr/bin/mq", str(Path(MQ).resolve())))
    completed_process = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert completed_process.returncode == 0 and unit.name not in completed_process.stderr
