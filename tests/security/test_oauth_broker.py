"""OAUTHBEARER in the broker, and bearer tokens on its HTTP endpoints."""

import hmac
import http.client
import json
import re
import time

import pytest
from joserfc import jwk

from support.mq import run_mq
from support.oauth import (
    AUDIENCE,
    CLIENT_ID,
    OAUTH_PACKAGE,
    Issuer,
    authenticate_bearer,
    encode_part,
    make_broker_configs,
    remove_signature,
)
from support.processes import wait_until
from support.secure import CertificateAuthority, SecureCluster
from support.stores import write_properties
from support.wire import RequestClient

TOPIC_AUTHORIZATION_FAILED = 29
CURVES = {"ES256": "P-256", "ES384": "P-384", "ES512": "P-521"}
RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
REQUIRED_CONFIGS = {"sasl.enabled.mechanisms": "OAUTHBEARER", "sasl.oauthbearer.expected.issuer": "issuer",
                    "sasl.oauthbearer.expected.audience": AUDIENCE}
JWKS_URL = "sasl.oauthbearer.jwks.endpoint.url"


def make_broker(directory, issuer, configs=None):
    return SecureCluster(directory, 1, {"security.protocol": "SASL_PLAINTEXT", **make_broker_configs(issuer),
                                        **(configs or {})})


def authenticate(broker, token, **options):
    with RequestClient(broker.bootstrap) as connection:
        return authenticate_bearer(connection, token, **options)


def is_accepted(broker, token):
    return isinstance(authenticate(broker, token), int)


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as server:
        server.keys |= {"rsa": jwk.RSAKey.generate_key(2048),
                        **{name: jwk.ECKey.generate_key(curve) for name, curve in CURVES.items()},
                        **{curve: jwk.OKPKey.generate_key(curve) for curve in ("Ed25519", "Ed448")}}
        yield server


@pytest.fixture(scope="module")
def broker(issuer, tmp_path_factory):
    configs = {"super.users": "User:admin;User:ANONYMOUS;User:boss", "metrics.listen": "127.0.0.1:0",
               "schema.registry.listen": "127.0.0.1:0"}
    with make_broker(tmp_path_factory.mktemp("oauth"), issuer, configs) as cluster:
        cluster.run_mq("acl", "add", "--user", CLIENT_ID, "--operation", "all", "--topic", "shop-", "--prefix")
        yield cluster


@pytest.mark.filterwarnings("ignore:EdDSA is deprecated")
@pytest.mark.parametrize(("key_id", "algorithm"), [
    *(("rsa", name) for name in RSA_ALGORITHMS), *((name, name) for name in CURVES), ("Ed25519", "Ed25519"),
    ("Ed448", "Ed448"), ("Ed25519", "EdDSA")])
def test_each_algorithm_verifies_only_the_signed_claims(broker, issuer, key_id, algorithm):
    token = issuer.issue_token(key_id, algorithm, aud=["billing", AUDIENCE])
    assert 3_000_000 < authenticate(broker, token) <= 3_600_000
    header, _, signature = token.split(".")
    other_payload = issuer.issue_token(sub="boss").split(".")[1]
    assert authenticate(broker, f"{header}.{other_payload}.{signature}") == "invalid token: its signature is wrong"


@pytest.mark.parametrize(("claims", "cause"), [
    ({"exp": 1}, "it has expired"),
    ({"exp": None}, "no numeric claim 'exp'"),
    ({"nbf": 2**40}, "not valid yet"),
    ({"aud": "billing"}, "its audience is not"),
    ({"iss": "other"}, "its issuer is 'other'"),
    ({"sub": "admin"}, "'admin' is reserved"),
    ({"sub": "ANONYMOUS"}, "'ANONYMOUS' is reserved"),
])
def test_a_token_with_invalid_claims_is_rejected_and_not_logged(broker, issuer, claims, cause):
    token = issuer.issue_token(**claims)
    with RequestClient(broker.bootstrap) as connection:
        assert cause in authenticate_bearer(connection, token)
        assert connection.receive_response() is None
    assert not any(part in broker.read_log() for part in token.split("."))


def test_a_token_without_an_asymmetric_signature_is_rejected(broker, issuer):
    token = issuer.issue_token()
    assert authenticate(broker, remove_signature(token)) == "invalid token: it is unsigned"
    signed_text = f"{encode_part({'alg': 'HS256', 'kid': 'rsa'})}.{token.split('.')[1]}"
    signature = hmac.digest(issuer.keys["rsa"].as_pem(private=False), signed_text.encode(), "sha256")
    assert "its algorithm is not" in authenticate(broker, f"{signed_text}.{encode_part(signature)}")
    assert "signature is wrong" in authenticate(broker, issuer.issue_token("rsa", key=issuer.keys["first"]))


def test_the_subject_is_the_principal(broker, issuer):
    for subject, topic, expected_code in [(CLIENT_ID, "shop-a", 0), (CLIENT_ID, "other", TOPIC_AUTHORIZATION_FAILED),
                                          ("broker", "other", TOPIC_AUTHORIZATION_FAILED), ("boss", "other", 0)]:
        with RequestClient(broker.bootstrap) as connection:
            assert authenticate_bearer(connection, issuer.issue_token(sub=subject), subject) > 0
            assert connection.create_topic(topic) == expected_code
    assert "authorization id" in authenticate(broker, issuer.issue_token(), authorization_id="boss")


