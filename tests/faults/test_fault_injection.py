"""`mq fault` on clusters, observed on the wire."""

import concurrent.futures
import struct

import pytest

from support.mq import MQ, Cluster, LocalCluster
from support.secure import SecureCluster
from support.wire import Connection, RequestClient, encode_batch, encode_bytes, encode_single_topic, encode_string

REQUEST_TIMED_OUT, NOT_ENOUGH_REPLICAS, POLICY_VIOLATION = 7, 19, 44
LIST_GROUPS_FAULT = "--api ListGroups --error POLICY_VIOLATION"


@pytest.fixture
def cluster(tmp_path):
    with LocalCluster(tmp_path / "data") as brokers:
        yield brokers


def count_errors(address, request_count=1, client_id="test"):
    """Sends ListGroups requests, and returns how many got the injected error."""
    with Connection(address, client_id) as connection:
        return sum(struct.unpack_from(">h", connection.exchange_request(16, 0, b""))[0] == POLICY_VIOLATION
                   for _ in range(request_count))


def test_a_count_holds_for_concurrent_requests_to_all_nodes(cluster):
    cluster.add_fault(f"{LIST_GROUPS_FAULT} --count 25")
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda node: count_errors(cluster.get_address(node), 20), [1, 2, 3] * 2)) == 25
    assert cluster.get_hit_counts() == [25]


def test_filters_and_probability_select_requests(cluster):
    cluster.add_fault(f"{LIST_GROUPS_FAULT} --node 2 --client-id shop")
    cluster.add_fault(f"{LIST_GROUPS_FAULT} --client-id random --probability 0.5")
    assert [count_errors(cluster.get_address(node), 1, "shop") for node in (1, 2, 3)] == [0, 1, 0]
    assert count_errors(cluster.get_address(2)) == 0
    error_count = sum(count_errors(cluster.get_address(node), 100, "random") for node in (1, 2, 3))
    assert 90 < error_count < 210  # Seven standard deviations.
    assert cluster.get_hit_counts() == [1, error_count]


def test_faults_and_their_hits_survive_the_restart_of_a_node(cluster):
    cluster.add_fault(f"{LIST_GROUPS_FAULT} --count 5")
    assert sum(count_errors(cluster.get_address(node)) for node in (1, 2, 3)) == 3
    node = cluster.control_node("kill", "controller")
    assert cluster.get_hit_counts() == [3]
    cluster.control_node("start", node)
    assert count_errors(cluster.get_address(node), 10) == 2
    assert cluster.get_hit_counts() == [5]


def test_an_isolated_node_gets_changes_and_reports_hits(cluster):
    cluster.control_node("isolate", 1)
    cluster.add_fault(LIST_GROUPS_FAULT)
    assert [count_errors(cluster.get_address(node)) for node in (1, 2, 3)] == [1, 1, 1]
    assert cluster.get_hit_counts() == [3]
    cluster.run_mq("fault", "clear")
    assert [count_errors(cluster.get_address(node)) for node in (1, 2, 3)] == [0, 0, 0]


def test_an_isolated_leader_disconnects_only_after_a_write_has_timed_out(cluster):
    cluster.create_topic("t")
    with RequestClient(cluster.get_address(cluster.control_node("isolate", "leader:t"))) as client:
        assert [client.produce_batches("t", encode_batch(1)) for _ in range(2)] == [[0], [0]]  # With acks=1.
        acks, timeout_ms = -1, 100
        response = client.exchange_request(0, 3, encode_string(None) + struct.pack(">hi", acks, timeout_ms)
                                           + encode_single_topic("t", [bytes(4) + encode_bytes(encode_batch(1))]))
        assert struct.unpack_from(">h", response, 15)[0] == REQUEST_TIMED_OUT
        assert client.receive_response() is None


