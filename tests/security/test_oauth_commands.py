"""The client commands obtain OAuth tokens, and renew them."""

import os
import re
import subprocess

import pytest

from support.mq import MQ, run_mq
from support.oauth import CLIENT_ID, CLIENT_SECRET, OAUTH_PACKAGE, Issuer, make_broker_configs
from support.processes import wait_until
from support.secure import CertificateAuthority, SecureCluster
from support.stores import write_properties

LOGIN_MODULE = f"{OAUTH_PACKAGE}.OAuthBearerLoginModule required"
TOKEN_URL, TOKEN_COMMAND = "sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.token.command"
CREDENTIALS = {"sasl.oauthbearer.client.id": CLIENT_ID, "sasl.oauthbearer.client.secret": CLIENT_SECRET}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("issuer"))


@pytest.fixture(scope="module")
def issuer(authority):
    with Issuer(authority.issue_certificate("issuer")) as server:
        yield server


@pytest.fixture(scope="module")
def broker(authority, issuer, tmp_path_factory):
    configs = {**make_broker_configs(issuer), "https.ca.location": authority.certificate,
               "super.users": f"User:{CLIENT_ID}", "schema.registry.listen": "127.0.0.1:0",
               "sasl.oauthbearer.clock.skew.seconds": 2}
    with SecureCluster(tmp_path_factory.mktemp("oauth"), 1, configs) as cluster:
        yield cluster


@pytest.fixture
def profile(authority, issuer, broker):
    return {"ssl.ca.location": str(broker.authority.certificate), "https.ca.location": str(authority.certificate),
            TOKEN_URL: issuer.token_url, "sasl.oauthbearer.client.id": CLIENT_ID,
            "sasl.oauthbearer.client.secret.file": broker.write_secret("client.secret", CLIENT_SECRET)}


def list_topics(broker, directory, properties):
    path = write_properties(directory / "client.properties", {
        "security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER",
        "ssl.ca.location": broker.authority.certificate, **properties})
    return run_mq("topic", "list", "--command-config", path, bootstrap=broker.bootstrap, check=False)


def test_a_profile_gets_one_token_for_the_brokers_and_the_registry(broker, issuer, profile):
    issuer.requests.clear()
    broker.run_mq("produce", "orders", input="one\n", profile=profile)
    assert issuer.count_requests("/token") == 1
    assert broker.run_mq("consume", "orders", "-e", "-g", "shop", profile=profile).stdout == "one\n"
    registry_url = re.search(r"registry is at (\S+)", broker.read_log())[1]
    assert broker.run_mq("schema", "list", profile={**profile, "schema.registry.url": registry_url}).stdout == ""


@pytest.mark.parametrize("properties", [
    {"sasl.login.callback.handler.class": f"{OAUTH_PACKAGE}.OAuthBearerLoginCallbackHandler",
     "sasl.jaas.config": f'{LOGIN_MODULE} clientId="{CLIENT_ID}" clientSecret="{CLIENT_SECRET}" scope="a b&c" '
                         'extension_logicalCluster="one" ssl.truststore.location="CA";'},
    {"sasl.jaas.config": f"{LOGIN_MODULE};", "sasl.oauthbearer.client.credentials.client.id": CLIENT_ID,
     "sasl.oauthbearer.client.credentials.client.secret": CLIENT_SECRET, "sasl.oauthbearer.scope": "a b&c",
     "sasl.oauthbearer.jwt.retriever.class": f"{OAUTH_PACKAGE}.ClientCredentialsJwtRetriever",
     "https.ca.location": "CA"},
    {"sasl.oauthbearer.method": "oidc", **CREDENTIALS, "sasl.oauthbearer.scope": "a b&c",
     "sasl.oauthbearer.extensions": "logicalCluster=one,identityPoolId=two", "https.ca.location": "CA"},
], ids=["jaas", "java", "librdkafka"])
def test_the_properties_of_other_clients_work(authority, broker, issuer, tmp_path, properties):
    issuer.requests.clear()
    properties = {name: value.replace("CA", str(authority.certificate)) for name, value in properties.items()}
    result = list_topics(broker, tmp_path, {**properties, TOKEN_URL: issuer.token_url})
    assert (result.returncode, result.stderr) == (0, "")
    assert ("/token", {"grant_type": "client_credentials", "scope": "a b&c"}) in issuer.requests


