"""Calls every advertised API without authentication, without ACLs, and with the minimal ACLs."""

import uuid

import pytest

from support import codec
from support.codec import collect_error_codes, get_advertised_versions
from support.mq import parse_json_lines
from support.secure import ADMIN_PASSWORD, SecureCluster, authenticate_plain
from support.wire import Connection, encode_batch

pytestmark = pytest.mark.peers  # The requests are encoded by the Java client's specifications.

(TOPIC_AUTHORIZATION_FAILED, GROUP_AUTHORIZATION_FAILED, CLUSTER_AUTHORIZATION_FAILED,
 TRANSACTIONAL_ID_AUTHORIZATION_FAILED) = 29, 30, 31, 53
AUTHORIZATION_ERRORS = {TOPIC_AUTHORIZATION_FAILED, GROUP_AUTHORIZATION_FAILED, CLUSTER_AUTHORIZATION_FAILED,
                        TRANSACTIONAL_ID_AUTHORIZATION_FAILED}
# All resources have one of these names, and no request contains the hidden name.
VISIBLE_NAME, HIDDEN_NAME, RECORD_VALUE = "public", "hidden", "contents"
TOPIC_ID_PLACEHOLDER = uuid.UUID(int=1)  # Placeholder for the id of the visible topic.
ACL_CREATION = {"ResourceType": 2, "ResourceName": "*", "ResourcePatternType": 3, "Principal": "User:idle", "Host": "*",
                "Operation": 2, "PermissionType": 3}
ANY_ACL_FILTER = {"ResourceTypeFilter": 1, "ResourceNameFilter": None, "PatternTypeFilter": 3, "PrincipalFilter": None,
                  "HostFilter": None, "Operation": 1, "PermissionType": 1}
PRODUCER_FIELDS = {"TransactionalId": VISIBLE_NAME, "ProducerId": 0, "ProducerEpoch": 0}
TOPIC_CONFIG_RESOURCE = {"ResourceType": 2, "ResourceName": VISIBLE_NAME,
                         "Configs": [{"Name": "retention.ms", "Value": "99999999999"}]}
COMMIT_TOPICS = [{"Name": VISIBLE_NAME, "Partitions": [{"PartitionIndex": 0, "CommittedOffset": 7}]}]
TOPIC_ACL_FLAGS, GROUP_ACL_FLAGS, TRANSACTION_ACL_FLAGS = (f"--{kind} {VISIBLE_NAME} --operation"
                                                           for kind in ("topic", "group", "transactional-id"))
CLUSTER_ACL_FLAGS = "--cluster --operation"

