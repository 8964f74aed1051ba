"""Each kind of fault, as three client libraries experience it. Besides those of test_libraries.py, their drivers have:

    send TOPIC idempotent|plain    sends each input line, and prints it once it is acknowledged
    commit GROUP TOPIC             reads one record, commits its offset, and prints "committed" or "failed"
    assignments GROUP TOPIC        prints "assigned" after each rebalance, until it is killed
"""

import subprocess
import time

import pytest

from support.libraries import COMMANDS
from support.mq import LocalCluster, parse_json_lines
from support.processes import wait_until
from support.programs import manage_programs

pytestmark = [pytest.mark.peers, pytest.mark.clients]


@pytest.fixture
def cluster(tmp_path):
    with LocalCluster(tmp_path / "data") as brokers:
        brokers.create_topic("t")
        yield brokers


@pytest.fixture(params=["java", "librdkafka", "franz-go"])
def driver(request, cluster):
    return [*COMMANDS[request.param](), cluster.bootstrap]


def run_driver(driver, *arguments, input=""):
    result = subprocess.run([*driver, *arguments], input=input, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def read_values(cluster):
    return [record["value"] for record in cluster.read_records("t")]


@pytest.mark.parametrize("action, mode, copy_count", [
    ("--drop-response", "plain", 2),
    ("--drop-response", "idempotent", 1),
    ("--disconnect", "plain", 1),
    ("--error NOT_ENOUGH_REPLICAS", "plain", 1),
])
def test_only_a_dropped_response_without_idempotence_duplicates_a_record(cluster, driver, action, mode, copy_count):
    cluster.add_fault(f"--api Produce --topic t --count 1 {action}")
    assert run_driver(driver, "send", "t", mode, input="v\n") == ["v"]
    assert read_values(cluster) == ["v"] * copy_count
    assert cluster.get_hit_counts() == [1]


def test_latency_delays_an_acknowledgement(cluster, driver):
    with manage_programs() as start_program:
        producer = start_program(*driver, "send", "t", "idempotent")
        producer.write_line("first")
        wait_until(lambda: producer.lines == ["first"], "the first acknowledgement", 60)
        cluster.add_fault("--api Produce --latency 1s")
        start_time = time.monotonic()
        producer.write_line("second")
        wait_until(lambda: producer.lines == ["first", "second"], "the second acknowledgement", 60)
        assert time.monotonic() - start_time >= 1


def test_a_rebalance_is_forced(cluster, driver):
    with manage_programs() as start_program:
        member = start_program(*driver, "assignments", "g", "t")
        assignment_count = wait_until(lambda: len(member.lines), "the first assignment", 60)
        cluster.add_fault("--api Heartbeat --group g --count 1 --error REBALANCE_IN_PROGRESS")
        wait_until(lambda: len(member.lines) > assignment_count and cluster.get_hit_counts() == [1], "a rebalance", 60)


def test_a_commit_fails_and_stores_no_offset(cluster, driver):
    cluster.run_mq("produce", "t", input="first\n")
    assert run_driver(driver, "commit", "g", "t") == ["committed"]
    cluster.run_mq("produce", "t", input="second\n")
    cluster.add_fault("--api OffsetCommit --group g --error ILLEGAL_GENERATION")
    assert run_driver(driver, "commit", "g", "t") == ["failed"]
    rows = parse_json_lines(cluster.run_mq("group", "describe", "g", "--json").stdout)
    assert [row["lag"] for row in rows if "lag" in row] == [1]


def test_a_producer_leaves_an_isolated_leader(cluster, driver):
    with manage_programs() as start_program:
        producer = start_program(*driver, "send", "t", "idempotent")
        producer.write_line("before")
        wait_until(lambda: producer.lines == ["before"], "the first acknowledgement", 60)
        node = cluster.control_node("isolate", "leader:t")
        # This fault counts the requests that the isolated node still gets.
        cluster.add_fault(f"--api Produce --node {node} --latency 1ms")
        producer.write_line("during")
        wait_until(lambda: producer.lines == ["before", "during"], "an acknowledgement by the new leader", 120)
    assert cluster.get_hit_counts()[0] > 0
    cluster.control_node("reconnect", node)
    assert read_values(cluster) == ["before", "during"]
