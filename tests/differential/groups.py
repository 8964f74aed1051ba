"""Scenarios for classic and KIP-848 groups, and their offsets."""

import struct

from differential.session import register_scenario
from support.wire import encode_string

MEMBER_ID_REQUIRED = 79
PROTOCOL_FIELDS = {"ProtocolType": "consumer", "ProtocolName": "range"}


def make_join_request(group, topic, **fields):
    subscription = struct.pack(">hi", 0, 1) + encode_string(topic) + struct.pack(">i", -1)
    return {"GroupId": group, "SessionTimeoutMs": 30000, "RebalanceTimeoutMs": 30000, "ProtocolType": "consumer",
            "Protocols": [{"Name": "range", "Metadata": subscription}], **fields}


def make_commit_request(group, topic, index=0, offset=5, metadata="note", **fields):
    return {"GroupId": group, **fields, "Topics": [{"Name": topic, "Partitions": [
        {"PartitionIndex": index, "CommittedOffset": offset, "CommittedMetadata": metadata}]}]}


def make_offset_fetch_request(group, topic, member=None, **fields):
    topics = topic and [{"Name": topic, "PartitionIndexes": [0, 1, 9]}]
    return {"GroupId": group, "Topics": topics, "Groups": [{"GroupId": group, "Topics": topics, **(member or {})}],
            **fields}


def delete_offset(session, label, group, topic, index=0):
    session.send_and_record(label, "OffsetDelete", GroupId=group,
                            Topics=[{"Name": topic, "Partitions": [{"PartitionIndex": index}]}])


def leave_group(session, label, group, member, instance_id=None):
    session.send_and_record(label, "LeaveGroup", GroupId=group, MemberId=member,
                            Members=[{"MemberId": member, "GroupInstanceId": instance_id}])


