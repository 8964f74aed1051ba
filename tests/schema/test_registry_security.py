"""The registry uses the broker's TLS, users and ACLs, also for requests that are forwarded to the leader."""

import ssl

import pytest
from support.schema_registry import SecureRegistryCluster, make_record_schema
from support.secure import ADMIN_PASSWORD


@pytest.fixture(scope="module", name="cluster")
def start_cluster(tmp_path_factory):
    with SecureRegistryCluster(tmp_path_factory.mktemp("secure"), 2, {"log.sync": "false"}) as cluster:
        yield cluster


def connect_as(cluster, user, password, node=1):
    context = ssl.create_default_context(cafile=cluster.authority.certificate)
    return cluster.get_client(node, credentials=user and (user, password), tls_context=context)


def test_tls_and_a_password_are_required(cluster):
    assert cluster.get_client().get_error_code("GET", "/subjects") == 400
    connect_as(cluster, "admin", ADMIN_PASSWORD).call_api("GET", "/subjects")
    for user, password in [(None, None), ("admin", "wrong"), ("unknown", ADMIN_PASSWORD)]:
        assert connect_as(cluster, user, password).get_error_code("GET", "/subjects") == 401


def test_a_replaced_password_is_not_served_from_the_cache(cluster):
    cluster.add_user("carol", "first password")
    assert connect_as(cluster, "carol", "first password").call_api("GET", "/subjects") == []
    cluster.add_user("carol", "second password")
    assert connect_as(cluster, "carol", "first password").get_error_code("GET", "/subjects") == 401
    assert connect_as(cluster, "carol", "second password").call_api("GET", "/subjects") == []


@pytest.mark.parametrize("node", [1, 2])
def test_the_acls_of_a_topic_govern_its_subjects(cluster, node):
    admin = connect_as(cluster, "admin", ADMIN_PASSWORD)
    hidden_id = admin.register_schema("salaries-value", make_record_schema("amount", name="Salary"))
    cluster.add_user("writer", "writer password", "--topic orders --operation write")
    cluster.add_user("reader", "reader password", "--topic orders --operation read")
    writer, reader = (connect_as(cluster, user, f"{user} password", node) for user in ["writer", "reader"])

    schema_id = writer.register_schema("orders-value", '"int"')
    assert reader.call_api("GET", f"/schemas/ids/{schema_id}")["schema"] == '"int"'
    assert reader.call_api("GET", "/subjects") == ["orders-value"]
    assert [entry["id"] for entry in reader.call_api("GET", "/schemas")] == [schema_id]
    assert reader.get_error_code("POST", "/subjects/orders-key/versions", {"schema": '"int"'}) == 40301
    reference = {"name": "Salary", "subject": "salaries-value", "version": 1}
    for request in [("GET", f"/schemas/ids/{hidden_id}"), ("GET", "/subjects/salaries-value/versions/1"),
                    ("DELETE", "/subjects/orders-value"), ("PUT", "/config/orders-value", {"compatibility": "NONE"}),
                    ("PUT", "/config", {"compatibility": "NONE"}), ("PUT", "/mode", {"mode": "READONLY"}),
                    ("POST", "/subjects/orders-key/versions", {"schema": '"Salary"', "references": [reference]})]:
        assert writer.get_error_code(*request) == 40301


def test_a_client_certificate_identifies_the_user(tmp_path):
    configs = {"security.protocol": "SSL", "ssl.client.auth": "required", "super.users": "User:CN=operator"}
    with SecureRegistryCluster(tmp_path, 1, configs) as cluster:
        for name, expected_status in [("operator", 200), ("guest", 403)]:
            context = ssl.create_default_context(cafile=cluster.authority.certificate)
            context.load_cert_chain(cluster.authority.issue_certificate(name))
            status, _ = cluster.get_client(tls_context=context).send_request("PUT", "/mode", {"mode": "READWRITE"})
            assert status == expected_status
