"""Tests mq's commands on a two-broker Apache Kafka that has quotas, expiring SASL sessions and tiered storage."""

import json
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from support import codec
from support.kafka import TieredKafka, make_java_command, run_java
from support.mq import MQ, parse_json_lines, run_mq
from support.processes import find_free_ports, wait_until
from support.secure import CertificateAuthority
from support.secure_kafka import MODULES
from support.wire import Connection

pytestmark = pytest.mark.peers

PASSWORD = "secret"
SESSION_LIFETIME_SECONDS = 3
PRODUCER_BYTE_RATE = 256 * 1024
LEADER_RATE_CONFIG = "leader.replication.throttled.rate"
LEADER_REPLICAS_CONFIG = "leader.replication.throttled.replicas"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """kafka.run_mq() uses a plaintext listener without quotas. On the SASL listener, the user "limited" has quotas."""
    sasl_ports = dict(zip((1, 2), find_free_ports(2)))
    jaas_users = f'user_limited="{PASSWORD}" user_unlimited="{PASSWORD}"'
    tls_ports = dict(zip((1, 2), find_free_ports(2)))
    ca_directory = tmp_path_factory.mktemp("authorities")
    issuer = CertificateAuthority(ca_directory, "issuer", CertificateAuthority(ca_directory, "root"))
    configs = {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,CLIENT:SASL_PLAINTEXT,SSL:SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": issuer.issue_certificate("broker", "IP:127.0.0.3,DNS:broker.test"),
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f"{MODULES}.plain.PlainLoginModule required {jaas_users};",
        "connections.max.reauth.ms": SESSION_LIFETIME_SECONDS * 1000,
        "quota.window.num": 2,
        "controller.quota.window.num": 2,
        "offsets.topic.num.partitions": 1,
    }
    listeners = {node: f",CLIENT://127.0.0.1:{port},SSL://127.0.0.3:{tls_ports[node]}"
                 for node, port in sasl_ports.items()}
    with TieredKafka(tmp_path_factory.mktemp("kafka"), 2, configs, extra_listeners=listeners) as brokers:
        run_java("org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", brokers.bootstrap, "--alter", "--user",
                 "limited", "--add-config", f"producer_byte_rate={PRODUCER_BYTE_RATE},controller_mutation_rate=2")
        profiles = {user: {"brokers": f"127.0.0.1:{sasl_ports[1]}", "security.protocol": "SASL_PLAINTEXT",
                           "sasl.mechanism": "PLAIN", "sasl.username": user} for user in ("limited", "unlimited")}
        profiles["tls"] = {"brokers": f"broker.test:{tls_ports[1]}", "ssl.ca.location": str(issuer.certificate)}
        brokers.tls_port = tls_ports[1]
        (brokers.root / "mq").mkdir()
        (brokers.root / "mq/config.yaml").write_text(json.dumps({"profiles": profiles}))
        yield brokers


@pytest.fixture(scope="module")
def admin(kafka):
    return AdminClient({"bootstrap.servers": kafka.bootstrap})


def get_sasl_environment(kafka):
    return {"XDG_CONFIG_HOME": str(kafka.root), "MQ_SASL_PASSWORD": PASSWORD, "MQ_BROKERS": ""}


def get_overrides(admin, resource_type, name):
    """Returns the configs that are set directly on the topic or broker `name`."""
    resource = ConfigResource(resource_type, str(name))
    config_source = {"topic": 1, "broker": 2}[resource_type]
    configs = admin.describe_configs([resource])[resource].result()
    return {config.name: config.value for config in configs.values() if config.source == config_source}


def set_config(admin, resource_type, name, config, value):
    """A `value` of None deletes the config."""
    operation = AlterConfigOpType.DELETE if value is None else AlterConfigOpType.SET
    resource = ConfigResource(resource_type, str(name),
                              incremental_configs=[ConfigEntry(config, value, incremental_operation=operation)])
    admin.incremental_alter_configs([resource])[resource].result()
    wait_until(lambda: get_overrides(admin, resource_type, name).get(config) == value, config)


def create_topic_on_broker_1(kafka, topic, record_count):
    kafka.create_topic(topic, 1, 1)
    kafka.run_mq("topic", "reassign", topic, "--replicas", 1)
    kafka.run_mq("produce", topic, "-X", "batch.size=10000", input=f"{'x' * 999}\n" * record_count)