@register_scenario("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup", "DescribeGroups", "ListGroups", "DeleteGroups")
def check_classic_group(session):
    group, unknown_name = session.make_unique_name("g"), session.make_unique_name("none")
    topic, _ = session.create_test_topic()

    def make_join_fields(**fields):
        return make_join_request(group, "t", **fields)

    def create_member(label):
        if session.get_version("JoinGroup") < 4:
            return ""
        response = session.send_and_record(label, "JoinGroup", **make_join_fields())
        assert response["ErrorCode"] == MEMBER_ID_REQUIRED
        return response["MemberId"]

    def record_group_state(label):
        session.send_and_record(label, "DescribeGroups", Groups=[group])
        session.send_and_record(label, "ListGroups", session.filter_own_entries("Groups", "GroupId"))

    session.send_and_record("no group id", "JoinGroup", **make_join_request("", "t"))
    session.send_and_record("short session", "JoinGroup", **make_join_fields(SessionTimeoutMs=10))
    session.send_and_record("long session", "JoinGroup", **make_join_fields(SessionTimeoutMs=2**31 - 1))
    session.send_and_record("member of no group", "JoinGroup", **make_join_fields(MemberId="unknown-member"))
    session.send_and_record("no protocols", "JoinGroup",
                            **make_join_request(session.make_unique_name("a"), "t", Protocols=[]))
    session.send_and_record("no protocol type", "JoinGroup",
                            **make_join_request(session.make_unique_name("a"), "t", ProtocolType=""))
    session.send_request("DeleteGroups", GroupsNames=[session.make_unique_name("a")])
    first_member_id = session.send_and_record(
        "first", "JoinGroup", **make_join_fields(MemberId=create_member("first, without an id")))["MemberId"]
    record_group_state("before its sync")
    member_identity = {"GroupId": group, "MemberId": first_member_id, "GenerationId": 1}
    session.send_and_record("before its sync", "Heartbeat", **member_identity)
    session.record_response("before its sync", "OffsetCommit",
                            session.send_request("OffsetCommit",
                                                 **make_commit_request(group, topic, MemberId=first_member_id,
                                                                       GenerationIdOrMemberEpoch=1)))
    for api in ("SyncGroup", "Heartbeat"):
        for label, overrides in {"unknown member": {"MemberId": "unknown-member"},
                                 "wrong generation": {"GenerationId": 7},
                                 "unknown group": {"GroupId": unknown_name}, "no group id": {"GroupId": ""}}.items():
            session.send_and_record(label, api, **{**member_identity, **overrides},
                                    **PROTOCOL_FIELDS if api == "SyncGroup" else {})
    if session.get_version("SyncGroup") >= 5:
        session.send_and_record("wrong protocol", "SyncGroup", **member_identity, ProtocolType="consumer",
                                ProtocolName="other")
        session.send_and_record("no protocol", "SyncGroup", **member_identity)
    session.send_and_record("leader", "SyncGroup", **member_identity, **PROTOCOL_FIELDS,
                            Assignments=[{"MemberId": first_member_id, "Assignment": b"all"}])
    session.send_and_record("again", "SyncGroup", **member_identity, **PROTOCOL_FIELDS)
    session.send_and_record("stable", "Heartbeat", **member_identity)
    record_group_state("stable")
    session.send_and_record("unknown member", "JoinGroup", **make_join_fields(MemberId="unknown-member"))
    session.send_and_record("other protocol type", "JoinGroup", **make_join_fields(ProtocolType="connect"))
    session.send_and_record("no common protocol", "JoinGroup", **make_join_fields(Protocols=[{"Name": "other"}]))
    session.send_and_record("in use", "DeleteGroups", GroupsNames=[group])
    session.send_and_record("invalid ids", "DescribeGroups", Groups=[unknown_name, ""])
    session.send_and_record("with operations", "DescribeGroups", Groups=[group], IncludeAuthorizedOperations=True)
    session.send_and_record("classic", "ConsumerGroupDescribe", GroupIds=[group])
    for filter_index, (states,
                       group_types) in enumerate([(["stable"], ["Classic"]), (["Empty"], []), ([], ["consumer"]),
                                                  (["odd"], ["odd"])]):
        session.send_and_record(f"filter {filter_index}", "ListGroups", session.filter_own_entries("Groups", "GroupId"),
                                StatesFilter=states, TypesFilter=group_types)

    finish_second_join = session.start_request("JoinGroup",
                                               **make_join_fields(MemberId=create_member("second, without an id")))
    session.poll_until("Heartbeat", lambda response: response["ErrorCode"], **member_identity)
    session.send_and_record("rebalancing", "Heartbeat", **member_identity)
    session.send_and_record("rebalancing", "SyncGroup", **member_identity, **PROTOCOL_FIELDS)
    record_group_state("rebalancing")
    session.send_and_record("first again", "JoinGroup", **make_join_fields(MemberId=first_member_id))
    second_member_id = finish_second_join("second")["MemberId"]
    finish_second_sync = session.start_request("SyncGroup", **PROTOCOL_FIELDS, GroupId=group, MemberId=second_member_id,
                                               GenerationId=2)
    session.send_and_record("without an assignment", "SyncGroup", **{**member_identity, "GenerationId": 2},
                            **PROTOCOL_FIELDS, Assignments=[{"MemberId": second_member_id, "Assignment": b"2"}])
    finish_second_sync("follower")
    session.send_and_record("follower, unchanged", "JoinGroup", **make_join_fields(MemberId=second_member_id))

    leave_group(session, "unknown member", group, "unknown-member")
    leave_group(session, "unknown group", unknown_name, first_member_id)
    leave_group(session, "no group id", "", first_member_id)
    leave_group(session, "second", group, second_member_id)
    leave_group(session, "first", group, first_member_id)
    record_group_state("empty")
    session.send_and_record("empty", "Heartbeat", **member_identity)
    session.send_and_record("empty, and invalid ids", "DeleteGroups", GroupsNames=[group, unknown_name, ""])
    session.send_and_record("twice", "DeleteGroups", GroupsNames=[unknown_name, unknown_name])
    record_group_state("deleted")


