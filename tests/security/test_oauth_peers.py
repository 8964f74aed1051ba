"""OAuth between mq and third-party clients, a third-party issuer, and Apache Kafka."""

import subprocess
import time

import confluent_kafka
import pytest

from support.kafka import FAST_STARTUP_FLAGS, make_java_command
from support.oauth import (
    CLIENT_ID,
    CLIENT_SECRET,
    OAUTH_PACKAGE,
    MockOAuth2Server,
    make_broker_configs,
    remove_signature,
)
from support.processes import wait_until
from support.secure import SecureCluster
from support.secure_kafka import SecureKafka
from support.stores import write_properties

pytestmark = pytest.mark.peers

LOGIN_MODULE = f"{OAUTH_PACKAGE}.OAuthBearerLoginModule required"
ALLOWED_URLS_FLAG = "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="
SESSION_LIFETIME_SECONDS = 4
REJECTIONS = [("expired", "it has expired"), ("elsewhere", "its audience is not"), ("unsigned", "it is unsigned")]


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with MockOAuth2Server(tmp_path_factory.mktemp("issuer")) as server:
        yield server


@pytest.fixture
def broker(issuer, tmp_path):
    configs = {**make_broker_configs(issuer), "connections.max.reauth.ms": SESSION_LIFETIME_SECONDS * 1000}
    with SecureCluster(tmp_path, 1, configs) as cluster:
        cluster.run_mq("acl", "add", "--user", CLIENT_ID, "--operation", "all", "--topic", "t")
        cluster.run_mq("acl", "add", "--user", CLIENT_ID, "--operation", "all", "--group", "g")
        cluster.run_mq("topic", "create", "t")
        yield cluster


def run_java_tool(broker, issuer, scope, main_class, *arguments):
    """With the scope "unsigned", the client creates its own token."""
    properties = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "ssl.truststore.type": "PEM",
                  "ssl.truststore.location": broker.authority.certificate}
    if scope == "unsigned":
        properties["sasl.jaas.config"] = f'{LOGIN_MODULE} unsecuredLoginStringClaim_sub="{CLIENT_ID}";'
    else:
        properties |= {"sasl.login.callback.handler.class": f"{OAUTH_PACKAGE}.OAuthBearerLoginCallbackHandler",
                       "sasl.oauthbearer.token.endpoint.url": issuer.token_url, "sasl.oauthbearer.scope": scope,
                       "sasl.oauthbearer.client.credentials.client.id": CLIENT_ID,
                       "sasl.oauthbearer.client.credentials.client.secret": CLIENT_SECRET,
                       "sasl.jaas.config": f'{LOGIN_MODULE} extension_logicalCluster="one";'}
    command = make_java_command(f"org.apache.kafka.tools.{main_class}", "--bootstrap-server", broker.bootstrap,
                                "--command-config", write_properties(broker.root / "client.properties", properties),
                                *arguments, flags=[*FAST_STARTUP_FLAGS, ALLOWED_URLS_FLAG + issuer.token_url])
    return subprocess.run(command, capture_output=True, text=True, timeout=180)


def make_librdkafka_config(broker):
    return {"bootstrap.servers": broker.bootstrap, "security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER",
            "ssl.ca.location": str(broker.authority.certificate)}


def test_the_java_client_authenticates_and_reauthenticates(broker, issuer):
    record_count = 50 * 2 * SESSION_LIFETIME_SECONDS
    result = run_java_tool(broker, issuer, "valid", "ProducerPerformance", "--topic", "t", "--num-records",
                           record_count, "--record-size", 10, "--throughput", 50, "--print-metrics")
    assert result.returncode == 0, result.stderr
    metrics = {line.split(":")[1]: line.split()[-1] for line in result.stdout.splitlines()
               if "producer-metrics:" in line}
    assert float(metrics["successful-reauthentication-total"]) > 0
    assert float(metrics["failed-reauthentication-total"]) == 0
    assert broker.run_mq("consume", "t", "-e").stdout.count("\n") == record_count


