"""Tests the group protocol selection and the KIP-848 membership of `mq consume --group`, on mq and on Kafka."""

import shutil
import signal
import time
import uuid
from collections import Counter
from pathlib import Path

import pytest

from support.kafka import OLD_RELEASES, Kafka, OldKafka, make_java_command
from support.mq import MQ, Cluster, parse_json_lines
from support.processes import wait_until
from support.programs import BackgroundProducer, find_coordinator, manage_programs
from support.secure import SecureCluster

CONSUMER_PROTOCOL_FLAGS = ("-X", "group.protocol=consumer")
SESSION_TIMEOUT_SECONDS = 4
BROKER_CONFIGS = {"group.consumer.session.timeout.ms": SESSION_TIMEOUT_SECONDS * 1000,
                  "group.consumer.heartbeat.interval.ms": 200}


@pytest.fixture(scope="module")
def mq_broker(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), 1, BROKER_CONFIGS) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    configs = {**BROKER_CONFIGS, "offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1,
               "group.consumer.min.session.timeout.ms": 1000, "group.consumer.min.heartbeat.interval.ms": 100}
    with Kafka(tmp_path_factory.mktemp("kafka"), configs=configs) as cluster:
        yield cluster


@pytest.fixture(params=["mq_broker", pytest.param("kafka", marks=pytest.mark.peers)])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def name():
    """The name of the test's topic and group."""
    return uuid.uuid4().hex


@pytest.fixture
def start_program():
    with manage_programs() as start:
        yield start


def make_mq_command(broker, name, *arguments):
    return [MQ, "consume", name, "-g", name, "-b", broker.bootstrap, *arguments]


def make_kcat_command(broker, group, topic):
    return ["kcat", "-b", broker.bootstrap, "-uq", "-X", "heartbeat.interval.ms=200",
            "-X", "auto.offset.reset=earliest", "-G", group, topic]


def make_lines(start, end):
    return "".join(f"{number}\n" for number in range(start, end))


def get_group_type(broker, group):
    [row] = [row for row in parse_json_lines(broker.run_mq("group", "list", "--json").stdout) if row["group"] == group]
    return row["type"].lower()


def wait_for_assignment(broker, group, expected_counts):
    def has_expected_counts():
        members = parse_json_lines(broker.run_mq("group", "describe", group, "--members", "--json", check=False).stdout)
        return sorted(len(member["partitions"]) for member in members) == expected_counts

    wait_until(has_expected_counts, f"partition counts of {expected_counts}", timeout=60, poll_interval=0.1)


def stop_member(member):
    member.process.send_signal(signal.SIGTERM)
    assert member.wait() == 0


@pytest.mark.peers
def test_each_record_is_read_once_in_a_group_with_a_java_member(broker, name, start_program):
    def wait_for_records(member):
        initial_line_count = len(member.lines)
        wait_until(lambda: len(member.lines) > initial_line_count + 20, "the member to read")

    broker.create_topic(name, 6)
    java_member = start_program(
        *make_java_command(Path(__file__).with_name("java") / "GroupMember.java", broker.bootstrap, name, name,
                           "consumer"))
    wait_for_assignment(broker, name, [6])
    members = [java_member]
    with BackgroundProducer(broker, name) as background_producer:
        for expected_counts in ([3, 3], [2, 2, 2]):
            members.append(start_program(*make_mq_command(broker, name, "-X", "auto.commit.interval.ms=1h")))
            wait_for_assignment(broker, name, expected_counts)
            wait_for_records(members[-1])
        stop_member(members[1])
        wait_for_assignment(broker, name, [3, 3])
        assert java_member.wait() == 0
        wait_for_assignment(broker, name, [6])
    wait_until(lambda: sum(len(member.lines) for member in members) >= len(background_producer.written_values),
               "all records")
    assert Counter(line for member in members for line in member.lines) == Counter(background_producer.written_values)


