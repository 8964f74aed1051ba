"""Tests `mq top` and `mq group describe --watch`, in a pipe and on a terminal."""

import contextlib
import json
import re
import signal
import subprocess
import time

import pytest

from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until
from support.terminal import Terminal

LONG_GROUP_NAME = "long-" * 12 + "\x1b[2J"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), 1, {"log.sync": "false"}) as cluster:
        cluster.run_mq("produce", "orders", input="x\n" * 50)
        for group, offset in {"audit": 45, "billing": 10, LONG_GROUP_NAME: 40}.items():
            cluster.run_mq("group", "reset", group, "--topic", "orders", "--to", offset)
        yield cluster


def open_top(broker, row_count=24, column_count=80):
    return Terminal([MQ, "top", "-b", broker.bootstrap, "--interval", "100ms"], row_count, column_count)


def list_group_names(lines):
    return [line[:5] for line in lines if " Empty " in line]


@contextlib.contextmanager
def stream_samples(cluster):
    """Yields a function that returns the next sample of `mq top` for which a condition is true."""
    with subprocess.Popen([MQ, "top", "-b", cluster.bootstrap, "--interval", "100ms"], stdout=subprocess.PIPE) as top:
        def wait_for_sample(condition):
            deadline = time.monotonic() + 60
            while not condition(sample := json.loads(top.stdout.readline())):
                assert time.monotonic() < deadline, sample
            return sample

        try:
            yield wait_for_sample
        finally:
            top.kill()


def test_top_prints_one_object_for_each_sample_in_a_pipe(broker):
    first_sample, second_sample = parse_json_lines(broker.run_mq("top", "-n", 2, "--interval", "100ms").stdout)
    assert first_sample["time"] < second_sample["time"] and first_sample["problems"] == []
    assert [(row["group"], row["lag"]) for row in first_sample["groups"]] == [
        ("billing", 40), (LONG_GROUP_NAME, 10), ("audit", 5)]
    [topic], [node] = first_sample["topics"], first_sample["brokers"]
    assert (topic["topic"], topic["records_per_second"], topic["max_lag"]) == ("orders", 0, 40)
    assert topic["size_bytes"] == sum(path.stat().st_size for path in broker.get_directory().glob("orders-0/*.log"))
    assert (node["id"], node["state"], node["controller"]) == (1, "up", True)


def test_top_reports_rates_and_trends_and_drops_a_deleted_topic(tmp_path):
    with Cluster(tmp_path, 1, {"log.sync": "false"}) as cluster:
        cluster.run_mq("produce", "t", input="x\n")
        cluster.run_mq("group", "reset", "g", "--topic", "t", "--to", 0)
        with stream_samples(cluster) as wait_for_sample:
            wait_for_sample(lambda sample: sample["groups"][0]["lag_per_second"] == 0)
            cluster.run_mq("produce", "t", input="x\n" * 999)
            sample = wait_for_sample(lambda sample: sample["groups"][0]["lag"] == 1000)
            [topic], [group] = sample["topics"], sample["groups"]
            assert topic["records_per_second"] == sample["brokers"][0]["records_per_second"] > 0
            assert group["lag_per_second"] > 0 and group["catch_up_seconds"] is None
            cluster.run_mq("group", "reset", "g", "--to", 1000)
            [group] = wait_for_sample(lambda sample: sample["groups"][0]["lag"] == 0)["groups"]
            assert group["records_per_second"] > 0 and group["catch_up_seconds"] == 0
            cluster.run_mq("topic", "delete", "t")
            wait_for_sample(lambda sample: sample["topics"] == sample["problems"] == [])


def test_top_continues_after_one_broker_fails_and_after_all_fail(tmp_path):
    def has_states(*states):
        return lambda sample: tuple(row["state"] for row in sample["brokers"]) == states

    with Cluster(tmp_path, 3, {"log.sync": "false"}) as cluster:
        cluster.create_topic("t", 3, 3)
        cluster.run_mq("group", "reset", "g", "--topic", "t", "--to", 0)
        with stream_samples(cluster) as wait_for_sample:
            wait_for_sample(has_states("up", "up", "up"))
            cluster.kill_nodes(1)
            assert "broker 1 is down" in wait_for_sample(has_states("down", "up", "up"))["problems"]
            cluster.run_mq("produce", "t", input="x\n" * 7)
            wait_for_sample(lambda sample: sample["groups"][0]["lag"] == 7)
            cluster.kill_nodes()
            wait_for_sample(lambda sample: any("no broker responds" in problem for problem in sample["problems"]))
            cluster.start_nodes()
            wait_for_sample(has_states("up", "up", "up"))