def test_replication_and_elections_are_exempt(cluster):
    cluster.create_topic("t")
    cluster.run_mq("produce", "t", input="kept\n")
    for flags in ["--disconnect", "--disconnect --api ApiVersions"]:
        cluster.add_fault(flags)
    cluster.control_node("start", cluster.control_node("kill", "leader:t"))
    assert cluster.get_hit_counts() == [0, 0]


def test_only_the_matching_partition_fails(tmp_path):
    with Cluster(tmp_path, configs={"fault-injection": "true"}) as broker, RequestClient(broker.bootstrap) as client:
        broker.create_topic("t", 3)
        broker.run_mq("fault", "add", "--topic", "t", "--partition", 2, "--count", 1, "--error", "POLICY_VIOLATION")
        assert client.produce_batches("t", *[encode_batch(1)] * 3) == [0, 0, POLICY_VIOLATION]
        assert sorted(record["partition"] for record in broker.read_records("t")) == [0, 1]


def test_a_later_batch_does_not_overtake_a_rejected_one(tmp_path):
    first_batch, second_batch = (encode_batch(1, producer=7, epoch=0, sequence=sequence) for sequence in (0, 1))
    with Cluster(tmp_path, configs={"fault-injection": "true"}) as broker, RequestClient(broker.bootstrap) as client:
        broker.create_topic("t")
        broker.run_mq("fault", "add", "--api", "Produce", "--count", 1, "--error", "NOT_ENOUGH_REPLICAS")
        error_codes = [client.produce_batches("t", batch)[0] for batch in [first_batch, second_batch] * 2]
        assert error_codes == [NOT_ENOUGH_REPLICAS, NOT_ENOUGH_REPLICAS, 0, 0]


def test_one_broker_without_fault_injection_prevents_a_fault(tmp_path):
    with Cluster(tmp_path, 2, {"fault-injection": "true"}) as cluster:
        cluster.stop_nodes(2)
        cluster.configs = {}
        cluster.start_nodes(2)
        result = cluster.run_mq("fault", "add", *LIST_GROUPS_FAULT.split(), "-b", cluster.addresses[1], check=False)
        assert result.returncode == 1 and "broker 2 accepts no faults" in result.stderr
        assert count_errors(cluster.addresses[1]) == 0


def test_faults_need_the_alter_permission_on_the_cluster(tmp_path):
    with SecureCluster(tmp_path, configs={"fault-injection": "true"}) as cluster:
        cluster.add_user("tester", "password", "--cluster --operation describe")
        profile = cluster.make_security_config("tester", "password")
        for arguments in [["add", "--disconnect"], ["list"], ["clear"]]:
            result = cluster.run_mq("fault", *arguments, profile=profile, check=False)
            assert result.returncode == 1 and "Alter permission on the cluster" in result.stderr
        cluster.run_mq("acl", "add", "--user", "tester", "--cluster", "--operation", "alter")
        cluster.run_mq("fault", "add", "--api", "SaslHandshake", "--disconnect", profile=profile)
        cluster.run_mq("fault", "clear", profile=profile)


def test_a_manifest_a_schedule_and_mq_node_work_with_authentication(tmp_path):
    secure = SecureCluster(tmp_path)
    (tmp_path / "records.txt").write_text("loaded\n")
    (tmp_path / "topics.yaml").write_text("topics: [{name: t, records: records.txt}]")
    broker_arguments = ["broker", "--cluster", 3, "--manifest", tmp_path / "topics.yaml",
                        *(f"--set={name}={value}" for name, value in secure.configs.items())]
    output = secure.run_mq(*broker_arguments, "--fault-seed", 1, "--", MQ, "consume", "t", "-e", "--profile", "test")
    assert output.stdout == "loaded\n"
    result = secure.run_mq(*broker_arguments, "--", MQ, "node", "kill", "leader:t", check=False)
    assert result.returncode == 2 and "name a profile with --profile" in result.stderr
    result = secure.run_mq(*broker_arguments, "--", MQ, "node", "kill", "leader:t", "--profile", "test")
    assert int(result.stdout) in (1, 2, 3)
