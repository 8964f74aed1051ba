"""Scenarios for Streams groups."""

from differential.session import register_scenario
from differential.share_groups import remove_epochs

NO_TASKS = {"ActiveTasks": [], "StandbyTasks": [], "WarmupTasks": []}


def select_heartbeat_fields(response):
    """The status details are text, and a client only compares the endpoint epoch with its previous value."""
    statuses = response["Status"] and [status["StatusCode"] for status in response["Status"]]
    return {**remove_epochs(response), "Status": statuses, "EndpointInformationEpoch": None}


def make_join_fields(group, *subtopologies, epoch=0):
    subtopologies = [{"SubtopologyId": str(index), **fields} for index, fields in enumerate(subtopologies)]
    return {"GroupId": group, "MemberId": "m", "RebalanceTimeoutMs": 30_000, "ProcessId": "p", **NO_TASKS,
            "EndpointInformationEpoch": -1, "Topology": {"Epoch": epoch, "Subtopologies": subtopologies}}


@register_scenario("StreamsGroupHeartbeat", "StreamsGroupDescribe", "StreamsGroupTopologyDescriptionUpdate")
def streams_group_membership(session):
    def record_heartbeat(label, **fields):
        return session.send_and_record(label, "StreamsGroupHeartbeat", select_heartbeat_fields, **fields)

    def record_description(label, *other_groups):
        session.send_and_record(label, "StreamsGroupDescribe", remove_epochs, GroupIds=[group, *other_groups],
                                IncludeAuthorizedOperations=True, IncludeTopologyDescription=True)

    group, changelog, repartition = (session.make_unique_name(suffix) for suffix in ("g", "changelog", "repartition"))
    # Kafka's coordinator learns of a topic later than its leader does, so this one is created long before its use.
    other_topic, _ = session.create_test_topic("u")
    topic = session.make_unique_name("t")
    subtopologies = [{"SourceTopics": [topic], "RepartitionSinkTopics": [repartition]},
                     {"RepartitionSourceTopics": [{"Name": repartition}], "StateChangelogTopics": [
                         {"Name": changelog, "TopicConfigs": [{"Key": "cleanup.policy", "Value": "compact"}]}]}]
    join_fields = make_join_fields(group, *subtopologies, epoch=1)
    record_heartbeat("missing source topic", **join_fields)
    record_description("missing source topic")
    session.create_test_topic(partitions=2)
    session.poll_until("StreamsGroupHeartbeat", lambda response: response["ActiveTasks"], **join_fields)
    # Kafka returns UNKNOWN_SERVER_ERROR if it lists an endpoint while the group is not ready.
    join_fields["UserEndpoint"] = {"Host": "h", "Port": 80}
    member = {"GroupId": group, "MemberId": "m", "EndpointInformationEpoch": -1,
              "MemberEpoch": record_heartbeat("rejoin", **join_fields)["MemberEpoch"]}
    session.send_and_record("changelog", "DescribeConfigs", Resources=[
        {"ResourceType": 2, "ResourceName": changelog, "ConfigurationKeys": ["cleanup.policy"]}])
    for label, fields in {
        "empty group": {"GroupId": ""}, "empty member": {"MemberId": ""}, "empty rack": {"RackId": ""},
        "no topology": {"Topology": None}, "no timeout": {"RebalanceTimeoutMs": -1}, "no tasks": {"ActiveTasks": None},
        "other topology": make_join_fields(group, {"SourceTopics": [topic]}, epoch=1),
        "newer topology": make_join_fields(group, *subtopologies, epoch=2),
        "pattern": make_join_fields(group, {"SourceTopicRegex": ["t.*"]}),
        "internal topic": make_join_fields(group, {"SourceTopics": ["__consumer_offsets"]}),
        "invalid topic": make_join_fields(group, {"SourceTopics": ["a b"]}),
        "changelog size": make_join_fields(group, {"SourceTopics": [topic],
                                                   "StateChangelogTopics": [{"Name": "c", "Partitions": 1}]}),
    }.items():
        record_heartbeat(label, **{**join_fields, **fields})
    for label, fields in {
        "unchanged": {}, "fenced": {"MemberEpoch": 99}, "unknown member": {"MemberId": "x"},
        "unknown group": {"GroupId": "absent"}, "invalid epoch": {"MemberEpoch": -3}, "one list": {"ActiveTasks": []},
        "unknown task": {**NO_TASKS, "ActiveTasks": [{"SubtopologyId": "0", "Partitions": [2]}]},
        "shutdown": {"ShutdownApplication": True},
    }.items():
        record_heartbeat(label, **{**member, **fields})
    for label, member_id, epoch in [("member", "m", member["MemberEpoch"]), ("wrong epoch", "m", 99),
                                    ("unknown member", "x", 1), ("no member", "", -1)]:
        response = session.send_request("OffsetCommit", GroupId=group, MemberId=member_id,
                                        GenerationIdOrMemberEpoch=epoch, Topics=[{"Name": topic, "Partitions": [{}]}])
        session.record_response(label, "OffsetCommit", response)
    record_description("stable", "absent", "")
    session.send_and_record("no plugin", "StreamsGroupTopologyDescriptionUpdate", GroupId=group, MemberId="m")
    session.send_and_record("streams group", "ListGroups", session.filter_own_entries("Groups", "GroupId"))
    session.send_and_record("streams group with a member", "DeleteGroups", GroupsNames=[group])
    record_heartbeat("leave", **{**member, "MemberEpoch": -1})
    session.send_and_record("empty streams group", "DeleteGroups", GroupsNames=[group])
    record_description("deleted")

    record_heartbeat("not copartitioned", **make_join_fields(
        group, {"SourceTopics": [topic, other_topic], "CopartitionGroups": [{"SourceTopics": [0, 1]}]}))
