"""Tests Kafka's tools and Kafka Connect on three brokers. See also test_groups.py and test_transactions.py."""

import json
import urllib.request

import pytest

from support.kafka import FAST_STARTUP_FLAGS, get_classpath, run_java
from support.mq import Cluster
from support.processes import find_free_ports, wait_until
from support.programs import manage_programs

pytestmark = [pytest.mark.peers, pytest.mark.clients]

TOPICS_TOOL = "org.apache.kafka.tools.TopicCommand"
CONFIGS_TOOL = "org.apache.kafka.tools.ConfigCommand"
GROUPS_TOOL = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
OFFSETS_TOOL = "org.apache.kafka.tools.GetOffsetShell"
LOG_DIRS_TOOL = "org.apache.kafka.tools.LogDirsCommand"
CONNECT_WORKER_CLASS = "org.apache.kafka.connect.cli.ConnectDistributed"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), 3) as brokers:
        yield brokers


@pytest.fixture
def run_tool(cluster):
    return lambda main_class, arguments: run_java(main_class, "--bootstrap-server", cluster.bootstrap,
                                                  *arguments.split()).stdout


def test_the_topics_tool(cluster, run_tool):
    run_tool(TOPICS_TOOL, "--create --topic made --partitions 2 --replication-factor 3 --config retention.ms=5000")
    run_tool(TOPICS_TOOL, "--alter --topic made --partitions 3")
    assert "made" in run_tool(TOPICS_TOOL, "--list").split()
    topic_row, *rows = [dict(field.split(": ") for field in line.strip().split("\t") if ": " in field)
                        for line in run_tool(TOPICS_TOOL, "--describe --topic made").splitlines()]
    assert (topic_row["PartitionCount"], topic_row["ReplicationFactor"]) == ("3", "3")
    assert "retention.ms=5000" in topic_row["Configs"].split(",")
    assert [(row["Leader"], row["Replicas"]) for row in rows] == [
        (str(row["leader"]), ",".join(map(str, row["replicas"]))) for row in cluster.describe_topic("made")]
    run_tool(TOPICS_TOOL, "--delete --topic made")
    assert "made" not in cluster.run_mq("topic", "list").stdout.split()


def test_the_configs_tool(cluster, run_tool):
    cluster.create_topic("set", configs={"segment.ms": 7000})
    run_tool(CONFIGS_TOOL,
             "--alter --topic set --add-config cleanup.policy=[compact,delete] --delete-config segment.ms")
    description = run_tool(CONFIGS_TOOL, "--describe --entity-type topics")
    assert "cleanup.policy=compact,delete " in description and "segment.ms" not in description
    description = run_tool(CONFIGS_TOOL, "--describe --broker 2 --all").split()
    assert {"node.id=2", f"advertised.listeners=PLAINTEXT://{cluster.addresses[2]}"} <= set(description)


def test_the_groups_tool(cluster, run_tool):
    cluster.run_mq("produce", "read", input="a\nb\nc\n")
    cluster.run_mq("consume", "read", "-g", "readers", "-n", 2)
    assert "readers" in run_tool(GROUPS_TOOL, "--list").split()
    assert run_tool(GROUPS_TOOL, "--describe --group readers").split()[-9:-3] == ["readers", "read", "0", "2", "3", "1"]
    run_tool(GROUPS_TOOL, "--reset-offsets --group readers --all-topics --shift-by -1 --execute")
    assert cluster.run_mq("consume", "read", "-g", "readers", "-e").stdout == "b\nc\n"
    run_tool(GROUPS_TOOL, "--delete-offsets --group readers --topic read")
    assert cluster.run_mq("consume", "read", "-g", "readers", "-e").stdout == "a\nb\nc\n"


def test_the_offsets_tool(cluster, run_tool):
    timestamps = [1_700_000_000_000 + timestamp_delta for timestamp_delta in (0, 10, 20, 90, 40)]
    cluster.run_mq("produce", "timed", "-f", "json",
                   input="\n".join(json.dumps({"value": "v", "timestamp": timestamp}) for timestamp in timestamps))
    cluster.run_mq("topic", "trim", "timed", "--before", 1)
    for timestamp, offset in [("earliest", 1), (timestamps[1] + 1, 2), ("max-timestamp", 3), ("latest", 5)]:
        assert run_tool(OFFSETS_TOOL, f"--topic timed --time {timestamp}") == f"timed:0:{offset}\n"