@register_scenario("JoinGroup")
def check_static_member(session):
    if session.get_version("JoinGroup") < 5:
        return
    group = session.make_unique_name("g")
    join_fields = make_join_request(group, "topic", GroupInstanceId="i")
    old_member_id = session.send_and_record("static", "JoinGroup", **join_fields)["MemberId"]
    member_identity = {"GroupId": group, "MemberId": old_member_id, "GenerationId": 1, "GroupInstanceId": "i"}
    session.send_and_record("static", "SyncGroup", **member_identity, **PROTOCOL_FIELDS,
                            Assignments=[{"MemberId": old_member_id, "Assignment": b"all"}])
    new_member_id = session.send_and_record("static, returning", "JoinGroup", **join_fields)["MemberId"]
    session.send_and_record("static, returning", "SyncGroup", **{**member_identity, "MemberId": new_member_id},
                            **PROTOCOL_FIELDS)
    session.send_and_record("static", "DescribeGroups", Groups=[group])
    session.send_and_record("replaced", "JoinGroup", **join_fields, MemberId=old_member_id)
    session.send_and_record("replaced", "Heartbeat", **member_identity)
    session.send_and_record("replaced", "SyncGroup", **member_identity, **PROTOCOL_FIELDS)
    session.send_and_record("unknown instance", "Heartbeat",
                            **{**member_identity, "MemberId": new_member_id, "GroupInstanceId": "other"})
    leave_group(session, "replaced", group, old_member_id, "i")
    leave_group(session, "unknown instance", group, "", "other")
    leave_group(session, "by instance", group, "", "i")


@register_scenario("OffsetCommit", "OffsetFetch", "OffsetDelete")
def check_committed_offsets(session):
    group, unknown_name = session.make_unique_name("g"), session.make_unique_name("none")
    topic, _ = session.create_test_topic(partitions=2)
    other_topic, _ = session.create_test_topic("other")
    session.send_and_record("unknown group", "OffsetFetch", **make_offset_fetch_request(group, topic))
    session.send_and_record("plain", "OffsetCommit", **make_commit_request(group, topic))
    session.send_and_record("null metadata", "OffsetCommit", **make_commit_request(group, topic, 1, -5, None))
    session.send_and_record("long metadata", "OffsetCommit", **make_commit_request(group, topic, metadata="x" * 4097))
    session.send_and_record("unknown partition", "OffsetCommit", **make_commit_request(group, topic, 2))
    session.send_and_record("unknown topic", "OffsetCommit", **make_commit_request(group, unknown_name))
    session.send_and_record("no group id", "OffsetCommit", **make_commit_request("", topic))
    session.send_and_record("no topics", "OffsetCommit", GroupId=group)
    session.send_and_record("some", "OffsetFetch", **make_offset_fetch_request(group, topic, RequireStable=True))
    session.send_and_record("no group id", "OffsetFetch", **make_offset_fetch_request("", topic))
    session.send_and_record("unknown topic", "OffsetFetch", **make_offset_fetch_request(group, unknown_name))
    session.send_and_record("of offsets alone", "DescribeGroups", Groups=[group])
    if session.get_version("OffsetFetch") >= 2:
        session.send_and_record("all", "OffsetFetch", **make_offset_fetch_request(group, None))
    delete_offset(session, "plain", group, topic)
    delete_offset(session, "again", group, topic)
    delete_offset(session, "unknown partition", group, topic, 2)
    delete_offset(session, "unknown topic", group, unknown_name)
    delete_offset(session, "unknown group", unknown_name, topic)
    delete_offset(session, "no group id", "", topic)
    session.send_and_record("after a deletion", "OffsetFetch", **make_offset_fetch_request(group, topic))

    member = session.send_request("JoinGroup", 3, **make_join_request(group, topic))[
        "MemberId"
    ]  # From version 4, the first JoinGroup only assigns the member id.
    session.send_request("SyncGroup", **PROTOCOL_FIELDS, GroupId=group, MemberId=member, GenerationId=1)
    session.send_and_record("from a non-member", "OffsetCommit", **make_commit_request(group, topic))
    delete_offset(session, "subscribed", group, topic, 1)
    delete_offset(session, "not subscribed", group, other_topic)
    if session.get_version("OffsetCommit") >= 1:
        for label, name, sender_member_id, generation in [
                ("member", group, member, 1), ("wrong generation", group, member, 2),
                ("unknown member", group, "unknown-member", 1), ("member of no group", unknown_name, member, 1)]:
            session.send_and_record(label, "OffsetCommit",
                                    **make_commit_request(name, topic, MemberId=sender_member_id,
                                                          GenerationIdOrMemberEpoch=generation))


