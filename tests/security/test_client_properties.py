"""--command-config and --command-property, with the files of Java clients and of librdkafka."""

import subprocess

import pytest
from support.mq import Cluster, parse_json_lines, run_mq
from support.secure import ADMIN_PASSWORD, CertificateAuthority, SecureCluster
from support.secure_kafka import SecureKafka
from support.stores import (
    KEY_PASSWORD,
    STORE_PASSWORD,
    encrypt_key,
    format_continued_value,
    format_jaas_config,
    make_key_store,
    make_trust_store,
    read_pem_block,
    run_keytool,
    write_properties,
)

SECRET = "hunter2-s3cret"
PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"


@pytest.fixture(scope="module")
def secure_cluster(tmp_path_factory):
    """Requires both a client certificate and SASL."""
    with SecureCluster(tmp_path_factory.mktemp("secure"), configs={"ssl.client.auth": "required"}) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def open_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("open")) as cluster:
        yield cluster


def make_client_files(brokers, directory):
    """Returns the properties of each style of client file, for the user admin."""
    authority = brokers.authority
    client_pem = authority.issue_certificate("client")
    certificate = read_pem_block(client_pem, "CERTIFICATE")
    encrypted_key = directory / "encrypted.key"
    encrypted_key.write_text(encrypt_key(client_pem))
    encrypted_store = directory / "encrypted.pem"
    encrypted_store.write_text(certificate + "\n" + encrypted_key.read_text())
    legacy_store = make_key_store(authority.issue_certificate("legacy"), "-legacy")
    java = {"bootstrap.servers": f"SASL_SSL://{brokers.bootstrap}", "security.protocol": "SASL_SSL",
            "sasl.mechanism": "PLAIN",
            "sasl.jaas.config": format_jaas_config("Plain", username="admin", password=ADMIN_PASSWORD)}
    pkcs12 = {**java, "ssl.truststore.location": make_trust_store(authority), "ssl.truststore.password": STORE_PASSWORD,
              "ssl.keystore.location": make_key_store(client_pem, "-certfile", authority.certificate),
              "ssl.keystore.password": STORE_PASSWORD, "ssl.key.password": STORE_PASSWORD}
    return {
        "pkcs12": pkcs12,
        "legacy pkcs12": {**pkcs12, "ssl.keystore.location": legacy_store, "ssl.keystore.type": "PKCS12",
                          "ssl.endpoint.identification.algorithm": ""},
        "pem files": {**java, "ssl.truststore.type": "PEM", "ssl.truststore.location": authority.certificate,
                      "ssl.keystore.type": "PEM", "ssl.keystore.location": encrypted_store,
                      "ssl.key.password": KEY_PASSWORD},
        "inline pem": {**java, "ssl.truststore.certificates": format_continued_value(authority.certificate.read_text()),
                       "ssl.keystore.certificate.chain": certificate.replace("\n", "\\n"),
                       "ssl.keystore.key": encrypted_key.read_text().strip().replace("\n", "\\\n"),
                       "ssl.key.password": KEY_PASSWORD},
        "hosted service": {**pkcs12, "client.dns.lookup": "use_all_dns_ips", "session.timeout.ms": 45000, "acks": "all",
                           "sasl.jaas.config": f"{PLAIN_MODULE} required username='admin' "
                                               f'password="{ADMIN_PASSWORD}";',
                           "schema.registry.url": "https://127.0.0.1:1", "basic.auth.user.info": f"key:{SECRET}",
                           "key.serializer": "org.apache.kafka.common.serialization.StringSerializer"},
        "librdkafka": {"metadata.broker.list": brokers.bootstrap, "security.protocol": "sasl_ssl",
                       "sasl.mechanisms": "PLAIN", "sasl.username": "admin", "sasl.password": ADMIN_PASSWORD,
                       "ssl.ca.location": authority.certificate, "ssl.certificate.location": client_pem,
                       "ssl.key.location": encrypted_key, "ssl.key.password": KEY_PASSWORD,
                       "api.version.request": "true"},
    }


def run_with_properties(directory, properties, *arguments, **options):
    path = write_properties(directory / "client.properties", properties)
    return run_mq(*arguments, "--command-config", path, **options)


def assert_each_style_connects(brokers, directory):
    styles = make_client_files(brokers, directory)
    run_with_properties(directory, styles["pkcs12"], "topic", "create", "styles")
    for style, properties in styles.items():
        assert run_with_properties(directory, properties, "produce", "styles", input=style + "\n").stderr == ""
    result = run_with_properties(directory, styles["inline pem"], "consume", "styles", "-e")
    assert result.stdout.splitlines() == list(styles)


def test_each_style_of_client_file_connects(secure_cluster, tmp_path):
    assert_each_style_connects(secure_cluster, tmp_path)


