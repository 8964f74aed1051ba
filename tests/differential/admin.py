"""Scenarios for cluster metadata, topics and configs."""

from differential.records import UNKNOWN_ID
from differential.session import register_scenario
from support.codec import collect_error_codes

TOPIC_RESOURCE, BROKER_RESOURCE, LOGGER_RESOURCE, METRICS_RESOURCE, GROUP_RESOURCE = 2, 4, 8, 16, 32
SET_OPERATION, DELETE_OPERATION, APPEND_OPERATION, SUBTRACT_OPERATION = range(4)


@register_scenario("ApiVersions", "DescribeCluster", "FindCoordinator")
def check_cluster(session):
    def filter_comparable_fields(response):
        return {**response, "ApiKeys": [api["MinVersion"] for api in response["ApiKeys"] if api["ApiKey"] == 18],
                "SupportedFeatures": [], "FinalizedFeatures": [
                    feature for feature in response.get("FinalizedFeatures", [])
                    if feature["Name"] in ("group.version", "streams.version", "transaction.version")]}

    session.send_and_record("plain", "ApiVersions", filter_comparable_fields, ClientSoftwareName="test",
                            ClientSoftwareVersion="1.0")
    session.send_and_record("bad name", "ApiVersions", filter_comparable_fields, ClientSoftwareName="a b",
                            ClientSoftwareVersion="")
    cluster_id = session.send_request("DescribeCluster")["ClusterId"]
    for label, expected_cluster_id, node_id in [("this broker", cluster_id, 1), ("other node", cluster_id, 2),
                                                ("other cluster", "x", 1), ("only a node", None, 1)]:
        session.send_and_record(label, "ApiVersions", filter_comparable_fields, ClientSoftwareName="test",
                                ClientSoftwareVersion="1.0", ClusterId=expected_cluster_id, NodeId=node_id)
    session.send_and_record("plain", "DescribeCluster", IncludeFencedBrokers=True)
    session.send_and_record("with operations", "DescribeCluster", IncludeClusterAuthorizedOperations=True)
    session.send_and_record("controllers", "DescribeCluster", EndpointType=2)
    session.send_and_record("unknown endpoints", "DescribeCluster", EndpointType=9)
    for label, key, key_type in [("group", "g", 0), ("transaction", "t", 1), ("empty", "", 0), ("share", "g", 2),
                                 ("unknown kind", "g", 9)]:
        session.send_and_record(label, "FindCoordinator", Key=key, KeyType=key_type, CoordinatorKeys=[key, "other"])


@register_scenario("DescribeQuorum", "UpdateFeatures")
def check_quorum(session):
    def select_roles(response):
        partition, = response["Topics"][0]["Partitions"]
        return {"ErrorCode": partition["ErrorCode"], "LeaderId": partition["LeaderId"],
                "Observers": partition["Observers"],
                "Voters": [voter["ReplicaId"] for voter in partition["CurrentVoters"]],
                "Nodes": [node["NodeId"] for node in response.get("Nodes", [])]}

    for label, name, index in [("plain", "__cluster_metadata", 0), ("other topic", "t", 0),
                               ("other partition", "__cluster_metadata", 1)]:
        session.send_and_record(label, "DescribeQuorum", select_roles,
                                Topics=[{"TopicName": name, "Partitions": [{"PartitionIndex": index}]}])
    for label, name, level in [("current level", "group.version", 1), ("too high", "group.version", 9),
                               ("unknown feature", "no.such", 1), ("lower level", "transaction.version", 1)]:
        session.send_and_record(label, "UpdateFeatures", FeatureUpdates=[{"Feature": name, "MaxVersionLevel": level}])