# For each API: the authorization error code, or None if unauthorized items are filtered out; the ACLs that it
# requires; and a request.
AUTHORIZATION_RULES = {
    "ApiVersions": (None, [], {}),
    "SaslHandshake": (None, [], {"Mechanism": "PLAIN"}),
    "SaslAuthenticate": (None, [], {}),
    "DescribeCluster": (None, [], {}),
    "ListGroups": (None, [], {}),
    "ListTransactions": (None, [], {}),
    "Produce": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} write"], {"Acks": -1, "TimeoutMs": 9000, "TopicData": [
        {"Name": VISIBLE_NAME, "PartitionData": [{"Index": 0, "Records": encode_batch()}]}]}),
    "Fetch": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} read"], {"Topics": [
        {"Topic": VISIBLE_NAME, "TopicId": TOPIC_ID_PLACEHOLDER,
         "Partitions": [{"Partition": 0, "PartitionMaxBytes": 9999}]}]}),
    "ListOffsets": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} describe"], {"ReplicaId": -2, "Topics": [
        {"Name": VISIBLE_NAME, "Partitions": [{"PartitionIndex": 0, "Timestamp": -1}]}]}),
    "Metadata": (TOPIC_AUTHORIZATION_FAILED,
                 ["--topic new --operation create", "--topic new --operation describe", f"{TOPIC_ACL_FLAGS} describe"],
                 {"Topics": [{"Name": VISIBLE_NAME}, {"Name": "new"}]}),
    "DescribeTopicPartitions": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} describe"],
                                {"Topics": [{"Name": VISIBLE_NAME}]}),
    "OffsetForLeaderEpoch": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} describe"],
                             {"Topics": [{"Topic": VISIBLE_NAME, "Partitions": [{}]}]}),
    "DescribeProducers": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} read"],
                          {"Topics": [{"Name": VISIBLE_NAME, "PartitionIndexes": [0]}]}),
    "DeleteRecords": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} delete"],
                      {"Topics": [{"Name": VISIBLE_NAME, "Partitions": [{"Offset": 1}]}]}),
    "CreateTopics": (TOPIC_AUTHORIZATION_FAILED, ["--topic made --operation create"], {"Topics": [
        {"Name": "made", "NumPartitions": 1, "ReplicationFactor": 1}]}),
    "CreatePartitions": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} alter"],
                         {"Topics": [{"Name": VISIBLE_NAME, "Count": 2, "Assignments": None}]}),
    "DescribeConfigs": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} describe-configs"],
                        {"Resources": [{"ResourceType": 2,
                                        "ResourceName": VISIBLE_NAME}]}),
    "AlterConfigs": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} alter-configs"],
                     {"Resources": [TOPIC_CONFIG_RESOURCE]}),
    "IncrementalAlterConfigs": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter-configs"], {"Resources": [
        {"ResourceType": 4, "ResourceName": "", "Configs": [{"Name": "log.retention.ms", "Value": "99999999999"}]}]}),
    "ListConfigResources": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe-configs"], {}),
    "FindCoordinator": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe"],
                        {"Key": VISIBLE_NAME, "CoordinatorKeys": [VISIBLE_NAME]}),
    "JoinGroup": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read"],
                  {"GroupId": VISIBLE_NAME, "SessionTimeoutMs": 9000, "MemberId": "m"}),
    "SyncGroup": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read"], {"GroupId": VISIBLE_NAME}),
    "Heartbeat": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read"], {"GroupId": VISIBLE_NAME}),
    "LeaveGroup": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read"], {"GroupId": VISIBLE_NAME}),
    "ConsumerGroupHeartbeat": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} describe"],
                               {"GroupId": VISIBLE_NAME, "MemberId": "m", "MemberEpoch": 3,
                                "SubscribedTopicNames": [VISIBLE_NAME]}),
    "DescribeGroups": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe"], {"Groups": [VISIBLE_NAME]}),
    "ConsumerGroupDescribe": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe"],
                              {"GroupIds": [VISIBLE_NAME]}),
    "ShareGroupHeartbeat": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} describe"],
                            {"GroupId": VISIBLE_NAME, "MemberId": "m", "SubscribedTopicNames": [VISIBLE_NAME]}),
    "ShareGroupDescribe": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe"], {"GroupIds": [VISIBLE_NAME]}),
    "StreamsGroupHeartbeat": (
        GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} describe"],
        {"GroupId": VISIBLE_NAME, "MemberId": "m", "Topology": {"Subtopologies": [{"SourceTopics": [VISIBLE_NAME]}]}}),
    "StreamsGroupDescribe": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe"], {"GroupIds": [VISIBLE_NAME]}),
    "StreamsGroupTopologyDescriptionUpdate": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read"],
                                              {"GroupId": VISIBLE_NAME}),
    "ShareFetch": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} read"],
                   {"GroupId": VISIBLE_NAME, "MemberId": "m", "MaxRecords": 9,
                    "Topics": [{"TopicId": TOPIC_ID_PLACEHOLDER, "Partitions": [{}]}]}),
    # It continues the session that the last ShareFetch request has started.
    "ShareAcknowledge": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} read"], {
        "GroupId": VISIBLE_NAME, "MemberId": "m", "ShareSessionEpoch": 1, "Topics": [{
            "TopicId": TOPIC_ID_PLACEHOLDER,
            "Partitions": [{"AcknowledgementBatches": [{"AcknowledgeTypes": [1]}]}]}]}),
    "DescribeShareGroupOffsets": (
        GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe", f"{TOPIC_ACL_FLAGS} describe"],
        {"Groups": [{"GroupId": VISIBLE_NAME, "Topics": [{"TopicName": VISIBLE_NAME, "Partitions": [0]}]}]}),
    "AlterShareGroupOffsets": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} read"],
                               {"GroupId": VISIBLE_NAME, "Topics": [{"TopicName": VISIBLE_NAME, "Partitions": [{}]}]}),
    "DeleteShareGroupOffsets": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} delete", f"{TOPIC_ACL_FLAGS} read"],
                                {"GroupId": VISIBLE_NAME, "Topics": [{"TopicName": VISIBLE_NAME}]}),
    "OffsetCommit": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} read"],
                     {"GroupId": VISIBLE_NAME, "Topics": COMMIT_TOPICS}),
    "OffsetFetch": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} describe", f"{TOPIC_ACL_FLAGS} describe"], {
        "GroupId": VISIBLE_NAME, "Topics": [{"Name": VISIBLE_NAME, "PartitionIndexes": [0]}],
        "Groups": [{"GroupId": VISIBLE_NAME, "Topics": [{"Name": VISIBLE_NAME, "PartitionIndexes": [0]}]}]}),
    "OffsetDelete": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} delete", f"{TOPIC_ACL_FLAGS} read"],
                     {"GroupId": VISIBLE_NAME, "Topics": [{"Name": VISIBLE_NAME, "Partitions": [{}]}]}),
    "DeleteGroups": (GROUP_AUTHORIZATION_FAILED, [f"{GROUP_ACL_FLAGS} delete"], {"GroupsNames": [VISIBLE_NAME]}),
    "InitProducerId": (TRANSACTIONAL_ID_AUTHORIZATION_FAILED, [f"{TRANSACTION_ACL_FLAGS} write"],
                       {"TransactionalId": VISIBLE_NAME,
                        "TransactionTimeoutMs": 9000}),
    "AddPartitionsToTxn": (TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                           [f"{TRANSACTION_ACL_FLAGS} write", f"{TOPIC_ACL_FLAGS} write"],
                           {**{f"V3AndBelow{name}": value for name, value in PRODUCER_FIELDS.items()},
                            "V3AndBelowTopics": [{"Name": VISIBLE_NAME, "Partitions": [0]}]}),
    "AddOffsetsToTxn": (TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                        [f"{TRANSACTION_ACL_FLAGS} write", f"{GROUP_ACL_FLAGS} read"],
                        {**PRODUCER_FIELDS, "GroupId": VISIBLE_NAME}),
    "EndTxn": (TRANSACTIONAL_ID_AUTHORIZATION_FAILED, [f"{TRANSACTION_ACL_FLAGS} write"], PRODUCER_FIELDS),
    "TxnOffsetCommit": (TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                        [f"{TRANSACTION_ACL_FLAGS} write", f"{GROUP_ACL_FLAGS} read", f"{TOPIC_ACL_FLAGS} read"],
                        {**PRODUCER_FIELDS, "GroupId": VISIBLE_NAME, "Topics": COMMIT_TOPICS}),
    "DescribeTransactions": (TRANSACTIONAL_ID_AUTHORIZATION_FAILED, [f"{TRANSACTION_ACL_FLAGS} describe"],
                             {"TransactionalIds": [VISIBLE_NAME]}),
    "WriteTxnMarkers": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"], {"Markers": [
        {"ProducerId": 99, "Topics": [{"Name": VISIBLE_NAME, "PartitionIndexes": [0]}]}]}),
    "DescribeLogDirs": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe"], {"Topics": None}),
    "ElectLeaders": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"],
                     {"TopicPartitions": [{"Topic": VISIBLE_NAME, "Partitions": [0]}]}),
    "AlterPartitionReassignments": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"], {"Topics": [
        {"Name": VISIBLE_NAME, "Partitions": [{"Replicas": [1]}]}]}),
    "ListPartitionReassignments": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe"], {}),
    "UnregisterBroker": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"], {"BrokerId": 1}),
    "DescribeAcls": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe"], ANY_ACL_FILTER),
    "CreateAcls": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"], {"Creations": [ACL_CREATION]}),
    "DeleteAcls": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"],
                   {"Filters": [{**ANY_ACL_FILTER, "ResourceNameFilter": HIDDEN_NAME}]}),
    "DescribeUserScramCredentials": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe"], {"Users": None}),
    "AlterUserScramCredentials": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"],
                                  {"Deletions": [{"Name": VISIBLE_NAME, "Mechanism": 1}]}),
    "DescribeClientQuotas": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe-configs"], {}),
    "AlterClientQuotas": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter-configs"], {"Entries": [
        {"Entity": [{"EntityType": "user", "EntityName": VISIBLE_NAME}],
         "Ops": [{"Key": "producer_byte_rate", "Value": 1e9}]}]}),
    "DescribeQuorum": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} describe"],
                       {"Topics": [{"TopicName": "__cluster_metadata", "Partitions": [{}]}]}),
    "UpdateFeatures": (CLUSTER_AUTHORIZATION_FAILED, [f"{CLUSTER_ACL_FLAGS} alter"],
                       {"FeatureUpdates": [{"Feature": "group.version", "MaxVersionLevel": 1}]}),
    "DeleteTopics": (TOPIC_AUTHORIZATION_FAILED, [f"{TOPIC_ACL_FLAGS} delete"],
                     {"TopicNames": [VISIBLE_NAME], "Topics": [{"Name": None, "TopicId": TOPIC_ID_PLACEHOLDER}]}),
}
# Requests that list resources. Their responses must contain no unauthorized resource.
LISTING_REQUESTS = [("Metadata", {"Topics": None}), ("Metadata", {"Topics": []}),
                    ("DescribeTopicPartitions", {"ResponsePartitionLimit": 1}),
                    ("Metadata", {"Topics": [{"Name": "", "TopicId": TOPIC_ID_PLACEHOLDER}]}),
                    ("ElectLeaders", {"TopicPartitions": None}),
                    ("InitProducerId", {"TransactionalId": None})]