@pytest.mark.peers
def test_each_style_of_client_file_connects_to_kafka(tmp_path):
    class MutualTlsKafka(SecureKafka):
        def make_security_config(self):
            certificate = str(self.authority.issue_certificate("probe"))
            return {**super().make_security_config(), "ssl.certificate.location": certificate}

    with MutualTlsKafka(tmp_path, {"listener.name.plaintext.ssl.client.auth": "required"}) as kafka:
        assert_each_style_connects(kafka, tmp_path)


@pytest.mark.peers
def test_the_issuer_of_a_key_is_trusted_only_as_an_entry_of_its_own(secure_cluster, tmp_path):
    properties = make_client_files(secure_cluster, tmp_path)["pkcs12"]
    store = properties["ssl.truststore.location"] = properties["ssl.keystore.location"]
    result = run_with_properties(tmp_path, properties, "topic", "list", check=False)
    assert result.returncode != 0 and "certificate" in result.stderr
    run_keytool("-importcert", "-alias", "ca", "-file", secure_cluster.authority.certificate, "-keystore", store,
                "-storepass", STORE_PASSWORD)
    run_with_properties(tmp_path, properties, "topic", "list")


@pytest.mark.peers
def test_the_suggested_keytool_command_converts_a_jks_store(secure_cluster, tmp_path):
    properties = make_client_files(secure_cluster, tmp_path)["pkcs12"]
    store = tmp_path / "ann's store.jks"
    run_keytool("-importkeystore", "-srckeystore", properties["ssl.keystore.location"], "-srcstorepass", STORE_PASSWORD,
                "-destkeystore", store, "-deststoretype", "JKS", "-deststorepass", STORE_PASSWORD)
    result = run_with_properties(tmp_path, {**properties, "ssl.keystore.location": store}, "topic", "list", check=False)
    assert result.returncode == 2
    subprocess.run(result.stderr.split("convert it with: ")[1], shell=True, input=f"{STORE_PASSWORD}\n" * 3, text=True,
                   check=True, capture_output=True, timeout=120)
    # keytool writes PKCS#12 by default, whatever the extension is.
    trust_store = tmp_path / "truststore.jks"
    run_keytool("-importcert", "-file", secure_cluster.authority.certificate, "-keystore", trust_store, "-storepass",
                STORE_PASSWORD)
    run_with_properties(tmp_path, {**properties, "ssl.keystore.location": store.with_suffix(".p12"),
                                   "ssl.truststore.location": trust_store}, "topic", "list")


def test_a_backslash_in_a_password_is_literal_for_librdkafka_and_escaped_twice_for_java(secure_cluster, tmp_path):
    styles = make_client_files(secure_cluster, tmp_path)
    password = 'a\\user"b\\'
    run_with_properties(tmp_path, styles["pkcs12"], "user", "set", "ann", input=password + "\n")
    escaped_password = password.replace("\\", "\\" * 4).replace('"', '\\\\"')
    for properties in ({**styles["librdkafka"], "sasl.username": "ann", "sasl.password": password},
                       {**styles["pkcs12"], "sasl.mechanism": "SCRAM-SHA-256",
                        "sasl.jaas.config": format_jaas_config("Scram", username="ann", password=escaped_password)}):
        assert run_with_properties(tmp_path, properties, "topic", "list", check=False).returncode == 0


def test_a_trust_store_of_another_authority_rejects_the_broker(secure_cluster, tmp_path):
    properties = {**make_client_files(secure_cluster, tmp_path)["pkcs12"],
                  "ssl.truststore.location": make_trust_store(CertificateAuthority(tmp_path, "other"))}
    assert "unknown CA" in run_with_properties(tmp_path, properties, "topic", "list", check=False).stderr