@register_scenario("Metadata")
def check_metadata(session):
    topic, topic_id = session.create_test_topic(partitions=2)
    version = session.get_version("Metadata")
    session.send_and_record("one", "Metadata", Topics=[{"Name": topic}])
    session.send_and_record("twice", "Metadata", Topics=[{"Name": topic}] * 2)
    session.send_and_record("empty list", "Metadata", session.filter_own_entries("Topics", "Name"), Topics=[])
    session.send_and_record("null list", "Metadata", session.filter_own_entries("Topics", "Name"), Topics=None)
    session.send_and_record("internal", "Metadata", Topics=[{"Name": "__consumer_offsets"}])
    session.send_and_record("with operations", "Metadata", Topics=[{"Name": topic}],
                            IncludeTopicAuthorizedOperations=True,
                            IncludeClusterAuthorizedOperations=True)
    session.send_and_record("bad names", "Metadata", Topics=[{"Name": name} for name in ("", "..", "a b", "x" * 250)])
    session.send_and_record("created", "Metadata", Topics=[{"Name": session.make_unique_name("new")}])
    if version >= 4:
        session.send_and_record("not created", "Metadata",
                                Topics=[{"Name": session.make_unique_name("none")}, {"Name": "a b"}],
                                AllowAutoTopicCreation=False)
    if version >= 12:
        session.send_and_record("by id", "Metadata",
                                Topics=[{"Name": None, "TopicId": topic_id}, {"Name": None, "TopicId": UNKNOWN_ID}])


@register_scenario("DescribeTopicPartitions")
def check_pagination(session):
    topic_names = [session.create_test_topic("a", 3)[0], session.create_test_topic("b")[0],
                   session.make_unique_name("none")]

    def request_page(label, partition_limit, cursor=None, topics=topic_names):
        session.send_and_record(label, "DescribeTopicPartitions", session.filter_own_entries("Topics", "Name"),
                                Topics=[{"Name": name} for name in topics],
                                ResponsePartitionLimit=partition_limit, Cursor=cursor
                                and dict(zip(("TopicName", "PartitionIndex"), cursor)))

    for partition_limit in (0, 2, 3, 4, 5):
        request_page(f"up to {partition_limit}", partition_limit)
    request_page("continued", 2, (topic_names[0], 2))
    request_page("from the second", 9, (topic_names[1], 0))
    request_page("from past the end", 9, (topic_names[0], 7))
    request_page("from before the start", 9, (topic_names[0], -1))
    request_page("from an unrequested topic", 9, (session.make_unique_name("c"), 0))
    request_page("all", 2, (topic_names[0], 0), topics=[])
    request_page("bad name", 9, topics=[session.make_unique_name("a b")])