# These old versions have no field for an error.
VERSIONS_WITHOUT_ERROR_CODE = {("DescribeLogDirs", version) for version in range(3)}


def replace_value(value, old_value, new_value):
    if isinstance(value, dict):
        return {name: replace_value(element, old_value, new_value) for name, element in value.items()}
    return [replace_value(element, old_value, new_value)
            for element in value] if isinstance(value, list) else new_value if value == old_value else value


class AuthorizationFixture(SecureCluster):
    """A broker with one resource of each type, and methods that detect changes to them."""

    topic_id = None

    def __init__(self, directory):
        super().__init__(directory, configs={"security.protocol": "SASL_PLAINTEXT", "log.sync": "false"})

    def populate_cluster(self):
        for name in (VISIBLE_NAME, HIDDEN_NAME):
            self.run_mq("produce", name, "--transactional-id", name, input=f"{RECORD_VALUE}\n" * 3)
            self.run_mq("consume", name, "-e", "-g", name)
            self.add_user(name, "password", f"--consumer --topic {HIDDEN_NAME}")
        self.add_user("idle", "password")
        self.advertised_versions = get_advertised_versions(self.bootstrap)
        with self.open_connection("admin", ADMIN_PASSWORD) as connection:
            topics = self.send_request(connection, "Metadata", 12, {"Topics": None})["Topics"]
        self.topic_ids = {topic["Name"]: topic["TopicId"] for topic in topics}
        self.topic_id = self.topic_ids[VISIBLE_NAME]

    def open_connection(self, user=None, password="password"):
        connection = Connection(self.bootstrap)
        if user:
            authenticate_plain(connection, user, password)
        return connection

    def send_request(self, connection, api, version, fields):
        # Any other name has an unknown id.
        fields = codec.add_topic_ids(api, fields, lambda name: self.topic_ids.get(name, codec.ZERO_UUID))
        codec.send_request(connection, api, version, replace_value(fields, TOPIC_ID_PLACEHOLDER, self.topic_id))
        return codec.receive_response(connection, api, version)

    def get_versions(self, api):
        return self.advertised_versions[codec.get_api_key(api)]

    def read_contents(self):
        """Returns all stored data, including metadata and offsets."""
        stored_paths = [*self.get_directory().glob("*-*/*.log"), *self.get_directory().glob("metadata/*")]
        return {path: path.read_bytes() for path in stored_paths}


