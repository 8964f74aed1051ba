"""`mq broker --config server.properties`, with the shapes of files that Kafka's users have."""

import contextlib
import fcntl
import socket
import ssl

import pytest
from support.mq import MQ, Cluster, parse_json_lines, run_mq
from support.processes import find_free_ports
from support.secure import CertificateAuthority
from support.stores import STORE_PASSWORD, format_jaas_config, make_key_store, make_trust_store, write_properties

SECRET = "hunter2-s3cret"
SASL_LISTENER = {"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "PLAIN"}
STANDARD_AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"


def write_server_file(directory, properties):
    return write_properties(directory / "server.properties", {"log.dirs": directory / "data", **properties})


def run_broker(directory, properties, *arguments, command=("true",), check=True):
    path = write_server_file(directory, properties)
    return run_mq("broker", "--config", path, *arguments, "--", *command, check=check)


@contextlib.contextmanager
def start_detached_broker(directory, properties):
    path = write_server_file(directory, properties)
    result = run_mq("broker", "--config", path, "--detach")
    try:
        yield result
    finally:
        assert run_mq("broker", "--config", path, "--stop").stderr == ""


def describe_topic_configs(directory, properties, *arguments):
    result = run_broker(directory, properties, "--topic", "t", *arguments,
                        command=[MQ, "topic", "describe", "t", "--configs", "--json"])
    return {row["name"]: row["value"] for row in parse_json_lines(result.stdout)}


def test_a_kraft_file_starts_a_broker_without_its_controller_listener(tmp_path):
    port, controller_port = find_free_ports(2)
    properties = {"process.roles": "broker,controller", "node.id": 7, "controller.listener.names": "CONTROLLER",
                  "controller.quorum.voters": f"7@127.0.0.1:{controller_port}",
                  "listeners": f"CONTROLLER://127.0.0.1:{controller_port}, PLAINTEXT://127.0.0.1:{port}",
                  "advertised.listeners": f"PLAINTEXT://localhost:{port},CONTROLLER://:{controller_port}",
                  "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL",
                  "inter.broker.listener.name": "PLAINTEXT", "num.io.threads": 8, "num.partitions": 3,
                  "offsets.topic.replication.factor": 1, "team.name": SECRET}
    with start_detached_broker(tmp_path, properties) as result:
        assert result.stdout == f"localhost:{port}\n"
        assert result.stderr == ("mq: ignoring what has no effect on mq: controller.listener.names, "
                                 "controller.quorum.voters, num.io.threads, process.roles, team.name (unknown), "
                                 "the listener 'CONTROLLER'\n")
        run_mq("topic", "create", "t", bootstrap=f"127.0.0.1:{port}")
        rows = parse_json_lines(run_mq("topic", "describe", "t", "--json", bootstrap=f"127.0.0.1:{port}").stdout)
        assert [row["leader"] for row in rows] == [7, 7, 7]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", controller_port))


def test_the_files_of_three_hosts_form_one_cluster_with_peers(tmp_path):
    class PropertiesCluster(Cluster):
        def make_command(self, node):
            path = write_properties(tmp_path / f"{node}.properties", {
                "node.id": node, "log.dirs": self.get_directory(node), "controller.listener.names": "CONTROLLER",
                "listeners": f"PLAINTEXT://{self.addresses[node]},CONTROLLER://127.0.0.1:{node}",
                "controller.quorum.voters": ",".join(f"{voter}@127.0.0.1:{voter}" for voter in self.ids),
                "default.replication.factor": 3, "min.insync.replicas": 2})
            peers = ",".join(f"{peer}={address}" for peer, address in self.addresses.items())
            return [MQ, "broker", "--config", path, "--peers", peers]

    with PropertiesCluster(tmp_path, 3) as cluster:
        cluster.create_topic("t")
        assert sorted(cluster.describe_topic("t")[0]["replicas"]) == [1, 2, 3]


def test_a_zookeeper_file_with_host_name_and_port_starts_a_broker(tmp_path):
    [port] = find_free_ports(1)
    properties = {"broker.id": 0, "port": port, "advertised.host.name": "localhost", "log.cleaner.enable": "true",
                  "zookeeper.connect": "127.0.0.1:1/kafka", "zookeeper.set.acl": "true", "log.flush.interval.ms": 1000,
                  "confluent.support.metrics.enable": "false", "confluent.license.topic.replication.factor": 3}
    with start_detached_broker(tmp_path, properties) as result:
        assert result.stdout == f"localhost:{port}\n" and "zookeeper.connect" in result.stderr


@pytest.mark.parametrize(("properties", "arguments", "expected_ms"), [
    ({"log.retention.ms": -1, "log.retention.minutes": 2, "log.retention.hours": 1}, [], -1),
    ({"log.retention.minutes": 2, "log.retention.hours": 1}, [], 120_000),
    ({"log.retention.ms": 5000}, ["--set", "log.retention.hours=1"], 3_600_000),
])
def test_the_finest_unit_of_retention_applies_unless_a_flag_overrides_it(tmp_path, properties, arguments, expected_ms):
    assert describe_topic_configs(tmp_path, properties, *arguments)["retention.ms"] == str(expected_ms)


def test_each_listener_has_its_own_stores_client_authentication_and_tls_versions(tmp_path):
    authority, public_authority = CertificateAuthority(tmp_path), CertificateAuthority(tmp_path, "public")
    external_port, internal_port = find_free_ports(2)
    jaas_config = format_jaas_config("Plain", username="admin", password=SECRET, user_admin=SECRET)
    properties = {
        "listeners": f"external://127.0.0.1:{external_port},INTERNAL://127.0.0.1:{internal_port}",
        "listener.security.protocol.map": "EXTERNAL:sasl_ssl,INTERNAL:SSL", "inter.broker.listener.name": "INTERNAL",
        "ssl.keystore.location": make_key_store(authority.issue_certificate("broker")),
        "ssl.keystore.password": STORE_PASSWORD, "ssl.truststore.location": make_trust_store(authority),
        "ssl.truststore.password": STORE_PASSWORD, "ssl.client.auth": "required",
        "listener.name.external.ssl.keystore.location": make_key_store(public_authority.issue_certificate("outer")),
        "listener.name.external.ssl.enabled.protocols": "TLSv1.2,TLSv1.1",
        "listener.name.external.ssl.cipher.suites": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_RSA_WITH_NULL_MD5",
        "listener.name.external.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.external.plain.sasl.jaas.config": jaas_config,
        "authorizer.class.name": STANDARD_AUTHORIZER, "super.users": "User:admin;User:CN=boss"}

    def list_topics(port, check=True, **client_properties):
        path = write_properties(tmp_path / "client.properties", client_properties)
        return run_mq("topic", "list", "--command-config", path, bootstrap=f"127.0.0.1:{port}", check=check)

    with start_detached_broker(tmp_path, properties) as result:
        assert result.stdout == f"127.0.0.1:{internal_port}\n"
        external_client = {"ssl.ca.location": public_authority.certificate, "sasl.jaas.config": jaas_config}
        list_topics(external_port, **external_client)
        tls_1_3_client = {**external_client, "ssl.enabled.protocols": "TLSv1.3"}
        assert list_topics(external_port, check=False, **tls_1_3_client).returncode == 1
        context = ssl.create_default_context(cafile=public_authority.certificate)
        with context.wrap_socket(socket.create_connection(("127.0.0.1", external_port)),
                                 server_hostname="localhost") as connection:
            assert connection.cipher()[:2] == ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLSv1.2")
        internal_client = {"ssl.ca.location": authority.certificate}
        assert list_topics(internal_port, check=False, **internal_client).returncode == 1
        internal_client["ssl.certificate.location"] = authority.issue_certificate("boss")
        list_topics(internal_port, **internal_client)
    stored_files = [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert stored_files and [path for path in stored_files if b"s3cret" in path.read_bytes()] == []


@pytest.mark.parametrize(("properties", "expected_message"), [
    ({"allow.everyone.if.no.acl.found": "true"}, "line 2: cannot honour allow.everyone.if.no.acl.found"),
    ({"authorizer.class.name": STANDARD_AUTHORIZER}, "only if a listener authenticates"),
    ({"authorizer.class.name": "example.LdapAuthorizer", "ldap.password": SECRET}, "ACLs. "),
    ({"ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/"}, "cannot honour ssl.principal.mapping.rules"),
    ({"ssl.keystore.location": "a.p12", "ssl.keystore.password": SECRET}, "no listener uses TLS"),
    ({"delegation.token.master.key": SECRET}, "no delegation tokens"),
    ({"max.connections.per.ip": 10}, "cannot honour max.connections.per.ip"),
    ({"listeners": "OUTSIDE://127.0.0.1:0"}, "must map 'OUTSIDE'"),
    ({"listeners": "PLAINTEXT://127.0.0.1:0", "security.protocol": "SSL"}, "no listener uses it"),
    ({"listeners": "PLAINTEXT://127.0.0.1:0", "security.inter.broker.protocol": "SSL"}, "not in listeners"),
    ({"listeners": "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0", "controller.listener.names": "SSL"}, "metadata"),
    ({"listener.name.outside.ssl.client.auth": "required"}, "a listener that is not in listeners"),
    ({"listeners": "SASL_PLAINTEXT://127.0.0.1:0"}, "GSSAPI"),
    ({**SASL_LISTENER, "sasl.enabled.mechanisms": "PLAIN,GSSAPI"}, "sasl.enabled.mechanisms cannot be"),
    ({**SASL_LISTENER, "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER"}, "OAUTHBEARER needs sasl.oauthbearer.jwks"),
    ({**SASL_LISTENER, "listener.name.sasl_plaintext.plain.sasl.jaas.config":
      format_jaas_config("Plain", user_ann=SECRET)}, "mq user set"),
    ({**SASL_LISTENER, "listener.name.sasl_plaintext.plain.sasl.server.callback.handler.class": "a.B"}, "Java classes"),
    ({**SASL_LISTENER, "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
      "listener.name.sasl_plaintext.plain.connections.max.reauth.ms": 1}, "for all listeners and mechanisms"),
    ({"log.cleaner.enable": "false"}, "always compacts"),
    ({"log.cleaner.threads": 0}, "always compacts"),
    ({"KAFKA_SSL_CLIENT_AUTH": "required"}, "cannot honour KAFKA_SSL_CLIENT_AUTH"),
    ({"KAFKA_CFG_LOG_RETENTION_MS": -1}, "KAFKA_CFG_LOG_RETENTION_MS"),
    ({"log.dirs": ","}, "one data directory"),
    ({"listeners": "SSL://127.0.0.1:0,QUORUM://127.0.0.1:0", "listener.security.protocol.map": "SSL:SSL,QUORUM:SSL",
      "controller.listener.names": "QUORUM", "listener.name.quorum.ssl.client.auth": "required"},
     "cannot honour listener.name.quorum.ssl.client.auth"),
    ({"remote.log.storage.system.enable": "true"}, "no tiered storage"),
    ({"log.retention.hour": 1}, "did you mean 'log.retention.hours'"),
    ({"retention.ms": 1}, "did you mean 'log.retention.ms'"),
    ({"log.retention.days": 1}, "cannot honour log.retention.days"),
    ({"log.flush.interval.ms": 1000, "log.sync": "false"}, "with log.sync=false"),
    ({"default.replication.factor": 3}, "default.replication.factor=3 on 1 of 3"),
    ({"controller.quorum.voters": "1@127.0.0.1:1,2@127.0.0.1:2"}, "--peers"),
    ({"process.roles": "controller"}, "dedicated controller"),
    ({"node.id": 1, "broker.id": 2}, "differ"),
    ({"num.partitions": f"1\\\nssl.key.password={SECRET}"}, "contains another property"),
    ({"num.partitions": f"1\\\nssl.key.password {SECRET}"}, "contains another property"),
    ({"broker.rack": f"a\\\nbasic.auth.user.info=key:{SECRET}"}, "contains another property"),
    ({"log.retention.minutes": 0, "log.retention.hours": 1}, "log.retention.minutes=0 would delete every record"),
    ({"user_ann": f'"{SECRET}";'}, "needs a backslash"),
    ({"num.partitions": f"1\n{SECRET}"}, "line 3: expected NAME=VALUE"),
])
def test_a_property_that_cannot_be_honoured_is_refused_before_anything_starts(tmp_path, properties, expected_message):
    result = run_broker(tmp_path, properties, check=False)
    assert result.returncode == 2 and expected_message in result.stderr and SECRET not in result.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("protocol", ["SASL_PLAINTEXT", "SSL"])
def test_listen_cannot_replace_a_secure_inter_broker_listener_with_plaintext(tmp_path, protocol):
    properties = {"SSL": {"listeners": "SSL://127.0.0.1:0"}, "SASL_PLAINTEXT": SASL_LISTENER}[protocol]
    result = run_broker(tmp_path, properties, "--listen", "127.0.0.1:0", check=False)
    assert result.returncode == 2 and f"less security than '{protocol}'" in result.stderr
    run_broker(tmp_path, {"listeners": "PLAINTEXT://127.0.0.1:0"}, "--listen", "127.0.0.1:0")


def test_flags_resolve_several_log_directories_and_a_replication_factor(tmp_path):
    properties = {"log.dirs": f"{tmp_path}/a,{tmp_path}/b", "default.replication.factor": 3, "min.insync.replicas": 3}
    assert "one data directory" in run_broker(tmp_path, properties, check=False).stderr
    configs = describe_topic_configs(tmp_path, properties, "--data-dir", tmp_path / "data", "--cluster", 3)
    assert configs["min.insync.replicas"] == "3"


@pytest.mark.parametrize("arguments", [[], ["--detach"], ["--cluster", 3], ["--stop"], ["--recover-quorum"]])
@pytest.mark.parametrize("has_meta_properties", [True, False])
def test_the_log_directory_of_a_running_kafka_is_left_alone(tmp_path, arguments, has_meta_properties):
    """This process holds the lock as Kafka does, and must not get the signal of --stop."""
    directory = tmp_path / "data"
    (directory / "orders-0").mkdir(parents=True)
    (directory / "orders-0/00000000000000000000.log").write_bytes(b"records")
    if has_meta_properties:
        (directory / "meta.properties").write_text("version=1\nnode.id=1\ncluster.id=bXEtdGVzdHMta2Fma2EtMQ\n")

    def list_files():
        return {path: (path.stat().st_mtime_ns, path.stat().st_mode) for path in [directory, *directory.rglob("*")]}

    path = write_server_file(tmp_path, {"listeners": "PLAINTEXT://127.0.0.1:0"})
    with open(directory / ".lock", "w") as lock_file:
        fcntl.lockf(lock_file, fcntl.LOCK_EX)
        expected_files = list_files()
        result = run_mq("broker", "--config", path, *arguments, check=False)
        assert result.returncode == 2 and "meta.properties" in result.stderr
        assert list_files() == expected_files
