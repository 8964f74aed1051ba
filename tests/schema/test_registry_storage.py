"""Schemas and their ids survive failovers, compaction and mistakes with the topic _schemas."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from support.processes import wait_until
from support.schema_registry import RegistryCluster, make_record_schema

CONFIGS = {"log.sync": "false", "log.retention.check.interval.ms": "50"}


def test_the_leader_is_killed_amid_registrations(tmp_path):
    with RegistryCluster(tmp_path, 3) as cluster:
        subjects_by_id = {cluster.get_client().register_schema("first", make_record_schema("first")): "first"}
        leader = cluster.describe_topic("_schemas")[0]["leader"]
        clients = [cluster.get_client(node) for node in cluster.ids if node != leader]
        is_stopping = threading.Event()

        def register_schemas(worker_index):
            writer, reader = clients[worker_index % 2], clients[1 - worker_index % 2]
            for number in itertools.takewhile(lambda _: not is_stopping.is_set(), itertools.count()):
                subject = f"s_{worker_index}_{number}"
                schema_id = writer.register_schema(subject, make_record_schema(subject))
                assert subjects_by_id.setdefault(schema_id, subject) == subject
                assert reader.call_api("GET", f"/subjects/{subject}/versions") == [1]

        def wait_for_registrations():
            count = len(subjects_by_id) + 40
            wait_until(lambda: len(subjects_by_id) >= count or any(task.done() for task in tasks), "registrations", 60)

        with ThreadPoolExecutor() as executor:
            tasks = [executor.submit(register_schemas, index) for index in range(4)]
            try:
                wait_for_registrations()
                cluster.kill_nodes(leader)
                wait_for_registrations()
                cluster.start_nodes(leader)
                wait_for_registrations()
            finally:
                is_stopping.set()
        for task in tasks:
            task.result()
        for node in cluster.ids:
            entries = cluster.get_client(node).call_api("GET", "/schemas")
            assert {entry["id"]: entry["subject"] for entry in entries} == subjects_by_id


def test_a_large_schema_is_forwarded_whole(tmp_path):
    schema = make_record_schema(*(f"field_{index}" for index in range(3000)))
    with RegistryCluster(tmp_path, 2, CONFIGS) as cluster:
        for node in cluster.ids:
            client = cluster.get_client(node)
            assert client.call_api("GET", f"/schemas/ids/{client.register_schema(node, schema)}")["schema"] == schema


def test_a_deleted_id_is_not_reused_after_compaction_and_a_restart(tmp_path):
    with RegistryCluster(tmp_path, 1, CONFIGS) as cluster:
        client = cluster.get_client()
        deleted_id = client.register_schema("s", '"int"')
        cluster.run_mq("config", "set", "--topic", "_schemas", "segment.ms=1", "min.cleanable.dirty.ratio=0")
        client.call_api("DELETE", "/subjects/s")
        client.call_api("DELETE", "/subjects/s?permanent=true")

        def is_compacted():
            client.call_api("PUT", "/config", {"compatibility": "FULL"})
            return "guid" not in cluster.run_mq("consume", "_schemas", "-e").stdout

        wait_until(is_compacted, "the compaction of _schemas")
        cluster.restart_nodes()
        assert client.register_schema("s", '"long"') == deleted_id + 1


def test_a_permanent_deletion_holds_if_its_tombstone_expires_before_the_next_request(tmp_path):
    with RegistryCluster(tmp_path, 1, CONFIGS) as cluster:
        client = cluster.get_client()
        client.register_schema("s", '"int"')
        cluster.run_mq("config", "set", "--topic", "_schemas", "segment.ms=1", "min.cleanable.dirty.ratio=0",
                       "delete.retention.ms=0", "max.compaction.lag.ms=1")
        client.call_api("DELETE", "/subjects/s")
        client.call_api("DELETE", "/subjects/s?permanent=true")
        wait_until(lambda: "SCHEMA" not in cluster.run_mq("consume", "_schemas", "-e", "-f", "json").stdout,
                   "the removal of the tombstone")
        assert client.call_api("GET", "/subjects?deleted=true") == []


def test_a_broker_without_the_registry_protects_the_topic_too(tmp_path):
    with RegistryCluster(tmp_path, 3, CONFIGS) as cluster:
        cluster.get_client().register_schema("s", '"int"')
        cluster.is_registry_enabled = False
        for node in (1, 2):
            cluster.stop_nodes(node)
            cluster.start_nodes(node)
        wait_until(lambda: len(cluster.describe_topic("_schemas")[0]["isr"]) == 3, "all replicas to be in sync")
        cluster.stop_nodes(3)
        assert "cannot be deleted" in cluster.run_mq("topic", "delete", "_schemas", check=False).stderr
        assert "cannot write" in cluster.run_mq("produce", "_schemas", "-k", "k", input="v\n", check=False).stderr


def test_the_topic_is_protected_while_the_registry_is_on(tmp_path):
    with RegistryCluster(tmp_path, 1, CONFIGS) as cluster:
        assert cluster.run_mq("topic", "create", "_schemas", check=False).returncode != 0
        schema_id = cluster.get_client().register_schema("s", '"int"')
        for command, message in [("topic delete _schemas", "cannot be deleted"),
                                 ("topic alter _schemas --partitions 2", "cannot be changed"),
                                 ("config set --topic _schemas cleanup.policy=delete", "must be compact"),
                                 ("config unset --topic _schemas cleanup.policy", "must be compact"),
                                 ("produce _schemas --key k", "cannot write")]:
            result = cluster.run_mq(*command.split(), input="garbage\n", check=False)
            assert result.returncode != 0 and message in result.stderr, result
        assert cluster.get_client().call_api("GET", "/subjects/s/versions/1")["id"] == schema_id


def test_a_topic_that_was_filled_while_the_registry_was_off_is_served(tmp_path):
    key = {"subject": "s", "version": 3, "magic": 1, "keytype": "SCHEMA"}
    value = {"subject": "s", "version": 3, "id": 41, "schema": '{"type": "int"}', "deleted": False}
    records = [{"key": "garbage", "value": "garbage"}, {"key": json.dumps(key), "value": json.dumps(value)}]
    cluster = RegistryCluster(tmp_path, 1, CONFIGS)
    cluster.is_registry_enabled = False
    with cluster:
        cluster.run_mq("produce", "_schemas", "-f", "json", input="\n".join(map(json.dumps, records)))
        cluster.restart_nodes()
        client = cluster.get_client()
        assert client.register_schema("s", '"int"') == 41
        assert "skips offset 0 of _schemas" in cluster.read_log()
        status, error = client.send_request("POST", "/subjects/s/versions", {"schema": '"long"'})
        assert status == 500 and "cleanup.policy is delete" in error["message"]
        cluster.run_mq("config", "set", "--topic", "_schemas", "cleanup.policy=compact")
        assert client.register_schema("s", '"long"') == 42


def test_an_imported_schema_may_have_invalid_names_and_defaults(tmp_path):
    schema = make_record_schema({"name": "first-name", "type": "string", "default": None},
                                {"name": "weight", "type": "float", "default": []}, name="my-app.User")
    with RegistryCluster(tmp_path) as cluster:
        client = cluster.get_client()
        assert client.get_error_code("POST", "/subjects/users-value/versions", {"schema": schema}) == 42201
        client.call_api("PUT", "/mode/users-value", {"mode": "IMPORT"})
        client.register_schema("users-value", schema, id=7)
        client.call_api("PUT", "/mode/users-value", {"mode": "READWRITE"})
        assert client.register_schema("users-value", schema) == 7

        url_flags = ["--schema-registry-url", cluster.registry_addresses[1]]
        record = '{"first-name":"Ann","weight":1.5}\n'
        result = cluster.run_mq("produce", "users", "--value-schema", "users-value", *url_flags,
                                input=record + '{"weight":1}', check=False)
        assert result.returncode == 2 and "its default is invalid" in result.stderr
        assert cluster.run_mq("consume", "users", "-e", "--decode", *url_flags).stdout == record