def test_a_one_shot_consumer_resumes_and_leaves(broker, name):
    broker.create_topic(name, 3)
    broker.run_mq("produce", name, input=make_lines(0, 30))
    first_output = broker.run_mq("consume", name, "-g", name, "-n", 10, *CONSUMER_PROTOCOL_FLAGS).stdout
    wait_for_assignment(broker, name, [])
    second_output = broker.run_mq("consume", name, "-g", name, "-e").stdout
    assert sorted(map(int, (first_output + second_output).split())) == list(range(30))
    assert get_group_type(broker, name) == "consumer"


def test_a_new_group_accepts_a_classic_member_later(broker, name, start_program):
    broker.create_topic(name, 4)
    start_program(*make_mq_command(broker, name))
    wait_for_assignment(broker, name, [4])
    assert get_group_type(broker, name) == ("consumer" if isinstance(broker, Kafka) else "classic")
    start_program(*make_kcat_command(broker, name, name))
    wait_for_assignment(broker, name, [2, 2])


def test_a_session_timeout_selects_the_classic_protocol_and_the_group_keeps_it(broker, name, start_program):
    broker.create_topic(name, 4)
    start_program(*make_mq_command(broker, name, "-X", "session.timeout.ms=10s"))
    wait_for_assignment(broker, name, [4])
    start_program(*make_mq_command(broker, name))
    wait_for_assignment(broker, name, [2, 2])
    assert get_group_type(broker, name) == "classic"


@pytest.mark.parametrize(("first_protocol", "second_protocol"), [("classic", "consumer"), ("consumer", "classic")])
def test_members_of_both_protocols_share_a_group(broker, name, start_program, first_protocol, second_protocol):
    broker.create_topic(name, 4)
    members = {}
    for protocol, expected_counts in ((first_protocol, [4]), (second_protocol, [2, 2])):
        members[protocol] = start_program(*make_mq_command(broker, name, "-X", f"group.protocol={protocol}"))
        wait_for_assignment(broker, name, expected_counts)
    assert get_group_type(broker, name) == "consumer"
    stop_member(members["consumer"])
    wait_for_assignment(broker, name, [4])
    assert get_group_type(broker, name) == "classic"


@pytest.mark.parametrize(("requested_protocol", "expected_error"), [
    ("consumer", "GROUP_ID_NOT_FOUND"), ("classic", "INCONSISTENT_GROUP_PROTOCOL")])
def test_a_rejected_protocol_is_a_failure(mq_broker, name, start_program, requested_protocol, expected_error):
    mq_broker.create_topic(name)
    start_program(MQ, "consume", name, "--share-group", name, "-b", mq_broker.bootstrap)
    wait_for_assignment(mq_broker, name, [1])
    result = mq_broker.run_mq("consume", name, "-g", name, "-X", f"group.protocol={requested_protocol}", check=False)
    assert result.returncode == 1 and expected_error in result.stderr


@pytest.mark.parametrize("partition_count", [1, 4])
def test_until_end_waits_for_the_partitions_of_a_killed_member(broker, name, start_program, partition_count):
    broker.create_topic(name, partition_count)
    member = start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS))
    wait_for_assignment(broker, name, [partition_count])
    member.kill()
    broker.run_mq("produce", name, input=make_lines(0, 40))
    assert sorted(map(int, broker.run_mq("consume", name, "-g", name, "-e").stdout.split())) == list(range(40))


def test_a_long_wait_for_a_killed_member_reports_its_member_id(tmp_path, name, start_program):
    with Cluster(tmp_path, 1, {**BROKER_CONFIGS, "group.consumer.session.timeout.ms": 8000}) as broker:
        broker.create_topic(name)
        member = start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS))
        wait_for_assignment(broker, name, [1])
        [row] = parse_json_lines(broker.run_mq("group", "describe", name, "--members", "--json").stdout)
        member.kill()
        result = broker.run_mq("consume", name, "-g", name, "-e")
        assert f"waiting to join group '{name}': member '{row['member']}' owns partitions" in result.stderr