@register_scenario("CreateTopics", "CreatePartitions", "DeleteTopics")
def check_topics(session):
    def filter_known_configs(response):
        return {**response, "Topics": [{**topic, "Configs": topic.get("Configs") and [
            entry for entry in topic["Configs"] if entry["Name"] in ("retention.ms", "cleanup.policy")]}
            for topic in response["Topics"]]}

    def create_topics(label, *topics, **fields):
        session.send_and_record(label, "CreateTopics", filter_known_configs, **fields, Topics=[
            {"Name": session.make_unique_name("other"), "NumPartitions": 1, "ReplicationFactor": 1, **topic}
            for topic in topics])

    def make_assignment_fields(*replicas, first_partition=0):
        return {"NumPartitions": -1, "ReplicationFactor": -1, "Assignments": [
            {"PartitionIndex": index, "BrokerIds": broker_ids}
            for index, broker_ids in enumerate(replicas, first_partition)]}

    def make_config(name, value):
        return {"Configs": [{"Name": name, "Value": value}]}

    topic = session.make_unique_name("t")
    create_topics("plain", {"Name": topic, "NumPartitions": 2, **make_config("retention.ms", "1000")})
    session.wait_for_topic(topic, 2)
    for label, fields in {
        "exists": {"Name": topic},
        "defaults": {"Name": session.make_unique_name("a.b"), "NumPartitions": -1, "ReplicationFactor": -1},
        "clashing name": {"Name": session.make_unique_name("a_b")},
        "manual assignment": {"Name": session.make_unique_name("hand"), **make_assignment_fields([1], [1])},
        "no partitions": {"NumPartitions": 0},
        "negative partitions": {"NumPartitions": -2},
        "too many partitions": {"NumPartitions": 2**31 - 1},
        "no replicas": {"ReplicationFactor": 0},
        "too many replicas": {"ReplicationFactor": 2},
        "manual assignment with counts": {**make_assignment_fields([1]), "NumPartitions": 1},
        "manual assignment from 1": make_assignment_fields([1], first_partition=1),
        "on an unknown broker": make_assignment_fields([9]),
        "on one broker twice": make_assignment_fields([1, 1]),
        "on no broker": make_assignment_fields([]),
        "unknown config": make_config("no.such", "1"),
        "bad value": make_config("retention.ms", "soon"),
        "null value": make_config("retention.ms", None),
        "bad choice": make_config("cleanup.policy", "shred"),
        "tiny segments": {"Name": session.make_unique_name("tiny"), **make_config("segment.bytes", "100")},
        "internal": {"Name": "__consumer_offsets"},
        **{f"name {name[:5]!r}": {"Name": name} for name in ("", ".", "../up", "a\nb", "é", "x" * 250)},
    }.items():
        create_topics(label, fields)
    create_topics("twice", {}, {})
    create_topics("nothing")
    if session.get_version("CreateTopics") >= 2:
        create_topics("only validated", {}, validateOnly=True)

    def create_partitions(label, *topics, **fields):
        session.send_and_record(label, "CreatePartitions", TimeoutMs=10000, **fields,
                                Topics=[{"Name": topic, "Count": 4, "Assignments": None, **entry} for entry in topics])

    create_partitions("only validated", {}, ValidateOnly=True)
    create_partitions("plain", {"Count": 3})
    for label, fields in {
        "the same": {"Count": 3},
        "fewer": {"Count": 1},
        "unknown": {"Name": session.make_unique_name("none")},
        "too few assigned": {"Count": 5, "Assignments": [{"BrokerIds": [1]}]},
        "none assigned": {"Assignments": []},
        "on an unknown broker": {"Assignments": [{"BrokerIds": [9]}]},
        "manual assignment": {"Assignments": [{"BrokerIds": [1]}]},
    }.items():
        create_partitions(label, fields)
    create_partitions("twice", {"Count": 9}, {"Count": 9})
    create_partitions("internal", {"Name": "__consumer_offsets"}, ValidateOnly=True)

    def delete_topics(label, *topic_names, topics=()):
        session.send_and_record(label, "DeleteTopics", TimeoutMs=10000, TopicNames=topic_names,
                                Topics=[*topics, *({"Name": name} for name in topic_names)])

    delete_topics("twice", topic, topic)
    delete_topics("plain", topic)
    delete_topics("unknown", topic)
    delete_topics("bad name", "../up")
    if session.get_version("DeleteTopics") >= 6:
        name, topic_id = session.create_test_topic("second")
        delete_topics("name and id", topics=[{"Name": name, "TopicId": topic_id}])
        delete_topics("neither", topics=[{}])
        delete_topics("unknown id", topics=[{"TopicId": UNKNOWN_ID}])
        delete_topics("id twice", topics=[{"TopicId": topic_id}] * 2)
        delete_topics("by id", topics=[{"TopicId": topic_id}])


