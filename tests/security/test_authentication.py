"""Tests TLS and SASL between mq's broker, mq's client, and third-party clients and brokers."""

import os
import socket
import ssl
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from support.kafka import run_java
from support.mq import MQ, parse_json_lines, run_mq
from support.processes import find_free_ports, wait_until
from support.secure import (
    ADMIN_PASSWORD,
    CLUSTER_SECRET,
    MECHANISMS,
    CertificateAuthority,
    SecureCluster,
    authenticate_plain,
)
from support.secure_kafka import SecureKafka, make_java_security_config
from support.wire import Connection, encode_string

USER, PASSWORD = "shop", "correct horse"
USER_ACLS = ["--operation all --topic shop- --prefix", "--consumer --group shop"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with SecureCluster(tmp_path_factory.mktemp("secured"), 3, {"ssl.client.auth": "requested"}) as brokers:
        brokers.add_user(USER, PASSWORD, *USER_ACLS)
        yield brokers


@pytest.fixture(scope="module")
def mtls_cluster(tmp_path_factory):
    configs = {"security.protocol": "SSL", "ssl.client.auth": "required", "super.users": "User:CN=boss"}
    with SecureCluster(tmp_path_factory.mktemp("mutual"), 2, configs) as brokers:
        yield brokers


def make_certificate_profile(brokers, certificate):
    return {"ssl.ca.location": str(brokers.authority.certificate), "ssl.certificate.location": str(certificate)}


def assert_round_trip(brokers, topic, profile):
    """Uses enough data to fill the socket buffers and to be sent from the segment file."""
    lines = "".join(f"{number} {'x' * 1000}\n" for number in range(8000))
    brokers.run_mq("produce", topic, input=lines, profile=profile)
    assert brokers.run_mq("consume", topic, "-e", "-g", "shop", profile=profile).stdout == lines


def run_kcat(brokers, configs, *arguments, input=""):
    flags = [argument for name, value in configs.items() for argument in ("-X", f"{name}={value}")]
    return subprocess.run(["kcat", "-b", brokers.bootstrap, "-X", f"ssl.ca.location={brokers.authority.certificate}",
                           *flags, *arguments], input=input, capture_output=True, text=True, timeout=60)


def make_kcat_security_flags(mechanism, password=PASSWORD):
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": mechanism, "sasl.username": USER,
            "sasl.password": password}


def get_error_message(brokers, profile):
    completed_process = brokers.run_mq("topic", "list", profile=profile, check=False)
    assert completed_process.returncode == 1 and completed_process.stderr.count("\n") == 1, completed_process.stderr
    return completed_process.stderr


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_mq_and_kcat_authenticate_only_with_the_correct_password(cluster, mechanism):
    topic = f"shop-{mechanism}"
    assert_round_trip(cluster, topic, cluster.make_security_config(USER, PASSWORD, mechanism))
    assert run_kcat(cluster, make_kcat_security_flags(mechanism), "-P", "-t", topic, input="last\n").returncode == 0
    assert run_kcat(cluster, make_kcat_security_flags(mechanism), "-C", "-e", "-t", topic).stdout.endswith("x\nlast\n")

    assert "wrong password or unknown user 'shop'" in get_error_message(
        cluster, cluster.make_security_config(USER, "wrong", mechanism)
    )
    assert "wrong password or unknown user 'nobody'" in get_error_message(
        cluster, cluster.make_security_config("nobody", PASSWORD, mechanism)
    )
    assert "wrong password" in run_kcat(cluster, make_kcat_security_flags(mechanism, "wrong"), "-L", "-m", "2").stderr


def test_a_client_certificate_determines_the_principal(mtls_cluster):
    admin_profile, user_profile = (
        make_certificate_profile(mtls_cluster, mtls_cluster.authority.issue_certificate(name))
        for name in ("boss", "clerk")
    )
    assert "TOPIC_AUTHORIZATION_FAILED" in mtls_cluster.run_mq("produce", "shop-a", input="x", profile=user_profile,
                                                               check=False).stderr
    for arguments in USER_ACLS:
        mtls_cluster.run_mq("acl", "add", "--user", "CN=clerk", *arguments.split(), profile=admin_profile)
    assert_round_trip(mtls_cluster, "shop-a", user_profile)
    key_config = {"ssl.key.location": user_profile["ssl.certificate.location"]}
    result = run_kcat(mtls_cluster, {"security.protocol": "SSL", **user_profile, **key_config}, "-C", "-c", "1", "-t",
                      "shop-a")
    assert result.stdout.startswith("0 x")