def test_groups_and_lag_on_a_failed_broker_are_reported_as_unknown(tmp_path):
    with Cluster(tmp_path, 3, {"log.sync": "false", "offsets.topic.replication.factor": 1}) as cluster:
        cluster.create_topic("t", 3, 1)
        groups = [f"g{index}" for index in range(20)]
        cluster.run_mq("group", "reset", *groups, "--topic", "t", "--to", 0)
        with stream_samples(cluster) as wait_for_sample:
            wait_for_sample(lambda sample: sample["topics"][0]["max_lag"] == 0)
            cluster.kill_nodes(3)
            sample = wait_for_sample(lambda sample: "cannot list all groups" in " ".join(sample["problems"]))
        assert sorted(row["group"] for row in sample["groups"]) == sorted(groups)
        assert {row["lag"] for row in sample["groups"]} == {sample["topics"][0]["max_lag"]} == {None}
        cluster.wait_until_offline("__consumer_offsets")
        for arguments in (["list"], ["describe", "--summary"], ["reset", "--all-groups", "--export"]):
            result = cluster.run_mq("group", *arguments, check=False)
            assert result.returncode == 1 and "cannot list all groups" in result.stderr, arguments
            assert bool(result.stdout) == (arguments[0] != "reset")


def test_top_sorts_on_a_key_and_fits_the_terminal(broker):
    with open_top(broker) as terminal:
        lines = terminal.wait_for_line("billing.*██")
        assert list_group_names(lines) == ["billi", "long-", "audit"] and max(map(len, lines)) < 80
        terminal.type_keys("n")
        assert list_group_names(terminal.wait_for_line(r"\[n\]ame\*")) == ["audit", "billi", "long-"]
        terminal.resize(50, 200)
        assert any("REPLICAS" in line for line in terminal.wait_for_line(re.escape("long-" * 12 + r"\x1b[2J")))
        terminal.resize(12, 60)
        lines = terminal.wait_for_line("and 2 more")
        assert max(map(len, lines)) < 60 and not any("REPLICAS" in line for line in lines)
        terminal.resize(1, 1)
        terminal.type_keys("lq")
        assert terminal.wait_for_exit() == 0 and terminal.is_restored()
        assert "\x1b[2J" not in terminal.output and terminal.output.count("RECORDS/S") < 20


@pytest.mark.parametrize("signal_number, expected_status", [
    (signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0), (signal.SIGUSR1, -signal.SIGUSR1)])
def test_top_restores_the_terminal_on_a_signal(broker, signal_number, expected_status):
    with open_top(broker) as terminal:
        terminal.wait_for_line("billing")
        assert not terminal.is_restored()
        terminal.process.send_signal(signal_number)
        assert terminal.wait_for_exit() == expected_status and terminal.is_restored()


def test_top_restores_the_terminal_while_it_is_suspended(broker):
    def is_stopped():
        with open(f"/proc/{terminal.process.pid}/stat") as file:
            return file.read().split()[2] == "T"

    with open_top(broker) as terminal:
        terminal.wait_for_line("billing")
        terminal.type_keys("\x1a")
        wait_until(lambda: terminal.is_restored() and is_stopped(), "the suspension")
        terminal.output = ""
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for_line("CATCH-UP")


def test_watch_follows_a_group_that_does_not_exist_yet(broker):
    command = [MQ, "group", "describe", "late", "-w", "--interval", "100ms", "-b", broker.bootstrap]
    with Terminal(command, 24, 80) as terminal:
        terminal.wait_for_line("there is no group 'late'")
        broker.run_mq("group", "reset", "late", "--topic", "orders", "--to", 20)
        terminal.wait_for_line("orders +0 +20 +50 +30")
        broker.run_mq("group", "delete", "late")
        terminal.type_keys("q")
        assert terminal.wait_for_exit() == 0 and terminal.is_restored()


def test_watch_adds_the_time_to_each_row_in_a_pipe(broker):
    rows = parse_json_lines(broker.run_mq("group", "describe", "audit", "--summary", "--watch", "-n", 2, "--interval",
                                          "100ms", "--json").stdout)
    assert [row["lag"] for row in rows] == [5, 5] and rows[0]["time"] < rows[1]["time"]
