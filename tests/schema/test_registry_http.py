"""The registry's HTTP server, its limits, and how it is started."""

import json
import re
import socket

import pytest
from support.mq import MQ, run_mq
from support.schema_registry import MEDIA_TYPE, RegistryClient, RegistryCluster, make_record_schema


@pytest.fixture(scope="module", name="client")
def start_registry(tmp_path_factory):
    with RegistryCluster(tmp_path_factory.mktemp("registry"), configs={"log.sync": "false"}) as cluster:
        yield cluster.get_client()


def open_socket(client):
    return socket.create_connection((client.address.hostname, client.address.port), timeout=30)


def test_one_connection_serves_chunked_and_plain_requests(client):
    connection = client.open_connection()
    body = json.dumps({"schema": make_record_schema("a")}).encode()
    connection.request("POST", "/subjects/a%2Fb%20c/versions", iter([body[:9], body[9:]]), client.headers)
    schema_id = json.loads(connection.getresponse().read())["id"]
    first_socket = connection.sock
    connection.request("GET", f"/schemas/ids/{schema_id}/subjects")
    response = connection.getresponse()
    assert (response.getheader("Content-Type"), json.loads(response.read())) == (MEDIA_TYPE, ["a/b c"])
    assert connection.sock is first_socket
    connection.close()


def test_expect_continue_and_pipelining(client):
    body = b'{"compatibility":"FULL"}'
    with open_socket(client) as connection, connection.makefile("rb") as responses:
        connection.sendall(b"PUT /config/p HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body))
        assert responses.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(body + b"GET /config/p HTTP/1.1\r\nConnection: close\r\n\r\n")
        output = responses.read()
    assert output.count(b"200 OK") == 2 and output.endswith(b'{"compatibilityLevel":"FULL"}')


def test_unknown_paths_methods_and_media_types(client):
    assert client.get_error_code("GET", "/associations/resources/-/orders?resourceType=topic") == 404
    assert client.get_error_code("PUT", "/subjects") == 405
    assert client.get_error_code("GET", "/subjects", headers={"Accept": "text/html"}) == 406
    assert client.get_error_code("GET", "/subjects/%zz/versions") == 400
    assert client.get_error_code("POST", "/subjects/%ff/versions", {"schema": '"int"'}) == 400
    assert client.get_error_code("POST", "/subjects/a%0A/versions", {"schema": '"int"'}) == 42208


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_may_have_a_byte_order_mark(client, encoding):
    schema = json.dumps({"type": "enum", "name": "E", "symbols": ["A"], "doc": "é"}, ensure_ascii=False)
    body = json.dumps({"schema": schema}, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)
    client.call_api("POST", f"/subjects/{encoding}/versions", body)
    assert json.loads(client.call_api("GET", f"/subjects/{encoding}/versions/1")["schema"])["doc"] == "é"


def test_a_web_page_cannot_register_a_schema(client):
    request = ("POST", "/subjects/page/versions", {"schema": '"int"'})
    assert client.get_error_code(*request, headers={"Origin": "http://127.0.0.1:1"}) == 403
    assert client.get_error_code(*request, headers={"Content-Type": "text/plain"}) == 415
    assert "page" not in client.call_api("GET", "/subjects")


def test_limits_are_named(client):
    for schema, status, limit in [("x" * (5 << 20), 413, "4194304"), ('"int"' + " " * (1 << 20), 422, "1048576"),
                                  ("[" * 1000 + "]" * 1000, 422, "64")]:
        actual_status, error = client.send_request("POST", "/subjects/limits/versions", {"schema": schema})
        assert actual_status == status and limit in error["message"]
    assert client.get_error_code("GET", "/subjects", headers={"X-Large": "x" * 9000}) == 431


def test_protobuf_is_returned_and_found_as_a_descriptor(client):
    text = 'syntax = "proto3"; package shop; message Order { int64 id = 1; }'
    schema_id = client.register_schema("proto", text, schemaType="PROTOBUF")
    descriptor = client.call_api("GET", f"/schemas/ids/{schema_id}?format=serialized")["schema"]
    assert "message" not in descriptor
    version = client.call_api("POST", "/subjects/proto", {"schemaType": "PROTOBUF", "schema": descriptor})
    assert version["id"] == schema_id


def test_a_command_gets_the_urls_and_reads_create_no_topic():
    script = f"""echo $SCHEMA_REGISTRY_URL $MQ_SCHEMA_REGISTRY_URL
                 curl -sS --noproxy '*' $SCHEMA_REGISTRY_URL/subjects
                 "{MQ}" topic list"""
    output = run_mq("broker", "--cluster", 2, "--schema-registry", "--", "sh", "-c", script).stdout
    assert re.fullmatch(r"(http://127\.0\.0\.1:\d+) \1,http://127\.0\.0\.1:\d+\n\[\]", output)


def test_a_detached_cluster_keeps_its_registry_through_a_restart(tmp_path):
    def start_cluster(*flags):
        messages = run_mq("broker", "--detach", "--data-dir", tmp_path, *flags).stderr
        return [RegistryClient(url) for url in re.search(r"registry is at (\S+)", messages)[1].split(",")]

    try:
        clients = start_cluster("--cluster", 2, "--listen", "127.0.0.1:0", "--schema-registry", "--set=log.sync=false")
        schema_id = clients[0].register_schema("s", '"int"')
        run_mq("broker", "--stop", "--data-dir", tmp_path)
        assert start_cluster()[1].call_api("GET", "/subjects/s/versions/1")["id"] == schema_id
    finally:
        run_mq("broker", "--stop", "--data-dir", tmp_path, check=False)


def test_listening_beyond_loopback_needs_authentication():
    result = run_mq("broker", "--set", "schema.registry.listen=0.0.0.0:0", "--", "true", check=False)
    assert result.returncode == 2 and "schema.registry.listen" in result.stderr and "--insecure" in result.stderr