def test_an_invalid_client_certificate_is_reported(mtls_cluster, tmp_path):
    assert "certificate required" in get_error_message(mtls_cluster,
                                                       {"ssl.ca.location": str(mtls_cluster.authority.certificate)})
    assert "unknown ca" in get_error_message(
        mtls_cluster,
        make_certificate_profile(mtls_cluster, CertificateAuthority(tmp_path, "other").issue_certificate("boss")),
    )
    assert "expired" in get_error_message(
        mtls_cluster, make_certificate_profile(mtls_cluster, mtls_cluster.authority.issue_certificate("boss", days=-1))
    )
    wait_until(lambda: "certificate has expired" in mtls_cluster.read_log(1) + mtls_cluster.read_log(2),
               "the broker to log the cause")


@pytest.mark.parametrize("fault, cause", [("authority", "unknown CA"), ("name", "hostname mismatch"),
                                          ("address", "IP address mismatch"), ("age", "certificate has expired")])
def test_an_invalid_broker_certificate_is_reported(tmp_path, fault, cause):
    brokers = SecureCluster(tmp_path)
    issuer = CertificateAuthority(tmp_path / "other") if fault == "authority" else brokers.authority
    certificate_options = {"age": {"days": -1}, "authority": {}}.get(fault, {"hosts": "DNS:elsewhere"})
    brokers.configs["ssl.certificate.location"] = issuer.issue_certificate("broker", **certificate_options)
    with brokers:
        hostname_config = {"brokers": brokers.bootstrap.replace("127.0.0.1", "localhost")} if fault == "name" else {}
        assert cause in get_error_message(brokers, {**brokers.make_security_config(), **hostname_config})
        unverified_profile = {**brokers.make_security_config(), "ssl.endpoint.identification.algorithm": "none"}
        assert (brokers.run_mq("topic", "list", profile=unverified_profile,
                               check=False).returncode == 0) == ("mismatch" in cause)


def test_a_security_protocol_mismatch_is_reported(cluster):
    assert "if it uses TLS" in get_error_message(cluster, {})
    assert "if it requires authentication" in get_error_message(cluster,
                                                                {"ssl.ca.location": str(cluster.authority.certificate)})
    assert 1 <= cluster.read_log(1).count("Metadata request before authentication") <= 2


def connect_tls(brokers):
    connection = Connection(brokers.addresses[1])
    context = ssl.create_default_context(cafile=brokers.authority.certificate)
    connection.socket = context.wrap_socket(connection.socket, server_hostname="localhost")
    connection.input = connection.socket.makefile("rb")
    return connection


def test_sasl_tokens_have_no_request_header_after_handshake_v0(cluster):
    with connect_tls(cluster) as connection:
        assert connection.exchange_request(17, 0, encode_string("PLAIN"))[:2] == b"\0\0"
        token = f"\0{USER}\0{PASSWORD}".encode()
        connection.socket.sendall(struct.pack(">i", len(token)) + token)
        assert connection.input.read(4) == bytes(4)
        assert connection.exchange_request(16, 0, b"")[:2] == b"\0\0"


def test_a_password_change_invalidates_the_old_password(cluster):
    cluster.add_user("leaky", "old", "--cluster --operation alter")
    with connect_tls(cluster) as connection:
        authenticate_plain(connection, "leaky", "old")
        cluster.run_mq("user", "set", "leaky", input="new",
                       profile=cluster.make_security_config("leaky", "old", "SCRAM-SHA-256"))
        assert connection.exchange_request(16, 0, b"") is None
    for mechanism in MECHANISMS:
        cluster.run_mq("topic", "list", profile=cluster.make_security_config("leaky", "new", mechanism))


@pytest.mark.parametrize("flags", ["--topic t --host localhost", "--topic t --host 10.0.0.0/8", "--topic t*",
                                   "--topic * --prefix", "--topic a,b"])
def test_a_deny_acl_that_can_match_nothing_is_rejected(cluster, flags):
    assert cluster.run_mq("acl", "add", "--deny", "--user", "x", "--consumer", *flags.split(),
                          check=False).returncode == 2


def test_a_drain_does_not_skip_unauthorized_topics(cluster):
    cluster.create_topic("hidden")
    cluster.add_user("mover", "password", "--cluster --operation all")
    completed_process = cluster.run_mq("cluster", "drain", 1, profile=cluster.make_security_config("mover", "password"),
                                       check=False)
    assert completed_process.returncode == 1 and "may not describe" in completed_process.stderr


