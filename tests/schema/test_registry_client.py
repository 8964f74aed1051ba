"""The commands as clients of a secured registry, and of one that responds incorrectly."""

import base64
import contextlib
import http.server
import json
import threading

import pytest
from support.mq import run_mq
from support.schema_registry import SecureRegistryCluster, make_record_schema
from support.secure import CertificateAuthority


@pytest.fixture(scope="module", name="cluster")
def start_cluster(tmp_path_factory):
    with SecureRegistryCluster(tmp_path_factory.mktemp("secure"), 1, {"log.sync": "false"}) as cluster:
        yield cluster


def make_profile(cluster, entries=None):
    url = f"https://{cluster.registry_addresses[1]}"
    return cluster.make_security_config() | {"schema.registry.url": url} | (entries or {})


def make_response(status, body):
    return f"HTTP/1.1 {status} Status\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@contextlib.contextmanager
def serve_response(response):
    """Yields the URL of a server that always sends `response`, and the Authorization header of each request."""
    authorizations = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            authorizations.append(self.headers["Authorization"])
            self.wfile.write(response)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", authorizations
        finally:
            server.shutdown()


def test_the_registry_on_a_broker_host_gets_the_tls_config_and_the_user(cluster):
    profile = make_profile(cluster)
    cluster.run_mq("schema", "register", "orders-value", "-", "--type", "avro", input=make_record_schema("id"),
                   profile=profile)
    cluster.run_mq("produce", "orders", "--value-schema", "orders-value", input='{"id":7}\n', profile=profile)
    assert cluster.run_mq("consume", "orders", "-e", "--decode", profile=profile).stdout == '{"id":7}\n'


def test_a_rejected_password_is_not_printed(cluster):
    entries = {"schema.registry.username": "admin",
               "schema.registry.password.file": cluster.write_secret("wrong.password", "incorrect-secret")}
    result = cluster.run_mq("schema", "list", profile=make_profile(cluster, entries), check=False)
    assert result.returncode != 0 and "rejected the user name or the password" in result.stderr
    assert "incorrect-secret" not in result.stderr


def test_a_certificate_of_another_authority_is_rejected(cluster, tmp_path):
    entries = {"schema.registry.ssl.ca.location": str(CertificateAuthority(tmp_path, "other").certificate)}
    result = cluster.run_mq("schema", "list", profile=make_profile(cluster, entries), check=False)
    assert result.returncode == 1 and "certificate" in result.stderr


def test_a_profile_sends_its_password_only_to_its_own_registry(tmp_path):
    (tmp_path / "mq").mkdir()
    (tmp_path / "mq/password").write_text("secret")
    with serve_response(make_response(200, "[]")) as (url, authorizations):
        profile = {"brokers": "127.0.0.1:1", "schema.registry.url": f"{url}/own", "schema.registry.username": "ann",
                   "schema.registry.password.file": "password"}
        (tmp_path / "mq/config.yaml").write_text(json.dumps({"profiles": {"production": profile}}))
        for variable in ["", f"{url}/own", f"{url}/other"]:
            run_mq("schema", "list", "--profile", "production",
                   extra_environment={"XDG_CONFIG_HOME": str(tmp_path), "MQ_SCHEMA_REGISTRY_URL": variable})
    expected_header = "Basic " + base64.b64encode(b"ann:secret").decode()
    assert authorizations == [expected_header, expected_header, None]


@pytest.mark.parametrize("response", [
    b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n["a\r\n2\r\n"]\r\n0\r\n\r\n',
    b'HTTP/1.0 200 OK\r\n\r\n["a"]',
], ids=["chunked", "without_length"])
def test_each_framing_of_a_response_is_read(response):
    with serve_response(response) as (url, _):
        assert run_mq("schema", "list", "--schema-registry-url", url).stdout == "a\n"


@pytest.mark.parametrize(("response", "expected_message"), [
    (make_response(404, "<html>Not Found</html>"), "HTTP status 404"),
    (make_response(200, "<html>\x1b[2JSign in</html>"), "unexpected response"),
    (make_response(403, '{"error_code":40301,"message":"denied\\u001b[2J"}'), "denied"),
    (make_response(200, '["a"]')[:-2], "not valid HTTP"),
], ids=["html_error", "html_success", "control_characters", "truncated"])
def test_an_incorrect_response_is_an_error(response, expected_message):
    with serve_response(response) as (url, _):
        result = run_mq("schema", "list", "--schema-registry-url", url, check=False)
    assert result.returncode == 1 and expected_message in result.stderr and "\x1b" not in result.stderr