@pytest.fixture
def authorization_fixture(tmp_path):
    with AuthorizationFixture(tmp_path) as brokers:
        brokers.populate_cluster()
        yield brokers


def test_every_advertised_api_has_a_rule(authorization_fixture):
    assert {codec.get_api_key(api) for api in AUTHORIZATION_RULES} == set(authorization_fixture.advertised_versions)


def test_unauthenticated_requests_get_no_response(authorization_fixture):
    initial_contents = authorization_fixture.read_contents()
    for api, (_, _, fields) in AUTHORIZATION_RULES.items():
        for version in authorization_fixture.get_versions(api):
            with authorization_fixture.open_connection() as connection:
                response = authorization_fixture.send_request(connection, api, version, fields)
            assert (response is not None) == (api in ("ApiVersions", "SaslHandshake", "SaslAuthenticate")), (api,
                                                                                                             version)
    assert authorization_fixture.read_contents() == initial_contents


def test_without_acls_nothing_is_read_changed_or_revealed(authorization_fixture):
    initial_contents = authorization_fixture.read_contents()
    with authorization_fixture.open_connection("idle") as connection:
        for api, (error_code, _, fields) in AUTHORIZATION_RULES.items():
            for version in authorization_fixture.get_versions(api):
                response = authorization_fixture.send_request(connection, api, version, fields)
                assert HIDDEN_NAME not in str(response) and RECORD_VALUE not in str(response), (api, version)
                if error_code and (api, version) not in VERSIONS_WITHOUT_ERROR_CODE:
                    assert collect_error_codes(response) - {0} == {error_code}, (api, version, response)
                # The response must not depend on whether the resource exists.
                has_topic_id = str(TOPIC_ID_PLACEHOLDER) in str(fields) or (
                    str(authorization_fixture.topic_id) in str(response))
                if error_code and not has_topic_id:
                    absent_response = authorization_fixture.send_request(connection, api, version,
                                                                         replace_value(fields, VISIBLE_NAME, "absent"))
                    assert str(absent_response).replace("absent", VISIBLE_NAME) == str(response), (api, version)
        for api, fields in LISTING_REQUESTS:
            for version in authorization_fixture.get_versions(api):
                if (api, fields.get("Topics", []), version) != ("Metadata", None, 0):
                    response = str(authorization_fixture.send_request(connection, api, version, fields))
                    assert VISIBLE_NAME not in response and HIDDEN_NAME not in response and "__" not in response, (
                        api, version)
        for api in ("ListGroups", "ListTransactions"):
            assert VISIBLE_NAME not in str(authorization_fixture.send_request(
                connection, api, authorization_fixture.get_versions(api)[-1], {}))
    assert authorization_fixture.read_contents() == initial_contents