def test_the_admin_cannot_impersonate_a_broker(cluster):
    peer_hello = b"\0" + struct.pack(">bii16sq", 0, 2, 1, bytes(16), 0) + b"\2x" + struct.pack(">H", 1) + b"\0"
    for can_authenticate in (False, True):
        with connect_tls(cluster) as connection:
            if can_authenticate:
                authenticate_plain(connection, "admin", ADMIN_PASSWORD)
            assert connection.exchange_request(32000, 0, peer_hello) is None
    assert cluster.read_log(1).count("is not authenticated with the cluster secret") == 2


def test_a_broker_with_another_secret_cannot_join(tmp_path):
    with SecureCluster(tmp_path, 3) as brokers:
        brokers.kill_nodes(3)
        brokers.configs["cluster.secret.file"] = brokers.write_secret("other.secret", "what somebody else knows")
        brokers.launch_nodes(3)
        wait_until(lambda: "cluster secrets differ" in brokers.read_log(3), "the rejection")
        assert parse_json_lines(brokers.run_mq("cluster", "--json").stdout)[0]["brokers"] == 2


def test_a_broker_without_a_secret_rejects_the_inter_broker_mechanism(tmp_path):
    broker = SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT"})
    del broker.configs["cluster.secret.file"]
    with broker, Connection(broker.bootstrap) as connection:
        unsupported_sasl_mechanism = struct.pack(">h", 33)
        assert connection.exchange_request(17, 1, encode_string("MQ-BROKER"))[:2] == unsupported_sasl_mechanism


def test_no_secret_is_exposed(cluster):
    cluster.run_mq("produce", "shop-secrets", input="x", profile=cluster.make_security_config(USER, PASSWORD, "PLAIN"))
    outputs = [cluster.run_mq(*arguments).stdout.encode() for arguments in (["user", "list", "--json"], ["cluster"])]
    for node in cluster.ids:
        outputs += [cluster.read_log(node).encode(), Path(f"/proc/{cluster.processes[node].pid}/cmdline").read_bytes()]
        for path in [cluster.get_directory(node), *cluster.get_directory(node).rglob("*")]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
            outputs += [path.read_bytes()] if path.is_file() else []
    assert sum(USER.encode() in output for output in outputs) >= 4
    for secret in (PASSWORD, ADMIN_PASSWORD, CLUSTER_SECRET):
        assert not any(secret.encode() in output for output in outputs)