def test_a_token_comes_from_a_file(broker, issuer, tmp_path):
    path = tmp_path / "token"
    path.write_text(issuer.issue_token() + "\n")
    assert list_topics(broker, tmp_path, {TOKEN_URL: path.as_uri()}).returncode == 0
    path.write_text(issuer.issue_token(aud="billing"))
    result = list_topics(broker, tmp_path, {TOKEN_URL: path.as_uri()})
    assert result.returncode == 1 and "its audience is not" in result.stderr and path.read_text() not in result.stderr


def test_a_token_command_gets_its_arguments_literally_and_no_input(broker, issuer):
    script = broker.root / "config/mq/get token"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f'#!/bin/sh\ncat >"$0.input"\nprintf "%s|" "$@" >"$0.arguments"\necho {issuer.issue_token()}\n')
    script.chmod(0o700)
    profile = {"ssl.ca.location": str(broker.authority.certificate), TOKEN_COMMAND: '"./get token" $HOME "a  b" *;'}
    broker.run_mq("produce", "commands", input="record\n", profile=profile)
    assert script.with_suffix(".arguments").read_text() == "$HOME|a  b|*;|"
    assert script.with_suffix(".input").read_text() == ""


@pytest.mark.parametrize(("properties", "status", "cause"), [
    ({**CREDENTIALS, "sasl.oauthbearer.client.id": "other"}, 1, "HTTP status 401 (invalid_client)"),
    ({**CREDENTIALS, "https.ca.location": ""}, 1, "cannot get a token from https://"),
    ({TOKEN_URL: "", TOKEN_COMMAND: f"false {CLIENT_SECRET}"}, 1, "the command 'false': it exited with status 1"),
    ({TOKEN_URL: "", TOKEN_COMMAND: f"echo token: {CLIENT_SECRET}"}, 1, "expected an OAuth token"),
    ({TOKEN_URL: "", TOKEN_COMMAND: f'echo "{CLIENT_SECRET}'}, 2, "unbalanced quote"),
    ({TOKEN_URL: ""}, 2, "OAUTHBEARER needs either"),
    ({}, 2, "needs sasl.oauthbearer.client.id"),
    ({**CREDENTIALS, TOKEN_URL: "http://127.0.0.2:1/token"}, 2, "use https"),
    ({**CREDENTIALS, "sasl.oauthbearer.extensions": f"auth={CLIENT_SECRET}"}, 2, "an extension needs"),
    ({**CREDENTIALS, "sasl.oauthbearer.scopes": "a"}, 2, "did you mean 'sasl.oauthbearer.scope'"),
    ({**CREDENTIALS, "sasl.oauthbearer.assertion.file": "a"}, 2, "only the client credentials grant"),
    ({**CREDENTIALS, "sasl.login.callback.handler.class": "example.Handler"}, 2, "no Java classes"),
])
def test_an_error_names_its_cause_and_no_secret(authority, broker, issuer, tmp_path, properties, status, cause):
    result = list_topics(broker, tmp_path,
                         {TOKEN_URL: issuer.token_url, "https.ca.location": authority.certificate, **properties})
    assert result.returncode == status and cause in result.stderr and CLIENT_SECRET not in result.stderr


def test_a_running_command_outlives_its_tokens_and_an_outage_of_the_issuer(broker, issuer, profile, monkeypatch):
    monkeypatch.setattr(issuer, "token_lifetime_seconds", 1)
    issuer.requests.clear()
    lines = []
    with subprocess.Popen([MQ, "produce", "renewed"], stdin=subprocess.PIPE, text=True,
                          env={**os.environ, "MQ_BROKERS": "", **broker.make_environment(profile)}) as producer:
        def write_line():
            lines.append(f"{len(lines)}\n")
            producer.stdin.write(lines[-1])
            producer.stdin.flush()
            return issuer.count_requests("/token")

        wait_until(lambda: write_line() and broker.run_mq("consume", "renewed", "-e", check=False).stdout, "a record")
        monkeypatch.setattr(issuer, "is_available", False)
        issuer.requests.clear()
        wait_until(lambda: write_line() >= 2, "two failed renewals")
        issuer.is_available = True
    assert producer.returncode == 0
    assert broker.run_mq("consume", "renewed", "-e").stdout == "".join(lines)