def test_until_end_exits_with_more_live_members_than_partitions(broker, name, start_program):
    broker.create_topic(name, 2)
    for _ in range(3):
        start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS))
    wait_for_assignment(broker, name, [0, 1, 1])
    result = broker.run_mq("consume", name, "-g", name, "-e", timeout=20)
    assert (result.stdout, result.stderr) == ("", "")


def test_a_session_timeout_is_not_ignored_silently(mq_broker, name):
    mq_broker.create_topic(name)
    arguments = ("consume", name, "-g", name, "-e")
    result = mq_broker.run_mq(*arguments, *CONSUMER_PROTOCOL_FLAGS, "-X", "session.timeout.ms=7s", check=False)
    assert result.returncode == 2 and "session.timeout.ms has no effect" in result.stderr
    mq_broker.run_mq(*arguments, *CONSUMER_PROTOCOL_FLAGS)
    assert mq_broker.run_mq(*arguments, "-X", "session.timeout.ms=7s").stderr.count("has no effect") == 1


def test_a_member_without_partitions_exits_immediately(broker, name, start_program):
    broker.create_topic(name)
    start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS))
    wait_for_assignment(broker, name, [1])
    assert broker.run_mq("consume", name, "-g", name, "-e", timeout=20).stdout == ""


def test_a_fenced_copier_aborts_and_joins_again(broker, name, start_program):
    def start_copier(transactional_id, commit_interval):
        return start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS, "--to", target_topic,
                                              "--transactional-id",
                                              transactional_id, "-X", f"auto.commit.interval.ms={commit_interval}"))

    def read_copies(isolation_level):
        output = broker.run_mq("consume", target_topic, "-e", "--isolation", isolation_level).stdout
        return sorted(map(int, output.split()))

    target_topic = f"{name}-copy"
    broker.create_topic(name, 2)
    broker.create_topic(target_topic, 2)
    broker.run_mq("produce", name, input=make_lines(0, 20))
    fenced_copier = start_copier(f"{name}-1", "1h")
    wait_until(lambda: len(read_copies("read_uncommitted")) == 20, "the uncommitted copies")
    fenced_copier.process.send_signal(signal.SIGSTOP)
    other_copier = start_copier(f"{name}-2", "100ms")
    wait_until(lambda: len(read_copies("read_uncommitted")) == 40, "the second copies")
    fenced_copier.process.send_signal(signal.SIGCONT)
    wait_for_assignment(broker, name, [1, 1])
    broker.run_mq("produce", name, input=make_lines(20, 40))
    wait_until(lambda: len(read_copies("read_uncommitted")) >= 60, "the copies of both members")
    stop_member(fenced_copier)
    stop_member(other_copier)
    assert read_copies("read_committed") == list(range(40))


def test_an_added_partition_is_read(broker, name, start_program):
    broker.create_topic(name)
    member = start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS))
    wait_for_assignment(broker, name, [1])
    broker.run_mq("topic", "alter", name, "--partitions", 2)
    broker.run_mq("produce", name, "-p", 1, input="first\n")
    wait_until(lambda: member.lines == ["first"], "the record")


def test_a_recreated_topic_inherits_no_commit(broker, name, start_program):
    broker.create_topic(name)
    broker.run_mq("produce", name, input=make_lines(0, 10))
    member = start_program(*make_mq_command(broker, name, *CONSUMER_PROTOCOL_FLAGS, "-X", "auto.commit.interval.ms=1h"))
    wait_until(lambda: len(member.lines) == 10, "the records")
    member.process.send_signal(signal.SIGSTOP)
    broker.run_mq("topic", "delete", name)
    broker.run_mq("produce", name, input=make_lines(100, 120))
    member.process.send_signal(signal.SIGCONT)
    assert member.wait() == 1
    assert broker.run_mq("consume", name, "-g", name, "-e").stdout == make_lines(100, 120)


