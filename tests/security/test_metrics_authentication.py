"""If authentication is enabled, /metrics requires credentials and the health checks do not."""

import base64
import http.client
import re
import socket
import ssl

import pytest

from support.processes import wait_until
from support.secure import ADMIN_PASSWORD, SecureCluster

METRICS_CONFIG = {"metrics.listen": "127.0.0.1:0"}


def get_metrics_address(brokers):
    return wait_until(lambda: re.findall(r"http://([\d.:]+)", brokers.read_log()), "the metrics port")[-1]


def make_authorization(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def make_tls_context(brokers, certificate=None):
    context = ssl.create_default_context(cafile=brokers.authority.certificate)
    if certificate:
        context.load_cert_chain(certificate)
    return context


def send_request(brokers, path="/metrics", authorization=None, tls_context=None):
    """Returns the status code and the body."""
    address = get_metrics_address(brokers)
    connection = (http.client.HTTPSConnection(address, timeout=20, context=tls_context) if tls_context
                  else http.client.HTTPConnection(address, timeout=20))
    try:
        connection.request("GET", path, headers={"authorization": authorization} if authorization else {})
        response = connection.getresponse()
        assert (response.status == 401) == response.getheader("WWW-Authenticate", "").startswith("Basic ")
        return response.status, response.read().decode()
    finally:
        connection.close()


def find_resource_names(page):
    return set(re.findall(r'(?:topic|group)="([^_"]+)"', page))


ADMIN_AUTHORIZATION = make_authorization("admin", ADMIN_PASSWORD)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with SecureCluster(tmp_path_factory.mktemp("broker"), configs=METRICS_CONFIG) as brokers:
        for topic in ("orders", "salaries"):
            brokers.run_mq("produce", topic, input="x\n")
            brokers.run_mq("consume", topic, "-e", "-g", f"{topic}-group")
        yield brokers


@pytest.mark.parametrize("uses_tls", [False, True], ids=["http", "https"])
def test_metrics_require_a_password_and_health_checks_do_not(broker, uses_tls):
    context = make_tls_context(broker) if uses_tls else None
    for authorization in (None, make_authorization("admin", "wrong"), make_authorization("nobody", ""),
                          make_authorization("", ""), "Basic !", "Basic YWRtaW4=", "Bearer " + ADMIN_PASSWORD):
        status, body = send_request(broker, "/metrics?x=/healthz", authorization, context)
        assert status == 401 and "orders" not in body
    status, page = send_request(broker, "/metrics", ADMIN_AUTHORIZATION, context)
    assert status == 200 and find_resource_names(page) == {"orders", "orders-group", "salaries", "salaries-group"}
    assert not re.search(r"^mq_refused_logins_total 0$", page, re.MULTILINE)
    for path in ("/healthz", "/readyz"):
        assert send_request(broker, path, tls_context=context)[0] == 200


def test_metrics_include_only_resources_that_the_user_may_describe(broker):
    authorization = make_authorization("scraper", "pass:word")
    broker.add_user("scraper", "pass:word")
    for acl, expected_names in [
            (None, set()),
            ("--topic orders", {"orders"}),
            ("--group salaries-group", {"orders"}),
            ("--group orders-group", {"orders", "orders-group"}),
            ("--cluster", {"orders", "orders-group", "salaries", "salaries-group"})]:
        if acl:
            broker.run_mq("acl", "add", "--user", "scraper", "--operation", "describe", *acl.split())
        status, page = send_request(broker, authorization=authorization)
        assert (status, find_resource_names(page)) == (200, expected_names) and "\nmq_ready 1\n" in page
    broker.run_mq("user", "delete", "scraper")
    assert send_request(broker, authorization=authorization)[0] == 401


def test_a_large_page_arrives_complete_over_tls(broker):
    topic = "_" * 240
    broker.create_topic(topic, 1000)
    wait_until(lambda: send_request(broker, "/metrics", ADMIN_AUTHORIZATION,
                                    make_tls_context(broker))[1].count(topic) == 2000,
               "the samples of all partitions", poll_interval=0.5)


def test_incomplete_tls_handshakes_do_not_block_health_checks(broker):
    connections = [socket.create_connection(get_metrics_address(broker).split(":")) for _ in range(100)]
    for connection in connections:
        connection.sendall(b"\x16\x03")
    assert send_request(broker, "/healthz")[0] == 200
    for connection in connections:
        connection.close()


def test_a_client_certificate_authenticates(tmp_path):
    configs = {"security.protocol": "SSL", "ssl.client.auth": "requested", "super.users": "User:CN=boss"}
    with SecureCluster(tmp_path, configs=configs | METRICS_CONFIG) as brokers:
        certificate = brokers.authority.issue_certificate("boss")
        assert send_request(brokers)[0] == send_request(brokers, tls_context=make_tls_context(brokers))[0] == 401
        assert send_request(brokers, tls_context=make_tls_context(brokers, certificate))[0] == 200


def test_the_admin_reads_metrics_while_the_broker_waits_for_a_quorum(tmp_path):
    brokers = SecureCluster(tmp_path, 3, METRICS_CONFIG)
    try:
        brokers.launch_nodes(1)
        assert send_request(brokers)[0] == 401
        assert "\nmq_has_controller 0\n" in send_request(brokers, authorization=ADMIN_AUTHORIZATION)[1]
        assert send_request(brokers, authorization=make_authorization("nobody", "x"))[0] == 503
    finally:
        brokers.kill_nodes()