@register_scenario("DescribeConfigs", "AlterConfigs", "IncrementalAlterConfigs", "ListConfigResources")
def check_configs(session):
    topic, _ = session.create_test_topic(retention_ms="5000")

    def make_resource(resource_type=TOPIC_RESOURCE, name=topic, **fields):
        return {"ResourceType": resource_type, "ResourceName": name, **fields}

    def describe_configs(label, keys, *resource, **fields):
        session.send_and_record(label, "DescribeConfigs", Resources=[make_resource(*resource, ConfigurationKeys=keys)],
                                **fields)

    def wait_for_config(name, value):
        session.poll_until("DescribeConfigs", lambda response: response["Results"][0]["Configs"][0]["Value"] == value,
                           Resources=[make_resource(ConfigurationKeys=[name])])

    describe_configs("all", None)
    describe_configs("some", ["retention.ms", "segment.ms", "no.such"], IncludeDocumentation=True)
    if session.get_version("DescribeConfigs") >= 1:
        describe_configs("synonyms", ["retention.ms", "cleanup.policy"], IncludeSynonyms=True)
    describe_configs("this broker", ["message.max.bytes", "auto.create.topics.enable", "broker.rack"], BROKER_RESOURCE,
                     "1")
    describe_configs("all brokers", ["message.max.bytes"], BROKER_RESOURCE, "")
    other_resources = {"unknown topic": (TOPIC_RESOURCE, session.make_unique_name("none")),
                       "bad name": (TOPIC_RESOURCE, "a b"), "bad broker": (BROKER_RESOURCE, "x"),
                       "unknown broker": (BROKER_RESOURCE, "9"), "unknown kind": (3, topic),
                       "group": (GROUP_RESOURCE, session.make_unique_name("g"))}
    for label, resource in other_resources.items():
        describe_configs(label, ["no.such"], *resource)

    for api in ("AlterConfigs", "IncrementalAlterConfigs"):
        def alter_configs(label, *edits, resource=(), **fields):
            configs = [dict(zip(("Name", "Value", "ConfigOperation"), edit)) for edit in edits]
            session.send_and_record(label, api, Resources=[make_resource(*resource, Configs=configs)], **fields)

        alter_configs("only validated", ("segment.ms", "1"), ValidateOnly=True)
        alter_configs("unknown config", ("no.such", "1"))
        alter_configs("bad value", ("segment.ms", "0"))
        alter_configs("null value", ("segment.ms", None))
        alter_configs("config twice", ("segment.ms", "1"), ("segment.ms", "2"))
        alter_configs("static config", ("auto.create.topics.enable", "false"), resource=(BROKER_RESOURCE, "1"),
                      ValidateOnly=True)
        alter_configs("all brokers", ("message.max.bytes", "9000"), resource=(BROKER_RESOURCE, ""), ValidateOnly=True)
        for label, resource in other_resources.items():
            alter_configs(label, resource=resource, ValidateOnly=True)
        alter_configs("plain", ("segment.ms", str(100000 + len(api))))
        wait_for_config("segment.ms", str(100000 + len(api)))
        describe_configs(f"after {api}", ["retention.ms", "segment.ms"])
    alter_configs("unknown operation", ("segment.ms", "1", 9))
    alter_configs("append to a number", ("segment.ms", "1", APPEND_OPERATION))
    alter_configs("delete an unknown config", ("no.such", None, DELETE_OPERATION))
    alter_configs("append", ("cleanup.policy", "compact", APPEND_OPERATION))
    alter_configs("subtract and delete", ("cleanup.policy", "delete", SUBTRACT_OPERATION),
                  ("segment.ms", None, DELETE_OPERATION))
    wait_for_config("cleanup.policy", "compact")
    describe_configs("after edits", ["cleanup.policy", "segment.ms"])

    session.send_and_record("topics", "ListConfigResources",
                            session.filter_own_entries("ConfigResources", "ResourceName"),
                            ResourceTypes=[TOPIC_RESOURCE])
    session.send_and_record("brokers", "ListConfigResources", ResourceTypes=[BROKER_RESOURCE, METRICS_RESOURCE])
    session.send_and_record("unknown kind", "ListConfigResources", ResourceTypes=[3])


@register_scenario("ElectLeaders", "AlterPartitionReassignments", "ListPartitionReassignments")
def check_leaders(session):
    topic, _ = session.create_test_topic()
    requested_partitions = [{"Topic": topic, "Partitions": [0, 1]},
                            {"Topic": session.make_unique_name("none"), "Partitions": [0]}]
    for election_type in (0, 1, 9):
        session.send_and_record(f"of kind {election_type}", "ElectLeaders", ElectionType=election_type,
                                TopicPartitions=requested_partitions)
    session.send_and_record("none", "ElectLeaders", TopicPartitions=[])
    session.send_and_record("all", "ElectLeaders", lambda response: {"errors": sorted(collect_error_codes(response))},
                            TopicPartitions=None)

    for label, name, index, replicas in [
            ("unchanged", topic, 0, [1]), ("cancel", topic, 0, None), ("to no broker", topic, 0, []),
            ("to an unknown broker", topic, 0, [9]), ("to a negative broker", topic, 0, [-1]),
            ("to one broker twice", topic, 0, [1, 1]), ("unknown partition", topic, 1, [1]),
            ("unknown topic", session.make_unique_name("none"), 0, [1])]:
        session.send_and_record(label, "AlterPartitionReassignments",
                                Topics=[{"Name": name,
                                         "Partitions": [{"PartitionIndex": index, "Replicas": replicas}]}])
    session.send_and_record("all", "ListPartitionReassignments")
    session.send_and_record("some", "ListPartitionReassignments",
                            Topics=[{"Name": entry["Topic"], "PartitionIndexes": entry["Partitions"]}
                                    for entry in requested_partitions])