@pytest.mark.parametrize(("scope", "cause"), REJECTIONS)
def test_the_java_client_is_told_why_its_token_is_rejected(broker, issuer, scope, cause):
    result = run_java_tool(broker, issuer, scope, "TopicCommand", "--list")
    assert result.returncode == 1 and f"invalid token: {cause}" in result.stdout + result.stderr


def test_librdkafka_authenticates_and_reauthenticates(broker, issuer):
    config = {**make_librdkafka_config(broker), "sasl.oauthbearer.method": "oidc", "sasl.oauthbearer.scope": "valid",
              "sasl.oauthbearer.token.endpoint.url": issuer.token_url, "sasl.oauthbearer.client.id": CLIENT_ID,
              "sasl.oauthbearer.client.secret": CLIENT_SECRET, "sasl.oauthbearer.extensions": "logicalCluster=one"}
    errors = []
    producer = confluent_kafka.Producer({**config, "enable.idempotence": True, "error_cb": errors.append})
    values = [str(number).encode() for number in range(10 * 2 * SESSION_LIFETIME_SECONDS)]
    for value in values:
        producer.produce("t", value)
        assert producer.flush(60) == 0
        time.sleep(0.1)
    assert errors == []
    consumer = confluent_kafka.Consumer({**config, "group.id": "g", "auto.offset.reset": "earliest"})
    try:
        consumer.subscribe(["t"])
        assert [message.value() for message in consumer.consume(len(values), 60)] == values
    finally:
        consumer.close()


@pytest.mark.parametrize(("scope", "cause"), REJECTIONS)
def test_the_token_of_librdkafka_is_rejected(broker, issuer, scope, cause):
    token = remove_signature(issuer.request_token("valid")) if scope == "unsigned" else issuer.request_token(scope)
    errors = []
    # librdkafka itself would not send a token that it knows to be expired.
    producer = confluent_kafka.Producer({**make_librdkafka_config(broker), "error_cb": errors.append,
                                         "oauth_cb": lambda _: (token, time.time() + 3600)})
    producer.produce("t", b"rejected")

    def has_authentication_error():
        producer.poll(0.1)
        return any(error.code() == confluent_kafka.KafkaError._AUTHENTICATION for error in errors)

    wait_until(has_authentication_error, "the authentication error")
    producer.purge()
    producer.flush(0)
    wait_until(lambda: f"invalid token: {cause}" in broker.read_log(), "the cause in the log")
    assert broker.run_mq("consume", "t", "-e").stdout == ""


def test_mq_authenticates_to_kafka(issuer, tmp_path):
    prefix = "listener.name.plaintext.oauthbearer."
    configs = {**make_broker_configs(issuer), "super.users": f"User:admin;User:ANONYMOUS;User:{CLIENT_ID}",
               prefix + "sasl.jaas.config": f"{LOGIN_MODULE};",
               prefix + "sasl.server.callback.handler.class": f"{OAUTH_PACKAGE}.OAuthBearerValidatorCallbackHandler",
               prefix + "connections.max.reauth.ms": SESSION_LIFETIME_SECONDS * 1000}
    with SecureKafka(tmp_path, configs, [*FAST_STARTUP_FLAGS, ALLOWED_URLS_FLAG + issuer.jwks_url]) as kafka:
        profile = {"ssl.ca.location": str(kafka.authority.certificate), "sasl.oauthbearer.scope": "valid",
                   "sasl.oauthbearer.token.endpoint.url": issuer.token_url, "sasl.oauthbearer.client.id": CLIENT_ID,
                   "sasl.oauthbearer.client.secret.file": kafka.write_secret("client.secret", CLIENT_SECRET),
                   "sasl.oauthbearer.extensions": "logicalCluster=one"}
        kafka.run_mq("produce", "t", input="one\n", profile=profile)
        result = kafka.run_mq("consume", "t", "-g", "g", "--deadline", f"{3 * SESSION_LIFETIME_SECONDS}s",
                              profile=profile, check=False)
        assert result.stdout == "one\n" and "authenticat" not in result.stderr
        for scope in ("expired", "elsewhere"):
            result = kafka.run_mq("topic", "list", profile={**profile, "sasl.oauthbearer.scope": scope}, check=False)
            assert result.returncode == 1 and "invalid_token" in result.stderr
