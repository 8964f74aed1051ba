"""An injected error has the position of an authorization error, in every version of every API."""

import pytest

from security.test_authorization import (AUTHORIZATION_RULES, HIDDEN_NAME, VERSIONS_WITHOUT_ERROR_CODE, VISIBLE_NAME,
                                         AuthorizationFixture)
from support.codec import collect_error_codes
from support.secure import ADMIN_PASSWORD

pytestmark = pytest.mark.peers  # The requests are encoded by the Java client's specifications.

INJECTED_ERROR, FETCH_SESSION_ID_NOT_FOUND = 44, 70


@pytest.fixture
def broker(tmp_path):
    brokers = AuthorizationFixture(tmp_path)
    brokers.configs["fault-injection"] = "true"
    with brokers:
        brokers.populate_cluster()
        yield brokers


def add_error(broker, *flags, **options):
    return broker.run_mq("fault", "add", "--error", INJECTED_ERROR, "--client-id", "test", *flags, **options)


def list_error_paths(value, path=()):
    """Returns the path of each error code other than 0."""
    if not isinstance(value, dict | list):
        return [path] if str(path[-1]).endswith("ErrorCode") and value else []
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return [error_path for key, child in children for error_path in list_error_paths(child, (*path, key))]


def test_every_api_returns_the_error_and_executes_nothing(broker):
    initial_contents = broker.read_contents()
    with broker.open_connection("admin", ADMIN_PASSWORD) as connection, broker.open_connection("idle") as denied:
        for api, (authorization_error, _, fields) in AUTHORIZATION_RULES.items():
            versions = [version for version in broker.get_versions(api)
                        if (api, version) not in VERSIONS_WITHOUT_ERROR_CODE]
            denials = {version: broker.send_request(denied, api, version, fields)
                       for version in versions if authorization_error}
            add_error(broker, "--api", api, "--count", len(versions))
            for version in versions:
                response = broker.send_request(connection, api, version, fields)
                assert collect_error_codes(response) - {0} == {INJECTED_ERROR}, (api, version, response)
                expected_paths = list_error_paths(denials[version]) if denials else [("ErrorCode",)]
                assert list_error_paths(response) == expected_paths, (api, version)
    assert broker.read_contents() == initial_contents


@pytest.mark.parametrize("flag, expected_apis", [
    ("--topic", """Produce Fetch ListOffsets Metadata DescribeTopicPartitions OffsetForLeaderEpoch DescribeProducers
        DeleteRecords CreatePartitions DescribeConfigs AlterConfigs OffsetCommit OffsetFetch OffsetDelete DeleteTopics
        AddPartitionsToTxn TxnOffsetCommit WriteTxnMarkers ElectLeaders AlterPartitionReassignments
        ShareFetch ShareAcknowledge DescribeShareGroupOffsets AlterShareGroupOffsets DeleteShareGroupOffsets"""),
    ("--group", """FindCoordinator JoinGroup SyncGroup Heartbeat LeaveGroup ConsumerGroupHeartbeat DescribeGroups
        ConsumerGroupDescribe OffsetCommit OffsetFetch OffsetDelete DeleteGroups AddOffsetsToTxn TxnOffsetCommit
        ShareGroupHeartbeat ShareGroupDescribe ShareFetch ShareAcknowledge DescribeShareGroupOffsets
        AlterShareGroupOffsets DeleteShareGroupOffsets StreamsGroupHeartbeat StreamsGroupDescribe
        StreamsGroupTopologyDescriptionUpdate"""),
], ids=["topic", "group"])
def test_a_filter_matches_each_request_that_names_its_resource(broker, flag, expected_apis):
    add_error(broker, flag, "absent")
    add_error(broker, flag, VISIBLE_NAME)
    matched_apis = []
    with broker.open_connection("admin", ADMIN_PASSWORD) as connection:
        for api, (_, _, fields) in AUTHORIZATION_RULES.items():
            if api.startswith("Sasl"):
                continue
            results = {INJECTED_ERROR in collect_error_codes(broker.send_request(connection, api, version, fields))
                       for version in broker.get_versions(api)}
            assert len(results) == 1, api
            matched_apis += [api] * results.pop()
    assert sorted(matched_apis) == sorted(expected_apis.split())
    assert broker.run_mq("fault", "list").stdout.splitlines()[0].endswith("\t0")


def test_the_other_items_of_a_request_are_executed(broker):
    def get_errors(items, key):
        return {item[key]: max(collect_error_codes(item)) for item in items}

    names = [VISIBLE_NAME, HIDDEN_NAME]
    expected_errors = {VISIBLE_NAME: INJECTED_ERROR, HIDDEN_NAME: 0}
    offset_topics = [{"Name": name, "PartitionIndexes": [0]} for name in names]
    with broker.open_connection("admin", ADMIN_PASSWORD) as connection:
        add_error(broker, "--topic", VISIBLE_NAME)
        response = broker.send_request(connection, "Metadata", 12, {"Topics": [{"Name": name} for name in names]})
        assert get_errors(response["Topics"], "Name") == expected_errors and response["Brokers"]
        response = broker.send_request(connection, "Metadata", 12, {"Topics": None})
        assert get_errors(response["Topics"], "Name").items() >= expected_errors.items()
        response = broker.send_request(connection, "OffsetFetch", 7, {"GroupId": HIDDEN_NAME, "Topics": offset_topics})
        assert get_errors(response["Topics"], "Name") == expected_errors
        group, = broker.send_request(connection, "OffsetFetch", 9,
                                     {"Groups": [{"GroupId": HIDDEN_NAME, "Topics": offset_topics}]})["Groups"]
        assert get_errors(group["Topics"], "Name") == expected_errors
        add_error(broker, "--group", VISIBLE_NAME)
        response = broker.send_request(connection, "DescribeGroups", 5, {"Groups": names})
        assert get_errors(response["Groups"], "GroupId") == expected_errors


def test_a_fault_reaches_the_partitions_of_a_fetch_session(broker):
    full_fetch = {**AUTHORIZATION_RULES["Fetch"][2], "SessionEpoch": 0}
    with broker.open_connection("admin", ADMIN_PASSWORD) as connection:
        session_id = broker.send_request(connection, "Fetch", 16, full_fetch)["SessionId"]
        add_error(broker, "--api", "Fetch", "--topic", VISIBLE_NAME, "--count", 1)
        response = broker.send_request(connection, "Fetch", 16, {"SessionId": session_id, "SessionEpoch": 1})
        assert response["ErrorCode"] == FETCH_SESSION_ID_NOT_FOUND
        assert collect_error_codes(broker.send_request(connection, "Fetch", 16, full_fetch)) == {0, INJECTED_ERROR}
        assert broker.send_request(connection, "Fetch", 16, full_fetch)["SessionId"] != 0