@pytest.mark.parametrize(("changes", "expected_message"), [
    ({"ssl.keystore.password": SECRET}, "password is probably wrong"),
    ({"ssl.truststore.password": ""}, "password is missing"),
    ({"sasl.mechanism": "GSSAPI"}, "line 3: sasl.mechanism is SCRAM-SHA-512"),
    ({"sasl.jaas.config": f'com.sun.security.auth.module.Krb5LoginModule required keyTab="{SECRET}";'}, "not Kerberos"),
    ({"sasl.jaas.config": f'{PLAIN_MODULE} required username="a" password="{SECRET};'}, "unbalanced quote"),
    ({"sasl.jaas.config": format_jaas_config("Scram", username="a", password=SECRET, tokenauth="true")}, "tokens"),
    ({"sasl.jaas.config": ""}, "SASL needs sasl.username"),
    ({"sasl.client.callback.handler.class": "example.Handler"}, "cannot honour sasl.client.callback.handler.class"),
    ({"ssl.crl.location": "revoked.pem"}, "cannot honour ssl.crl.location"),
    ({"ssl.enabled.protocols": "TLSv1.1"}, "cannot honour ssl.enabled.protocols"),
    ({"ssl.cipher.suites": "TLS_RSA_WITH_NULL_MD5"}, "cannot honour ssl.cipher.suites"),
    ({"enable.ssl.certificate.verification": "false"}, "always verifies"),
    ({"ssl.trustore.location": "a"}, "did you mean 'ssl.truststore.location'"),
    ({"security.protocol": "SASL_PLAINTEXT"}, "no effect with security.protocol=SASL_PLAINTEXT"),
    ({"KAFKA_SSL_CIPHER_SUITES": SECRET}, "unknown property 'KAFKA_SSL_CIPHER_SUITES'"),
    ({"config.providers": "file"}, "cannot honour config.providers"),
    ({"ssl.keystore.key": f"-----BEGIN PRIVATE KEY-----\n{SECRET}"}, "no END line"),
    ({"client.id": f"a\n{SECRET}"}, "expected NAME=VALUE"),
    ({"client.id": f"a\\\nssl.key.password={SECRET}"}, "contains another property"),
    ({"ssl.key.password": f"\\u{SECRET}"}, "invalid \\uXXXX escape"),
])
def test_a_rejected_file_names_the_cause_and_no_secret(secure_cluster, tmp_path, changes, expected_message):
    properties = {**make_client_files(secure_cluster, tmp_path)["pkcs12"], **changes}
    result = run_with_properties(tmp_path, properties, "topic", "list", check=False)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert expected_message in result.stderr
    assert "s3cret" not in result.stderr and ADMIN_PASSWORD not in result.stderr


def test_a_jks_store_gets_the_keytool_command(open_cluster, tmp_path):
    store = tmp_path / "trust.jks"
    store.write_bytes(bytes.fromhex("feedfeed00000002"))
    result = run_with_properties(tmp_path, {"ssl.truststore.location": store}, "topic", "list", check=False,
                                 bootstrap=open_cluster.bootstrap)
    assert f"keytool -importkeystore -srckeystore '{store}' -destkeystore '{tmp_path}/trust.p12'" in result.stderr


def test_producer_properties_take_effect_and_flags_override_them(open_cluster, tmp_path):
    properties = {"bootstrap.servers": open_cluster.bootstrap, "compression.codec": "GZIP", "isolation.level": "any"}
    for arguments in ([], ["--command-property", "compression.type=lz4"],
                      ["--command-property", "compression.type=lz4", "--compression", "zstd"]):
        run_with_properties(tmp_path, properties, "produce", "codecs", *arguments, input="x" * 1000)
    batches = parse_json_lines(run_mq("dump-log", open_cluster.get_directory(1) / "codecs-0", "--json").stdout)
    assert [batch["compression"] for batch in batches if "compression" in batch] == ["gzip", "lz4", "zstd"]


def test_consumer_properties_take_effect(open_cluster, tmp_path):
    open_cluster.run_mq("produce", "letters", input="a\nb\n")
    properties = {"bootstrap.servers": open_cluster.bootstrap, "group.id": "readers", "auto.offset.reset": "earliest",
                  "isolation.level": "READ_COMMITTED", "acks": "all"}
    outputs = [run_with_properties(tmp_path, properties, "consume", "--bootstrap-server", open_cluster.bootstrap,
                                   "--topic", "letters", "--max-messages", 1).stdout for _ in range(2)]
    assert outputs == ["a\n", "b\n"]


def test_the_brokers_of_a_file_override_the_variable_but_not_the_flag(open_cluster, tmp_path):
    run_with_properties(tmp_path, {"bootstrap.servers": open_cluster.bootstrap}, "topic", "list",
                        bootstrap="no address")
    result = run_with_properties(tmp_path, {"bootstrap.servers": "no address", "topic.name": SECRET}, "topic", "list",
                                 "-b", open_cluster.bootstrap)
    assert result.stderr == "mq: ignoring unknown properties: topic.name\n"


@pytest.mark.parametrize(("assignment", "expected_message"), [
    ("group.id=g", "no effect on this command"),
    ("lingr.ms=1", "did you mean 'linger.ms'"),
    ("interceptor.classes=a.MonitoringProducerInterceptor,b.Encryptor", "cannot honour interceptor.classes"),
    ("plugin.library.paths=monitoring-interceptor;encryptor", "cannot honour plugin.library.paths"),
    ("acks=2", "acks: expected"),
    ("partitioner.class=example.Partitioner", "cannot honour partitioner.class"),
    (SECRET, "takes NAME=VALUE"),
])
def test_a_property_flag_that_cannot_take_effect_is_a_usage_error(open_cluster, assignment, expected_message):
    result = open_cluster.run_mq("produce", "t", "--command-property", assignment, check=False)
    assert result.returncode == 2 and expected_message in result.stderr and SECRET not in result.stderr
