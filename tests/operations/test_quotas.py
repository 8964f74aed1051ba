"""Client quotas. A slow machine only lengthens a throttled transfer, so each test asserts a minimum duration."""

import struct
import time

import pytest

from support.mq import Cluster, parse_json_lines
from support.secure import SecureCluster, authenticate_plain
from support.wire import Connection, encode_batch, encode_bytes, encode_single_topic, encode_string

RATE = 100_000
# After the burst of one second, and without the last batch, whose throttle follows its response, this takes a second.
RECORDS = ("x" * 999 + "\n") * (2 * RATE // 1000 + 20)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), 1, {"log.sync": "false"}) as brokers:
        brokers.create_topic("t")
        yield brokers


def measure_seconds(function, *arguments, **options):
    start_time = time.monotonic()
    function(*arguments, **options)
    return time.monotonic() - start_time


def produce_for_throttle_ms(connection, size=3000):
    partition = struct.pack(">i", 0) + encode_bytes(encode_batch(1, value=b"v" * size))
    body = encode_string(None) + struct.pack(">hi", 1, 10000) + encode_single_topic("t", [partition])
    return struct.unpack(">i", connection.exchange_request(0, 3, body)[-4:])[0]


def test_a_producer_and_a_consumer_are_slowed_and_lose_nothing(cluster):
    cluster.run_mq("quota", "set", "--client-id", "slow", f"producer_byte_rate={RATE}", f"consumer_byte_rate={RATE}")
    flags = ["-X", "client.id=slow"]
    assert measure_seconds(cluster.run_mq, "produce", "slow", *flags, "-X", "batch.size=10000", input=RECORDS) > 1
    start_time = time.monotonic()
    assert cluster.run_mq("consume", "slow", "-e", *flags, "-X", "fetch.max.bytes=10000").stdout == RECORDS
    assert time.monotonic() - start_time > 1


def test_a_client_that_ignores_the_throttle_time_is_not_read(cluster):
    cluster.run_mq("quota", "set", "--client-id", "impatient", "producer_byte_rate=2000")
    with Connection(cluster.bootstrap, "impatient") as connection, Connection(cluster.bootstrap) as other_connection:
        start_time = time.monotonic()
        assert 0 < produce_for_throttle_ms(connection, 4000) < 1100
        assert produce_for_throttle_ms(other_connection) == 0
        produce_for_throttle_ms(connection, 1)
        assert time.monotonic() - start_time > 1


def test_a_throttle_time_is_at_most_two_minutes(cluster):
    cluster.run_mq("quota", "set", "--client-id", "mistyped", "producer_byte_rate=1")
    with Connection(cluster.bootstrap, "mistyped") as connection:
        assert 90_000 < produce_for_throttle_ms(connection) <= 120_000


def test_a_principal_names_its_user_and_a_rate_may_have_its_unit(cluster):
    cluster.run_mq("quota", "set", "--user", "User:ann", "request_percentage=50%", "controller_mutation_rate=5/s")
    rows = parse_json_lines(cluster.run_mq("quota", "list", "--user", "ann", "--json").stdout)
    assert {row["name"]: row["value"] for row in rows} == {"request_percentage": 50, "controller_mutation_rate": 5}


def test_request_time_is_throttled(cluster):
    cluster.run_mq("quota", "set", "--client-id", "busy", "request_percentage=0.000001")
    with Connection(cluster.bootstrap, "busy") as connection:
        assert produce_for_throttle_ms(connection) > 0


def test_topics_beyond_the_mutation_quota_are_created_later(cluster):
    cluster.run_mq("quota", "set", "--client-id", "mutator", "controller_mutation_rate=5")
    start_time = time.monotonic()
    for name, partitions in [("wide", 60), ("late", 1)]:
        cluster.run_mq("topic", "create", name, "--partitions", partitions, "--command-property", "client.id=mutator")
    assert time.monotonic() - start_time >= (60 - 11 * 5) / 5
    assert len(cluster.describe_topic("late")) == 1


def test_the_most_specific_quota_applies_and_survives_a_restart(tmp_path):
    with SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT", "log.sync": "false"}) as cluster:
        cluster.create_topic("t")
        for user in ("ann", "bob"):
            cluster.add_user(user, "password", "--producer --topic t")
        cluster.run_mq("quota", "set", "--default-user", "producer_byte_rate=55")
        cluster.run_mq("quota", "set", "--user", "ann", "--client-id", "bulk", "producer_byte_rate=1GiB/s")
        cluster.stop_nodes()
        cluster.start_nodes()

        def get_throttle_seconds(user, client_id):
            with Connection(cluster.bootstrap, client_id) as connection:
                authenticate_plain(connection, user, "password")
                return produce_for_throttle_ms(connection) / 1000

        assert get_throttle_seconds("ann", "bulk") == 0
        # Each user has a default quota of its own, which its client ids share.
        assert 40 < get_throttle_seconds("ann", "a") < 70 and 40 < get_throttle_seconds("bob", "a") < 70
        assert get_throttle_seconds("ann", "b") > 90
        assert [list(row.values()) for row in parse_json_lines(cluster.run_mq("quota", "list", "--json").stdout)] == [
            ["<default>", None, "producer_byte_rate", 55], ["ann", "bulk", "producer_byte_rate", 1 << 30]]
        cluster.run_mq("quota", "unset", "--default-user", "producer_byte_rate")
        assert get_throttle_seconds("ann", "b") == 0


@pytest.mark.parametrize("arguments, message", [
    ("set producer_byte_rate=1", "missing required option --user"),
    ("set --user a producer_byte_rate=0", "must be a positive size"),
    ("set --user a producer_byte_rate=1MiB/session", "must be a positive size"),
    ("set --user a request_percentage=fast", "must be a positive number"),
    ("unset --user a producer-byte-rate", "unknown quota"),
    ("list --user a --default-user", "--user and --default-user"),
])
def test_an_invalid_quota_is_a_usage_error(cluster, arguments, message):
    result = cluster.run_mq("quota", *arguments.split(), check=False)
    assert result.returncode == 2 and message in result.stderr, result.stderr