def test_the_acls_are_necessary_and_sufficient(authorization_fixture):
    def find_authorization_errors(api, fields, acls):
        for arguments in acls:
            authorization_fixture.run_mq("acl", "add", "--user", "tried", *arguments.split())
        response = authorization_fixture.send_request(connection, api, authorization_fixture.get_versions(api)[-1],
                                                      fields)
        authorization_fixture.run_mq("acl", "delete", "--user", "tried", check=False)
        return collect_error_codes(response) & AUTHORIZATION_ERRORS

    authorization_fixture.add_user("tried", "password")
    with authorization_fixture.open_connection("tried") as connection:
        for api, (_, acls, fields) in AUTHORIZATION_RULES.items():
            for omitted_acl in acls:
                assert find_authorization_errors(api, fields, [arguments for arguments in acls
                                                               if arguments != omitted_acl]), (api, omitted_acl)
            assert not find_authorization_errors(api, fields, acls), api
    assert [
        line["topic"] for line in parse_json_lines(authorization_fixture.run_mq("topic", "list", "--json").stdout)
    ] == [HIDDEN_NAME, "made", "new"]


def test_a_topic_id_does_not_bypass_authorization(authorization_fixture):
    authorization_fixture.add_user("maker", "password", f"{TOPIC_ACL_FLAGS} describe", "--topic own --operation all")
    with authorization_fixture.open_connection("maker") as connection:
        authorization_fixture.send_request(connection, "Metadata", 12,
                                           {"Topics": [{"Name": "own"},
                                                       {"Name": "smuggled", "TopicId": TOPIC_ID_PLACEHOLDER}]})
    assert authorization_fixture.run_mq("topic", "list").stdout.split() == [HIDDEN_NAME, "own", VISIBLE_NAME]