@register_scenario("ConsumerGroupHeartbeat", "ConsumerGroupDescribe")
def check_consumer_group(session):
    group, unknown_name = session.make_unique_name("g"), session.make_unique_name("none")
    topic, topic_id = session.create_test_topic(partitions=2)
    join_fields = {"GroupId": group, "MemberId": "a", "RebalanceTimeoutMs": 30000, "SubscribedTopicNames": [topic],
                   "TopicPartitions": []}

    def send_heartbeat(label, **fields):
        return session.send_and_record(label, "ConsumerGroupHeartbeat", **{"GroupId": group, "MemberId": "a", **fields})

    for label, overrides in {
        "no group id": {"GroupId": ""},
        "no timeout": {"RebalanceTimeoutMs": -1},
        "no subscription": {"SubscribedTopicNames": None},
        "null partitions": {"TopicPartitions": None},
        "owning already": {"TopicPartitions": [{"TopicId": topic_id, "Partitions": [0]}]},
        "empty instance": {"InstanceId": ""},
        "empty rack": {"RackId": ""},
        "unknown assignor": {"ServerAssignor": "odd"},
        "member of no group": {"MemberEpoch": 1},
        "epoch -3": {"MemberEpoch": -3},
        "leaving as static": {"MemberEpoch": -2},
        "no member id": {"MemberId": ""},
    }.items():
        send_heartbeat(label, **{**join_fields, "GroupId": f"other {session.prefix} {label}", **overrides})
    if session.get_version("ConsumerGroupHeartbeat") >= 1:
        send_heartbeat("bad pattern", **{**join_fields, "GroupId": session.make_unique_name("pattern")},
                       SubscribedTopicRegex="(")
    epoch = send_heartbeat("first", **join_fields, InstanceId="i", RackId="r")["MemberEpoch"]
    send_heartbeat("owning", MemberEpoch=epoch, TopicPartitions=[{"TopicId": topic_id, "Partitions": [0, 1]}])
    send_heartbeat("unchanged", MemberEpoch=epoch)
    send_heartbeat("future epoch", MemberEpoch=epoch + 5)
    send_heartbeat("unknown member", MemberId="unknown-member", MemberEpoch=epoch)
    send_heartbeat("instance in use", **{**join_fields, "MemberId": "b"}, InstanceId="i")
    session.send_and_record("stable", "ConsumerGroupDescribe", GroupIds=[group, unknown_name, ""])
    session.send_and_record("with operations", "ConsumerGroupDescribe", GroupIds=[group],
                            IncludeAuthorizedOperations=True)
    session.send_and_record("of the new protocol", "DescribeGroups", Groups=[group])
    session.send_and_record("of the new protocol", "DeleteGroups", GroupsNames=[group])
    session.record_response("of the new protocol", "ListGroups",
                            session.filter_own_entries("Groups", "GroupId")(session.send_request("ListGroups")))
    for label, member, request_epoch in [("current epoch", "a", epoch), ("stale epoch", "a", epoch - 1),
                                         ("future epoch", "a", epoch + 1), ("unknown member", "b", epoch)]:
        session.record_response(label, "OffsetCommit",
                                session.send_request("OffsetCommit",
                                                     **make_commit_request(group, topic, MemberId=member,
                                                                           GenerationIdOrMemberEpoch=request_epoch)))
        session.record_response(
            label,
            "OffsetFetch",
            session.send_request(
                "OffsetFetch",
                **make_offset_fetch_request(group, topic, {"MemberId": member, "MemberEpoch": request_epoch})
            ),
        )
    send_heartbeat("static leave", MemberEpoch=-2, InstanceId="i")
    send_heartbeat("static rejoin", **{**join_fields, "MemberId": "b"}, InstanceId="i")
    send_heartbeat("leaving", MemberId="b", MemberEpoch=-1)
    session.send_and_record("empty", "ConsumerGroupDescribe", GroupIds=[group])