def test_a_classic_leader_assigns_the_added_partitions_of_a_topic_that_it_does_not_read(mq_broker, name, start_program):
    other_topic = f"{name}-other"
    mq_broker.create_topic(name)
    mq_broker.create_topic(other_topic, 2)
    start_program(*make_mq_command(mq_broker, name))
    wait_for_assignment(mq_broker, name, [1])
    start_program(*make_kcat_command(mq_broker, name, other_topic))
    wait_for_assignment(mq_broker, name, [1, 2])
    mq_broker.run_mq("topic", "alter", other_topic, "--partitions", 3)
    wait_for_assignment(mq_broker, name, [1, 3])


def test_the_heartbeat_interval_does_not_delay_a_join(tmp_path):
    with Cluster(tmp_path, 1, {"group.consumer.heartbeat.interval.ms": 20000}) as broker:
        broker.run_mq("produce", "t", input="a\n")
        start_time = time.monotonic()
        assert broker.run_mq("consume", "t", "-g", "g", "-e", *CONSUMER_PROTOCOL_FLAGS).stdout == "a\n"
        assert time.monotonic() - start_time < 10


def test_members_survive_a_coordinator_failover(tmp_path, start_program):
    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t", 6)
        members = [start_program(*make_mq_command(cluster, "t", *CONSUMER_PROTOCOL_FLAGS)) for _ in range(2)]
        wait_for_assignment(cluster, "t", [3, 3])
        with BackgroundProducer(cluster, "t") as background_producer:
            wait_until(lambda: all(member.lines for member in members), "both members to read")
            cluster.kill_nodes(find_coordinator(cluster, "__consumer_offsets", "t"))
            members.append(start_program(*make_mq_command(cluster, "t")))
            wait_for_assignment(cluster, "t", [2, 2, 2])
        wait_until(lambda: sum(len(member.lines) for member in members) >= len(background_producer.written_values),
                   "all records")
        consumed_values = Counter(line for member in members for line in member.lines)
        assert consumed_values == Counter(background_producer.written_values)


def test_a_user_joins_a_group_whose_other_topics_it_may_not_describe(tmp_path, start_program):
    with SecureCluster(tmp_path, configs={**BROKER_CONFIGS, "security.protocol": "SASL_PLAINTEXT"}) as broker:
        broker.create_topic("hidden")
        broker.create_topic("t", 2)
        broker.add_user("reader", "password", "--consumer --topic t --group g")
        # Copies the config directory, because each call of broker.run_mq() rewrites the original.
        admin_config = shutil.copytree(broker.make_environment()["XDG_CONFIG_HOME"], tmp_path / "admin-config")
        member = start_program("env", f"XDG_CONFIG_HOME={admin_config}", MQ, "consume", "t", "hidden", "-g", "g",
                               *CONSUMER_PROTOCOL_FLAGS)
        wait_for_assignment(broker, "g", [3])
        reader_profile = broker.make_security_config("reader", "password")
        assert broker.run_mq("consume", "t", "-g", "g", "-e", profile=reader_profile).stderr == ""

        wait_for_assignment(broker, "g", [3])
        member.kill()
        broker.run_mq("produce", "t", input=make_lines(0, 40))
        output = broker.run_mq("consume", "t", "-g", "g", "-e", profile=reader_profile).stdout
        assert sorted(map(int, output.split())) == list(range(40))


@pytest.mark.peers
@pytest.mark.parametrize("release", OLD_RELEASES)
def test_a_kafka_without_kip_848_gets_the_classic_protocol(tmp_path, release):
    with OldKafka(tmp_path, release, configs={"offsets.topic.num.partitions": 1}) as kafka:
        kafka.run_mq("produce", "t", input=make_lines(0, 10))
        assert kafka.run_mq("consume", "t", "-g", "g", "-n", 4).stdout == make_lines(0, 4)
        assert kafka.run_mq("consume", "t", "-g", "g", "-e").stdout == make_lines(4, 10)
        result = kafka.run_mq("consume", "t", "-g", "g", "-e", *CONSUMER_PROTOCOL_FLAGS, check=False)
        assert result.returncode == 1 and "cannot join group" in result.stderr