@pytest.mark.parametrize("acks", ["all", "0"])
def test_produce_does_not_time_out_under_a_byte_rate_quota(kafka, acks):
    topic = f"quota-{acks}"
    kafka.create_topic(topic, 1, 1)
    lines = [f"{index:0999}" for index in range(4000)]
    start_time = time.monotonic()
    run_mq("produce", topic, "--profile", "limited", "--acks", acks, "-X", "delivery.timeout.ms=6s", "-X",
           "request.timeout.ms=6s", input="\n".join(lines), extra_environment=get_sasl_environment(kafka))
    assert time.monotonic() - start_time > 6, "the quota was not enforced"
    wait_until(lambda: kafka.describe_topic(topic)[0]["high_watermark"] == len(lines), "all records", timeout=10)
    assert kafka.run_mq("consume", topic, "-e").stdout.splitlines() == lines


def test_fault_injection_is_reported_as_unsupported(kafka):
    for arguments in [["add", "--disconnect"], ["list"], ["clear"]]:
        result = kafka.run_mq("fault", *arguments, check=False)
        assert result.returncode == 1 and "no fault injection, so it is Apache Kafka" in result.stderr


def test_apply_retries_under_a_controller_mutation_quota(kafka, tmp_path):
    topics = [f"mutation-{index}" for index in range(4)]
    (tmp_path / "topics.yaml").write_text(json.dumps({"topics": [{"name": name, "partitions": 3} for name in topics]}))
    run_mq("topic", "apply", tmp_path / "topics.yaml", "--profile", "limited",
           extra_environment=get_sasl_environment(kafka))
    assert set(topics) <= set(kafka.run_mq("topic", "list").stdout.split())


def test_no_record_is_lost_when_sasl_sessions_expire(kafka):
    kafka.create_topic("sessions", 1, 1)
    lines = [str(index) for index in range(3 * SESSION_LIFETIME_SECONDS * 10)]
    with subprocess.Popen([MQ, "produce", "sessions", "--profile", "unlimited", "--acks", "0"], text=True,
                          stdin=subprocess.PIPE, env=os.environ | get_sasl_environment(kafka)) as producer:
        for line in lines:
            print(line, file=producer.stdin, flush=True)
            time.sleep(SESSION_LIFETIME_SECONDS + 1 if line == "40" else 0.1)
    assert producer.returncode == 0
    assert kafka.run_mq("consume", "sessions", "-e").stdout.splitlines() == lines


def test_a_throttle_limits_the_reassignment_and_restores_the_previous_configs(kafka, admin):
    create_topic_on_broker_1(kafka, "throttled", 6000)
    set_config(admin, "broker", 1, LEADER_RATE_CONFIG, "77000000")
    set_config(admin, "topic", "throttled", LEADER_REPLICAS_CONFIG, "5:1")
    with ThreadPoolExecutor() as executor:
        start_time = time.monotonic()
        reassignment = executor.submit(kafka.run_mq, "topic", "reassign", "throttled", "--replicas", 2, "--throttle",
                                       "512KiB")
        expected_lists = {LEADER_REPLICAS_CONFIG: "0:1,5:1", "follower.replication.throttled.replicas": "0:2"}
        wait_until(lambda: get_overrides(admin, "topic", "throttled") == expected_lists, "the lists", timeout=10)
        reassignment.result()
    assert time.monotonic() - start_time > 5
    assert get_overrides(admin, "topic", "throttled") == {LEADER_REPLICAS_CONFIG: "5:1"}
    assert get_overrides(admin, "broker", 1) == {LEADER_RATE_CONFIG: "77000000"}
    assert get_overrides(admin, "broker", 2) == {}
    set_config(admin, "broker", 1, LEADER_RATE_CONFIG, None)


def test_a_zero_throttle_removes_the_configs_of_a_background_reassignment(kafka, admin):
    create_topic_on_broker_1(kafka, "background", 6000)
    kafka.run_mq("topic", "reassign", "background", "--replicas", 2, "--throttle", "1KiB", "--no-wait")
    assert get_overrides(admin, "broker", 1).get(LEADER_RATE_CONFIG) == "1024"
    kafka.run_mq("topic", "reassign", "--throttle", 0)
    wait_until(lambda: kafka.describe_topic("background")[0]["replicas"] == [2], "the reassignment")
    assert get_overrides(admin, "topic", "background") == get_overrides(admin, "broker", 1) == {}


def test_a_broker_config_is_sent_to_that_broker(kafka):
    # Kafka names a random broker as the controller in each Metadata response.
    for node in kafka.ids * 5:
        kafka.run_mq("cluster", "drain", node, "--undo")