def test_users_and_acls_survive_restarts_and_snapshots(tmp_path):
    with SecureCluster(tmp_path, configs={"metadata.log.max.entries.between.snapshots": 2}) as brokers:
        brokers.add_user(USER, PASSWORD, *USER_ACLS, "--deny --producer --topic shop-closed")
        acls = brokers.run_mq("acl", "list").stdout
        brokers.kill_nodes()
        # Older versions did not write this file; the ACLs still show that the cluster needs authentication.
        (brokers.get_directory() / "startup.properties").unlink()
        unsecured_result = run_mq("broker", "--data-dir", brokers.get_directory(), "--", "true", check=False)
        assert unsecured_result.returncode == 2 and "ACLs" in unsecured_result.stderr
        brokers.start_nodes()
        assert brokers.run_mq("acl", "list").stdout == acls and acls.count("\n") == 3
        user_profile = brokers.make_security_config(USER, PASSWORD)
        assert_round_trip(brokers, "shop-open", user_profile)
        assert brokers.run_mq("produce", "shop-closed", input="x", profile=user_profile, check=False).returncode == 1

        with subprocess.Popen([MQ, "consume", "shop-open", "--from", "-1"], env=brokers.make_environment(user_profile),
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as reader:
            assert reader.stdout.readline()
            brokers.run_mq("user", "delete", USER)
            assert "unknown user" in reader.communicate(timeout=30)[1]
        assert brokers.run_mq("acl", "delete", "--user", f"User:{USER}").stdout == acls


@pytest.mark.parametrize("configs, has_user", [
    ({"security.protocol": "SASL_PLAINTEXT"}, True),
    ({"security.protocol": "SASL_SSL"}, False),
    ({"security.protocol": "SSL", "ssl.client.auth": "required", "super.users": "User:CN=boss"}, False)])
def test_disabling_authentication_requires_insecure(tmp_path, configs, has_user):
    with SecureCluster(tmp_path, configs=configs) as brokers:
        if has_user:
            brokers.add_user(USER, PASSWORD)
        brokers.kill_nodes()
        command = ["broker", "--data-dir", brokers.get_directory()]
        tls_only_flags = ["--set=security.protocol=SSL",
                          f"--set=ssl.certificate.location={brokers.authority.issue_certificate('b')}"]
        for flags in ([], tls_only_flags):
            result = run_mq(*command, *flags, "--", "true", check=False)
            assert result.returncode == 2 and "was served with authentication" in result.stderr
        run_mq(*command, "--insecure", "--", MQ, "topic", "list")
        assert run_mq(*command, "--", "true", check=False).returncode == 2
        brokers.start_nodes()


def test_disabling_authentication_of_a_local_cluster_requires_insecure(tmp_path):
    run_mq("broker", "--data-dir", tmp_path, "--cluster", 2, "--set=security.protocol=SASL_PLAINTEXT", "--", "true",
           extra_environment={"MQ_ADMIN_PASSWORD": ADMIN_PASSWORD})
    for directory in (tmp_path, tmp_path / "node-2"):
        for flag in ("--unset=security.protocol", "--set=security.protocol=PLAINTEXT"):
            result = run_mq("broker", "--data-dir", directory, flag, "--", "true", check=False, timeout=20)
            assert result.returncode == 2 and "was served with authentication" in result.stderr
    assert "SASL_PLAINTEXT" in (tmp_path / "cluster.yaml").read_text()
    run_mq("broker", "--data-dir", tmp_path, "--unset=security.protocol", "--insecure", "--", MQ, "topic", "list")


def test_each_listener_has_its_own_addresses_and_protocol(tmp_path):
    internal_address, external_address, mapped_address = (f"127.0.0.1:{port}" for port in find_free_ports(3))
    with SecureCluster(tmp_path, configs={
            "listeners": f"INSIDE://{internal_address},OUTSIDE://{external_address},MAPPED://{mapped_address}",
            "advertised.listeners": f"OUTSIDE://{external_address.replace('127.0.0.1', 'localhost')}",
            "listener.security.protocol.map": "INSIDE:SASL_PLAINTEXT,MAPPED:PLAINTEXT"}) as brokers:
        unencrypted_config = {**brokers.make_security_config(), "security.protocol": "SASL_PLAINTEXT"}
        del unencrypted_config["ssl.ca.location"]
        for address, security_config, advertised_address in [(internal_address, unencrypted_config, internal_address),
                                                             (mapped_address, {}, mapped_address),
                                                             (external_address, brokers.make_security_config(),
                                                              external_address.replace("127.0.0.1", "localhost"))]:
            output = brokers.run_mq("cluster", "--json", profile={**security_config, "brokers": address}).stdout
            assert parse_json_lines(output)[1]["address"] == advertised_address
        anonymous_result = brokers.run_mq("produce", "t", input="x", profile={"brokers": mapped_address}, check=False)
        assert "AUTHORIZATION" in anonymous_result.stderr


def test_a_local_cluster_makes_its_own_secret_and_stays_secured(tmp_path):
    data_directory = tmp_path / "data"
    data_directory.mkdir(0o755)
    for flags in (["--cluster", 2, "--listen", "127.0.0.1:0", "--set", "security.protocol=SASL_PLAINTEXT"], []):
        completed_process = run_mq("broker", "--data-dir", data_directory, *flags, "--", MQ, "topic", "list",
                                   check=False, extra_environment={"MQ_ADMIN_PASSWORD": ADMIN_PASSWORD})
        assert "if it requires authentication" in completed_process.stderr
    assert stat.S_IMODE(os.stat(data_directory).st_mode) == 0o700


@pytest.mark.parametrize("configs, cause", [
    ({"security.protocol": "SSL"}, "TLS needs ssl.certificate.location"),
    ({"security.protocol": "SSL", "ssl.certificate.location": "/no/such.pem"}, "No such file"),
    ({"security.protocol": "SASL_PLAINTEXT"}, "admin.password.file"),
    ({"listeners": "sasl_plaintext://127.0.0.1:0"}, "admin.password.file"),
    ({"ssl.client.auth": "required"}, "no listener uses TLS"),
    ({"listeners": "SASL_TLS://127.0.0.1:0", "super.users": "User:a"}, "no listener authenticates"),
    ({"security.protocol": "SASL_PLAINTEXT", "super.users": "a"}, "User:NAME"),
    ({"listeners": "127.0.0.1:0"}, "NAME://HOST:PORT"),
    ({"listeners": "A://127.0.0.1:0,B://:0"}, "--insecure")])
def test_invalid_security_configs_are_rejected(tmp_path, configs, cause):
    flags = [f"--set={name}={value}" for name, value in configs.items()]
    completed_process = run_mq("broker", "--data-dir", tmp_path, *flags, "--", "true", check=False)
    assert completed_process.returncode == 2 and cause in completed_process.stderr


def test_unauthenticated_request_size_is_limited(cluster):
    with connect_tls(cluster) as connection:
        connection.socket.sendall(struct.pack(">i", 1 << 20))
        assert connection.receive_response() is None
    with socket.create_connection(cluster.addresses[1].split(":"), 5) as plaintext_socket:
        plaintext_socket.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert plaintext_socket.recv(1) in (b"", b"\x15")


@pytest.mark.peers
@pytest.mark.parametrize("mechanism", [*MECHANISMS, "certificate"])
def test_the_java_client_authenticates(cluster, mtls_cluster, tmp_path, mechanism):
    brokers, security_config = cluster, {"security.protocol": "SASL_SSL", "sasl.mechanism": mechanism,
                                         "sasl.jaas.config": make_java_security_config(mechanism, USER, PASSWORD)}
    if mechanism == "certificate":
        brokers, security_config = (
            mtls_cluster,
            {
                "security.protocol": "SSL",
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": mtls_cluster.authority.issue_certificate("boss"),
            },
        )
    configs = {**security_config, "ssl.truststore.type": "PEM",
               "ssl.truststore.location": brokers.authority.certificate}
    (tmp_path / "client").write_text("".join(f"{name}={value}\n" for name, value in configs.items()))
    arguments = ["--bootstrap-server", brokers.bootstrap, "--command-config", tmp_path / "client", "--topic",
                 f"shop-j{mechanism}"]
    run_java("org.apache.kafka.tools.ConsoleProducer", *arguments, input="one\ntwo\n")
    assert run_java("org.apache.kafka.tools.consumer.ConsoleConsumer", *arguments, "--group", "shop",
                    "--from-beginning",
                    "--max-messages", 2).stdout == "one\ntwo\n"


@pytest.mark.peers
def test_kafkas_tools_manage_users_and_acls(cluster, tmp_path):
    (tmp_path / "client").write_text(
        f"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
        f"sasl.jaas.config={make_java_security_config('PLAIN', 'admin', ADMIN_PASSWORD)}\n"
        f"ssl.truststore.type=PEM\nssl.truststore.location={cluster.authority.certificate}\n")
    arguments = ["--bootstrap-server", cluster.bootstrap, "--command-config", tmp_path / "client"]
    run_java("org.apache.kafka.tools.ConfigCommand", *arguments, "--alter", "--entity-type", "users", "--entity-name",
             "ann",
             "--add-config", "SCRAM-SHA-256=[iterations=8192,password=hers]")
    run_java("org.apache.kafka.tools.AclCommand", *arguments, "--add", "--allow-principal", "User:ann", "--producer",
             "--topic", "anns")
    cluster.run_mq("produce", "anns", input="x", profile=cluster.make_security_config("ann", "hers", "SCRAM-SHA-256"))
    assert "User:shop" in run_java("org.apache.kafka.tools.AclCommand", *arguments, "--list", "--group", "shop").stdout


@pytest.mark.peers
def test_mq_authenticates_to_kafka(tmp_path):
    with SecureKafka(tmp_path, {"listener.name.plaintext.ssl.client.auth": "requested"}) as kafka:
        kafka.add_user(USER, PASSWORD, *USER_ACLS)
        wait_until(lambda: kafka.run_mq("acl", "list", "--user", USER).stdout.count("\n") == 2, "the ACLs to show")
        assert kafka.run_mq("user", "list").stdout == f"{USER}\n"
        for mechanism in MECHANISMS:
            security_config = (
                kafka.make_security_config()
                if mechanism == "PLAIN"
                else kafka.make_security_config(USER, PASSWORD, mechanism)
            )
            assert_round_trip(
                kafka,
                f"shop-{mechanism}",
                {**security_config, **make_certificate_profile(kafka, kafka.authority.issue_certificate("any"))},
            )
            assert "Authentication failed" in get_error_message(kafka,
                                                                kafka.make_security_config(USER, "wrong", mechanism))
        untrusted_ca_profile = {**kafka.make_security_config(),
                              "ssl.ca.location": str(CertificateAuthority(tmp_path / "other").certificate)}
        assert "unknown CA" in get_error_message(kafka, untrusted_ca_profile)
        assert kafka.run_mq("acl", "delete", "--user", USER).stdout.count("\n") == 2
        kafka.run_mq("user", "delete", USER)