def test_the_log_dirs_tool(cluster, run_tool):
    cluster.run_mq("produce", "sized", input="a\nb\nc\n")
    brokers = json.loads(run_tool(LOG_DIRS_TOOL, "--describe --topic-list sized").splitlines()[-1])["brokers"]
    sizes_by_broker = {broker["broker"]: [(row["partition"], row["size"]) for row in broker["logDirs"][0]["partitions"]]
                       for broker in brokers}
    assert sizes_by_broker == {node: [("sized-0", segment_path.stat().st_size)
                                      for segment_path in cluster.get_directory(node).glob("sized-0/*.log")]
                               for node in cluster.ids}


def test_connect_copies_a_file_exactly_once_across_a_restart(cluster, tmp_path):
    """Runs a distributed Connect worker, which stores its connector configs, offsets and group in the brokers."""
    source_path, sink_path, properties_path = tmp_path / "source", tmp_path / "sink", tmp_path / "worker.properties"
    address = f"http://127.0.0.1:{find_free_ports(1)[0]}"
    properties_path.write_text(f"""
        bootstrap.servers={cluster.bootstrap}
        listeners={address}
        group.id=connect
        config.storage.topic=connect-configs
        offset.storage.topic=connect-offsets
        status.storage.topic=connect-status
        key.converter=org.apache.kafka.connect.storage.StringConverter
        value.converter=org.apache.kafka.connect.storage.StringConverter
        exactly.once.source.support=enabled
        consumer.isolation.level=read_committed
        plugin.discovery=service_load
    """)
    worker_command = ["java", *FAST_STARTUP_FLAGS, "-cp", get_classpath("connect-pom.xml"), CONNECT_WORKER_CLASS,
                      properties_path]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def configure_connector(name, configs):
        request = urllib.request.Request(f"{address}/connectors/{name}/config", json.dumps(configs).encode(),
                                         {"Content-Type": "application/json"}, method="PUT")
        try:
            return opener.open(request, timeout=30).read()
        except OSError:
            return None  # The worker is still starting or rebalancing.

    def append_and_wait(numbers):
        with open(source_path, "a") as file:
            file.writelines(f"line {number}\n" for number in numbers)
        wait_until(lambda: sink_path.stat().st_size >= source_path.stat().st_size, "the lines to arrive", timeout=120)
        assert sink_path.read_text() == source_path.read_text()

    source_path.touch()
    sink_path.touch()
    with manage_programs() as start_program:
        worker = start_program(*worker_command)
        for name, configs in {
            "source": {"connector.class": "FileStreamSource", "file": str(source_path), "topic": "lines"},
            "sink": {"connector.class": "FileStreamSink", "file": str(sink_path), "topics": "lines"},
        }.items():
            wait_until(lambda: configure_connector(name, configs), f"Connect to accept the {name}", timeout=120,
                       poll_interval=0.3)
        append_and_wait(range(1000))
        worker.process.terminate()
        worker.wait()
        start_program(*worker_command)
        append_and_wait(range(1000, 2000))
    assert cluster.run_mq("consume", "lines", "-e").stdout == source_path.read_text()


def test_the_configs_tool_manages_users_quotas_and_groups(cluster, run_tool):
    run_tool(CONFIGS_TOOL, "--alter --user ann --add-config SCRAM-SHA-512=[password=secret]")
    run_tool(CONFIGS_TOOL, "--alter --user ann --add-config producer_byte_rate=1000000")
    description = run_tool(CONFIGS_TOOL, "--describe --user ann")
    assert "SCRAM-SHA-512=iterations" in description and "producer_byte_rate=1000000.0" in description
    assert cluster.run_mq("quota", "list").stdout.split() == ["ann", "-", "producer_byte_rate", "1000000"]
    run_tool(CONFIGS_TOOL, "--alter --group tuned --add-config consumer.session.timeout.ms=50000")
    assert "consumer.session.timeout.ms=50000" in run_tool(CONFIGS_TOOL, "--describe --group tuned")


def test_the_metadata_quorum_and_features_tools(run_tool):
    quorum_tool = "org.apache.kafka.tools.MetadataQuorumCommand"
    _, *rows = map(str.split, run_tool(quorum_tool, "describe --replication").splitlines())
    assert sorted(row[0] for row in rows) == ["1", "2", "3"]
    assert sorted(row[-1] for row in rows) == ["Follower", "Follower", "Leader"]
    assert f"LeaderId: {rows[0][0]}" in " ".join(run_tool(quorum_tool, "describe --status").split())
    assert "transaction.version" in run_tool("org.apache.kafka.tools.FeatureCommand", "describe")