def test_describe_reports_the_source_of_each_config(kafka, admin):
    kafka.create_topic("sources", 1, 1, {"retention.ms": 1000000})
    resource = ConfigResource("broker", "1")
    run_java("org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", kafka.bootstrap, "--alter",
             "--broker-defaults",
             "--add-config", "log.retention.bytes=1000000000")
    wait_until(lambda: admin.describe_configs([resource])[resource].result()["log.retention.bytes"].value != "-1",
               "the default")
    rows = parse_json_lines(kafka.run_mq("topic", "describe", "sources", "--configs", "--json").stdout)
    sources = {row["name"]: row["source"] for row in rows}
    assert [sources[name] for name in ("retention.ms", "retention.bytes", "segment.ms")] == [
        "topic", "dynamic-default-broker", "default"]


def test_tls_through_the_second_address_of_a_name_with_an_intermediate_ca(kafka, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 broker.test\n127.0.0.3 broker.test\n")
    first_address = ("127.0.0.1", kafka.tls_port)
    # A listener whose accept queue is full drops SYN packets.
    with socket.create_server(first_address, backlog=0), socket.create_connection(first_address):
        subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/hosts; exec "$@"',
                        tmp_path / "hosts", MQ, "topic", "create", "tls", "--profile", "tls"],
                       env=os.environ | get_sasl_environment(kafka), check=True, timeout=30)


def test_group_describe_identifies_a_share_group(kafka):
    kafka.create_topic("shared", 1, 1)
    command = make_java_command("org.apache.kafka.tools.consumer.ConsoleShareConsumer", "--bootstrap-server",
                                kafka.bootstrap, "--topic", "shared", "--group", "workers")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as consumer:
        try:
            wait_until(lambda: "workers" in kafka.run_mq("group", "list").stdout, "the group", timeout=90,
                       poll_interval=0.5)
        finally:
            consumer.kill()
    assert '"members":1' in kafka.run_mq("group", "describe", "workers", "--summary", "--json").stdout
    assert "there is no group" in kafka.run_mq("group", "describe", "absent", check=False).stderr


def test_group_commands_manage_a_streams_group(kafka):
    kafka.create_topic("streamed", 1, 1)
    topology = {"Subtopologies": [{"SubtopologyId": "0", "SourceTopics": ["streamed"]}]}
    heartbeat = {"GroupId": "pipeline", "MemberId": "member", "RebalanceTimeoutMs": 30_000, "Topology": topology,
                 "ActiveTasks": [], "StandbyTasks": [], "WarmupTasks": [], "ProcessId": "process"}

    def try_join_group(address):
        connection = Connection(address)
        codec.send_request(connection, "StreamsGroupHeartbeat", 0, heartbeat)
        response = codec.receive_response(connection, "StreamsGroupHeartbeat", 0)
        connection.close()
        return response["ErrorCode"] == 0

    kafka.run_mq("group", "describe", "pipeline", check=False)  # Creates the offsets topic.
    wait_until(lambda: any(map(try_join_group, kafka.addresses.values())), "the group", timeout=60, poll_interval=0.5)
    assert '"members":1' in kafka.run_mq("group", "describe", "pipeline", "--summary", "--json").stdout
    result = kafka.run_mq("group", "reset", "pipeline", "--topic", "streamed", "--to", "earliest", check=False)
    assert result.returncode == 1 and "has members" in result.stderr, result.stderr


def test_consume_does_not_skip_tiered_records_whose_remote_reads_time_out(kafka):
    kafka.create_topic("tiered", 1, 1,
                       {"remote.storage.enable": "true", "segment.bytes": "1MiB", "local.retention.ms": 1})
    lines = [f"{index:099}" for index in range(50_000)]
    kafka.run_mq("produce", "tiered", input="\n".join(lines))
    leader = kafka.describe_topic("tiered")[0]["leader"]
    first_segment = kafka.get_directory(leader) / f"tiered-0/{0:020}.log"
    wait_until(lambda: not first_segment.exists(), "the deletion of the local segment", timeout=90, poll_interval=0.2)
    arguments = ["consume", "tiered", "-g", "tiered", "-e"]

    # Opening a FIFO blocks, so Kafka responds to each fetch with no records and no error.
    remote_index = next((kafka.root / "remote").rglob(f"tiered-0-*/{0:020}-*.index"))
    saved_index = remote_index.rename(kafka.root / "saved.index")
    os.mkfifo(remote_index)
    try:
        result = kafka.run_mq(*arguments, "-X", "request.timeout.ms=4s", check=False)
    finally:
        fifo_path = remote_index.rename(kafka.root / "fifo")
        shutil.copy(saved_index, remote_index)
        with open(os.open(fifo_path, os.O_RDWR), "wb") as blocked_reader:
            blocked_reader.write(saved_index.read_bytes())
    assert (result.returncode, result.stdout) == (1, "") and "no records" in result.stderr
    assert kafka.run_mq(*arguments).stdout.splitlines() == lines