@pytest.mark.parametrize(("log_text", "path"), [("metrics are", "/metrics"), ("registry is", "/subjects")])
def test_the_http_endpoints_take_a_bearer_token(broker, issuer, log_text, path):
    def send_request(token):
        connection = http.client.HTTPConnection(re.search(f"{log_text} at http://([\\d.:]+)", broker.read_log())[1])
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    assert send_request(issuer.issue_token())[0] == 200
    status, body = send_request(issuer.issue_token(exp=1))
    assert status == 401 and "it has expired" in body
    assert send_request(issuer.issue_token(sub="admin"))[0] == 401


def test_keys_rotate_and_outlast_an_outage_of_the_issuer(tmp_path):
    authority = CertificateAuthority(tmp_path / "issuer")
    with (Issuer(authority.issue_certificate("issuer")) as issuer,
          make_broker(tmp_path, issuer, {"https.ca.location": authority.certificate}) as broker):
        first_token = issuer.issue_token()
        wait_until(lambda: is_accepted(broker, first_token), "the first key")
        issuer.is_available = False
        issuer.keys = {"second": jwk.ECKey.generate_key("P-256")}
        # The broker disconnects, so that the client retries a token that may be valid.
        assert authenticate(broker, issuer.issue_token("second")) is None
        wait_until(lambda: "HTTP status 503" in broker.read_log(), "the failed refresh")
        assert is_accepted(broker, first_token)
        issuer.is_available = True
        wait_until(lambda: is_accepted(broker, issuer.issue_token("second")), "the second key")
        assert "no key of the issuer" in wait_until(lambda: authenticate(broker, first_token), "the rejection")


def test_an_issuer_with_an_untrusted_certificate_supplies_no_keys(tmp_path):
    certificate = CertificateAuthority(tmp_path / "issuer").issue_certificate("issuer")
    with Issuer(certificate) as issuer, make_broker(tmp_path, issuer) as broker:
        wait_until(lambda: "cannot load the OAuth issuer's keys" in broker.read_log(), "the failed refresh")
        assert issuer.requests == []


def test_a_key_file_with_a_byte_order_mark_and_another_subject_claim(tmp_path, issuer):
    path = tmp_path / "key set.json"
    path.write_text(json.dumps(issuer.get_key_set()), encoding="utf-8-sig")
    configs = {JWKS_URL: path.as_uri(), "sasl.oauthbearer.sub.claim.name": "azp",
               "sasl.oauthbearer.clock.skew.seconds": 600}
    with make_broker(tmp_path, issuer, configs) as broker:
        assert 0 < authenticate(broker, issuer.issue_token(azp="app", exp=time.time() - 60)) <= 540_000
        assert "its claim 'azp'" in authenticate(broker, issuer.issue_token())


@pytest.mark.parametrize(("configs", "cause"), [
    ({}, f"OAUTHBEARER needs {JWKS_URL}"),
    ({JWKS_URL: "file:/dev/null", "sasl.oauthbearer.expected.issuer": ""}, "needs sasl.oauthbearer.expected.issuer"),
    ({JWKS_URL: "file:/dev/null", "sasl.oauthbearer.expected.audience": ","}, "expected.audience"),
    ({JWKS_URL: "file:/dev/null"}, "expected a JWKS"),
    ({JWKS_URL: "file:keys.json"}, "absolute path"),
    ({JWKS_URL: "http://127.0.0.2:1/jwks"}, "use https"),
    ({JWKS_URL: "https://a:s3cret@127.0.0.1:1/jwks"}, "without a user or a password"),
    ({"sasl.enabled.mechanisms": "PLAIN"}, "lacks OAUTHBEARER"),
])
def test_invalid_configs_are_rejected(tmp_path, configs, cause):
    configs = {"security.protocol": "SASL_PLAINTEXT", "super.users": "User:boss", **REQUIRED_CONFIGS, **configs}
    result = run_mq("broker", "--data-dir", tmp_path, *(f"--set={name}={value}" for name, value in configs.items()),
                    "--", "true", check=False)
    assert result.returncode == 2 and cause in result.stderr and "s3cret" not in result.stderr


@pytest.mark.parametrize(("content", "cause"), [
    (b'{"keys": [\n{},\n]}', "invalid JSON at line 3"), ('{"keys": []}'.encode("utf-16"), "is it UTF-16?")])
def test_a_malformed_key_file_is_rejected_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "keys.json"
    path.write_bytes(content)
    test_invalid_configs_are_rejected(tmp_path / "data", {JWKS_URL: path.as_uri()}, cause)


def test_server_properties_take_the_prefixes_of_a_listener(tmp_path, issuer):
    prefix = "listener.name.sasl_plaintext.oauthbearer."
    path = write_properties(tmp_path / "server.properties", {
        "log.dirs": tmp_path / "data", "listeners": "SASL_PLAINTEXT://127.0.0.1:0", "super.users": "User:boss",
        **REQUIRED_CONFIGS, "listener.name.sasl_plaintext.sasl.oauthbearer.expected.issuer": issuer.url,
        prefix + JWKS_URL: issuer.jwks_url, prefix + "connections.max.reauth.ms": 60000,
        prefix + "sasl.jaas.config": f"{OAUTH_PACKAGE}.OAuthBearerLoginModule required;",
        prefix + "sasl.server.callback.handler.class": f"{OAUTH_PACKAGE}.OAuthBearerValidatorCallbackHandler"})
    result = run_mq("broker", "--config", path, "--detach")
    try:
        with RequestClient(result.stdout.strip()) as connection:
            assert authenticate_bearer(connection, issuer.issue_token()) == 60000
        assert "jwks" not in result.stderr
    finally:
        run_mq("broker", "--config", path, "--stop")