def test_a_revoked_acl_ends_a_fetch_session(authorization_fixture):
    authorization_fixture.add_user("reader", "password", f"{TOPIC_ACL_FLAGS} read")
    with authorization_fixture.open_connection("reader") as connection:
        session_id = authorization_fixture.send_request(connection, "Fetch", 16,
                                                        {**AUTHORIZATION_RULES["Fetch"][2],
                                                         "SessionEpoch": 0})["SessionId"]
        assert RECORD_VALUE in str(authorization_fixture.send_request(connection, "Fetch", 16,
                                                                      {"SessionId": session_id, "SessionEpoch": 1}))
        authorization_fixture.run_mq("acl", "delete", "--user", "reader")
        assert collect_error_codes(
            authorization_fixture.send_request(connection, "Fetch", 16, {"SessionId": session_id, "SessionEpoch": 2})
        ) == {70}


def test_a_streams_group_creates_and_reveals_only_authorized_topics(authorization_fixture):
    def send_request(user, api, **fields):
        with authorization_fixture.open_connection(user) as connection:
            return authorization_fixture.send_request(connection, api, 1, fields)

    def join_group(user):
        subtopology = {"SourceTopics": [VISIBLE_NAME], "StateChangelogTopics": [{"Name": "store"}]}
        return send_request(user, "StreamsGroupHeartbeat", GroupId="app", MemberId="m", RebalanceTimeoutMs=9000,
                            Topology={"Subtopologies": [subtopology]}, ActiveTasks=[], StandbyTasks=[], WarmupTasks=[])

    acls = ["--group app --operation read", f"{TOPIC_ACL_FLAGS} read"]
    authorization_fixture.add_user("outsider", "password", *acls)
    authorization_fixture.add_user("reader", "password", *acls, "--topic store --operation read")
    authorization_fixture.add_user("creator", "password", *acls, "--topic store --operation read --operation create")
    assert join_group("outsider")["ErrorCode"] == TOPIC_AUTHORIZATION_FAILED
    assert "not authorized to create store" in join_group("reader")["Status"][0]["StatusDetail"]
    assert "store" not in authorization_fixture.run_mq("topic", "list").stdout
    response = send_request("outsider", "StreamsGroupDescribe", GroupIds=["app"])
    assert collect_error_codes(response) == {TOPIC_AUTHORIZATION_FAILED} and "store" not in str(response)
    join_group("creator")
    assert "store" in authorization_fixture.run_mq("topic", "list").stdout


def test_a_revoked_acl_applies_to_an_open_share_session(authorization_fixture):
    authorization_fixture.add_user("worker", "password", "--group queue --operation read", f"{TOPIC_ACL_FLAGS} read")
    authorization_fixture.run_mq("config", "set", "--group", "queue", "share.auto.offset.reset=earliest")
    with authorization_fixture.open_connection("worker") as connection:
        def send_request(api, **fields):
            return authorization_fixture.send_request(connection, api, authorization_fixture.get_versions(api)[-1],
                                                      {"GroupId": "queue", "MemberId": "m", **fields})

        topics = AUTHORIZATION_RULES["ShareAcknowledge"][2]["Topics"]
        send_request("ShareGroupHeartbeat", SubscribedTopicNames=[VISIBLE_NAME])
        assert RECORD_VALUE in str(send_request("ShareFetch", MaxWaitMs=9000, MaxRecords=2, ShareAcquireMode=1,
                                                Topics=AUTHORIZATION_RULES["ShareFetch"][2]["Topics"]))
        assert collect_error_codes(send_request("ShareAcknowledge", ShareSessionEpoch=1, Topics=topics)) == {0}
        authorization_fixture.run_mq("acl", "delete", "--user", "worker", "--topic", VISIBLE_NAME)
        response = send_request("ShareFetch", ShareSessionEpoch=2, MaxRecords=9)
        assert collect_error_codes(response) - {0} == {TOPIC_AUTHORIZATION_FAILED} and RECORD_VALUE not in str(response)