def test_csv_input_filters_and_assertions(kafka, tmp_path):
    for topic in ("shop.orders", "shop.refunds"):
        kafka.create_topic(topic, 2, 1)
    csv_text = '\ufeffid;customer;amount\r\n007;"Doe; Jane";120.50\r\n008;Bob;15.00\r\n'
    kafka.run_mq("produce", "shop.orders", "-f", "csv", "--key-field", "id", "-H", "region=eu", input=csv_text)
    kafka.run_mq("produce", "shop.refunds", "-K", ":", "--null-marker", "NULL", "--transactional-id", "shop",
                 input="007:NULL\n009:text\n")

    def consume_keys(*flags):
        return sorted(kafka.run_mq("consume", "--include", r"shop\..*", "-f", r"%k\n", *flags).stdout.split())

    assert parse_json_lines(kafka.run_mq("consume", "shop.orders", "--key", "007", "-e").stdout) == [
        {"id": "007", "customer": "Doe; Jane", "amount": "120.50"}]
    assert consume_keys("--header", "region=eu", "--expect-count", 2) == ["007", "008"]
    assert consume_keys("--grep", "Bob|text", "--expect-count", 2) == ["008", "009"]
    assert consume_keys("--filter", '.value.id != "007"', "-e") == ["008"]
    assert consume_keys("--filter", ".value == null", "--expect-count", 1, "--deadline", "3s") == ["007"]
    result = kafka.run_mq("consume", "shop.orders", "--expect-count", 3, check=False)
    assert result.returncode == 1 and "expected 3 records, but found 2" in result.stderr

    assert len(consume_keys("-g", "shop", "-n", 1, "--deadline", "60s")) == 1
    result = kafka.run_mq("group", "wait", "shop", "--deadline", "1s", check=False)
    assert result.returncode == 1 and "did not catch up" in result.stderr

    log_path = tmp_path / "stderr"
    command = [MQ, "consume", "-b", kafka.bootstrap, "--include", r"shop\..*", "-g", "shop", "--key", "later",
               "-n", "1", "--deadline", "100s"]
    with log_path.open("w") as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
        kafka.run_mq("group", "wait", "shop", "--members", 1, "--deadline", "60s")
        kafka.run_mq("topic", "delete", "shop.refunds")
        wait_until(lambda: "'shop.refunds' has been deleted" in log_path.read_text(), "the notice of the deletion")
        kafka.create_topic("shop.returns", 1, 1)
        kafka.run_mq("produce", "shop.returns", "-k", "later", input="value\n")
        assert (process.stdout.read(), process.wait()) == ("value\n", 0), log_path.read_text()


def test_a_drain_empties_and_cordons_the_broker(kafka, admin):
    create_topic_on_broker_1(kafka, "drained", 10)
    # With two brokers, a partition with two replicas cannot be moved off either broker.
    for topic in kafka.run_mq("topic", "list", "--all").stdout.split():
        if topic.startswith("__"):
            kafka.run_mq("topic", "reassign", topic, "--replicas", 2)
    kafka.run_mq("cluster", "drain", 1, "--throttle", "100MiB")
    assert kafka.describe_topic("drained")[0]["replicas"] == [2]
    assert get_overrides(admin, "broker", 1) == {"cordoned.log.dirs": "*"}
    kafka.run_mq("cluster", "drain", 1, "--undo")
    # Kafka's controller learns of the change from the broker's next heartbeat.
    arguments = ["topic", "create", "uncordoned", "--replica-assignment", 1]
    wait_until(lambda: kafka.run_mq(*arguments, check=False).returncode == 0, "broker 1 to accept a new partition")


def test_describe_has_the_size_and_the_partition_lines_of_kafkas_tool(kafka):
    kafka.run_mq("topic", "create", "described", "--replica-assignment", "2:1,1:2")
    kafka.run_mq("produce", "described", "-p", 0, input="a\nb\n")
    [segment_path] = kafka.get_directory(2).glob("described-0/*.log")
    assert [row["size_bytes"] for row in kafka.describe_topic("described")] == [segment_path.stat().st_size, 0]
    arguments = ["--bootstrap-server", kafka.bootstrap, "--describe", "--topic", "described"]
    expected_output = run_java("org.apache.kafka.tools.TopicCommand", *arguments).stdout
    assert run_mq("topic", *arguments).stdout.splitlines()[1:] == expected_output.splitlines()[1:]
