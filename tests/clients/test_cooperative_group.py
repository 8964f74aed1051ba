"""Tests `mq consume --group` in a group with a member that supports only the cooperative-sticky assignor."""

import contextlib
import subprocess

import pytest

from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until


@pytest.mark.parametrize("leader", ["mq", "kcat"])
def test_mq_shares_partitions_with_a_cooperative_member(tmp_path, leader):
    with Cluster(tmp_path) as broker, contextlib.ExitStack() as exit_stack:
        kcat_command = ["kcat", "-b", broker.bootstrap, "-G", "g", "-u", "-q", "-X", "auto.offset.reset=earliest",
                        "-X", "partition.assignment.strategy=cooperative-sticky", "-X", "heartbeat.interval.ms=100",
                        "t"]
        commands = {"mq": [MQ, "consume", "t", "-g", "g", "-b", broker.bootstrap], "kcat": kcat_command}

        def start_member(client, name):
            with open(tmp_path / name, "w") as output:
                process = exit_stack.enter_context(subprocess.Popen(commands[client], stdout=output))
            exit_stack.callback(process.kill)

        def wait_for_assignment(expected_counts):
            def get_members():
                members = parse_json_lines(broker.run_mq("group", "describe", "g", "--members", "--json",
                                                         check=False).stdout)
                return members if [len(member["partitions"]) for member in members] == expected_counts else None

            members = wait_until(get_members, f"partition counts of {expected_counts}")
            assert len({partition for member in members for partition in member["partitions"]}) == 6
            return {member["member"]: set(member["partitions"]) for member in members if member["client_id"] != "mq"}

        def read_values():
            return sorted(int(line) for name in "abc" for line in (tmp_path / name).read_text().split())

        broker.create_topic("t", partitions=6)
        start_member(leader, "a")
        wait_for_assignment([6])
        start_member("kcat" if leader == "mq" else "mq", "b")
        [(kcat_member, former_partitions)] = wait_for_assignment([3, 3]).items()
        start_member("kcat", "c")
        assert wait_for_assignment([2, 2, 2])[kcat_member] < former_partitions

        broker.run_mq("produce", "t", input="".join(f"{number}\n" for number in range(60)))
        wait_until(lambda: len(read_values()) >= 60, "all records")
        assert read_values() == list(range(60))
