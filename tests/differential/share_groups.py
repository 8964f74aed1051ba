"""Scenarios for share groups, their sessions and their offsets."""

from differential.session import register_scenario
from support.codec import collect_error_codes
from support.wire import encode_batch

GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)
GROUP_RESOURCE = 32


def join_share_group(session, suffix="g", **configs):
    """Returns the name of a new group, and the name and id of a topic with 6 records that its member `m` reads."""
    topic, topic_id = session.create_test_topic(f"{suffix}t")
    for _ in range(2):
        session.send_request("Produce", Acks=-1, TimeoutMs=9000,
                             TopicData=[{"Name": topic, "PartitionData": [{"Records": encode_batch()}]}])
    group = session.make_unique_name(suffix)
    configs = [{"Name": name.replace("_", "."), "Value": value}
               for name, value in {"share_auto_offset_reset": "earliest", **configs}.items()]
    resource = {"ResourceType": GROUP_RESOURCE, "ResourceName": group}
    session.send_request("IncrementalAlterConfigs", Resources=[{**resource, "Configs": configs}])
    session.poll_until("DescribeConfigs", lambda response: response["Results"][0]["Configs"][0]["Value"] == "earliest",
                       Resources=[{**resource, "ConfigurationKeys": ["share.auto.offset.reset"]}])
    # Kafka assigns a partition only after it has initialized the partition's state.
    session.poll_until("ShareGroupHeartbeat", lambda response: (response["Assignment"] or {}).get("TopicPartitions"),
                       GroupId=group, MemberId="m", SubscribedTopicNames=[topic])
    return group, topic, topic_id


def remove_epochs(value):
    """Kafka uses an epoch for initializing the state, and the heartbeat intervals differ as for KIP-848."""
    if isinstance(value, dict):
        return {name: remove_epochs(element) for name, element in value.items()
                if name not in ("MemberEpoch", "GroupEpoch", "AssignmentEpoch", "HeartbeatIntervalMs")}
    return [remove_epochs(element) for element in value] if isinstance(value, list) else value


def make_share_topics(topic_id, *batches, index=0):
    """Each batch is a tuple of the first offset, the last offset and the acknowledge types."""
    return [{"TopicId": topic_id, "Partitions": [{"PartitionIndex": index, "AcknowledgementBatches": [
        {"FirstOffset": first, "LastOffset": last, "AcknowledgeTypes": types} for first, last, *types in batches]}]}]


@register_scenario("ShareGroupHeartbeat", "ShareGroupDescribe")
def share_group_membership(session):
    group, topic, _ = join_share_group(session)
    consumer_group = session.make_unique_name("c")
    session.send_request("OffsetCommit", GroupId=consumer_group, Topics=[{"Name": topic, "Partitions": [{}]}])
    for label, fields in {
        "rejoin": {}, "empty group": {"GroupId": ""}, "empty member": {"MemberId": ""}, "empty rack": {"RackId": ""},
        "no topics": {"SubscribedTopicNames": []}, "invalid epoch": {"MemberEpoch": -2}, "fenced": {"MemberEpoch": 99},
        "unknown member": {"MemberId": "x", "MemberEpoch": 1}, "consumer group": {"GroupId": consumer_group},
        "unknown group": {"GroupId": "absent", "MemberEpoch": 1},
    }.items():
        session.send_and_record(label, "ShareGroupHeartbeat", remove_epochs,
                                **{"GroupId": group, "MemberId": "m", "SubscribedTopicNames": [topic], **fields})
    session.send_and_record("stable", "ShareGroupDescribe", remove_epochs,
                            GroupIds=[group, consumer_group, "absent", ""], IncludeAuthorizedOperations=True)
    session.send_and_record("share group", "ListGroups", session.filter_own_entries("Groups", "GroupId"))
    session.send_and_record("share group", "ConsumerGroupDescribe", GroupIds=[group])
    session.send_and_record("share group with a member", "DeleteGroups", GroupsNames=[group])
    session.send_and_record("leave", "ShareGroupHeartbeat", GroupId=group, MemberId="m", MemberEpoch=-1)
    session.send_and_record("empty", "ShareGroupDescribe", remove_epochs, GroupIds=[group])
    session.send_and_record("empty share group", "DeleteGroups", GroupsNames=[group])
    session.send_and_record("deleted", "ShareGroupDescribe", GroupIds=[group])


@register_scenario("ShareFetch", "ShareAcknowledge")
def share_session(session):
    group, _, topic_id = join_share_group(session)
    member = {"GroupId": group, "MemberId": "m"}
    limits = {"MaxWaitMs": 5000, "MinBytes": 1, "MaxBytes": 1 << 20, "MaxRecords": 100, "BatchSize": 100}

    def fetch(label, epoch, *batches, **fields):
        session.send_and_record(label, "ShareFetch", **{
            **member, **limits, "ShareSessionEpoch": epoch, "Topics": make_share_topics(topic_id, *batches), **fields})

    def acknowledge(label, epoch, *batches, **fields):
        session.send_and_record(label, "ShareAcknowledge", **member, ShareSessionEpoch=epoch,
                                Topics=make_share_topics(topic_id, *batches), **fields)

    fetch("no session", 1)
    acknowledge("no session", 1, (0, 0, ACCEPT))
    fetch("acknowledgement in the first request", 0, (0, 0, ACCEPT))
    fetch("no member", 0, MemberId=None)
    fetch("first", 0)
    fetch("wrong epoch", 5)
    acknowledge("initial epoch", 0, (0, 0, ACCEPT))
    for epoch, (label, *batches) in enumerate([
        ("descending offsets", (2, 1, ACCEPT)), ("too few types", (0, 2, ACCEPT, ACCEPT)), ("unknown type", (0, 0, 9)),
        ("beyond the acquired offsets", (5, 9, ACCEPT)), ("unannounced renewal", (0, 0, RENEW)),
        ("mixed", (0, 3, ACCEPT, RELEASE, REJECT, GAP)), ("not acquired", (2, 2, ACCEPT)),
        ("below the start offset", (0, 0, ACCEPT)),
    ], start=1):
        acknowledge(label, epoch, *batches)
    fetch("redelivery", 9, (4, 4, ACCEPT), MaxRecords=1)
    acknowledge("renewal", 10, (5, 5, RENEW), IsRenewAck=True)
    acknowledge("close", -1, (1, 1, ACCEPT))
    acknowledge("closed", 11)
    fetch("released by the close", 0)
    acknowledge("close again", -1, (5, 5, ACCEPT))

    group, _, topic_id = join_share_group(session, "h", share_record_lock_duration_ms="20000")
    member = {"GroupId": group, "MemberId": "m"}
    fetch("record limit", 0, MaxRecords=2, BatchSize=2, ShareAcquireMode=1)
    acknowledge("close the second session", -1, (0, 1, ACCEPT))


@register_scenario("DescribeShareGroupOffsets", "AlterShareGroupOffsets", "DeleteShareGroupOffsets")
def share_group_offsets(session):
    group, topic, topic_id = join_share_group(session)

    def describe(label, topics=None, group_id=group):
        session.send_and_record(label, "DescribeShareGroupOffsets", Groups=[{"GroupId": group_id, "Topics": topics}])

    def alter(label, name=topic, index=0, group_id=group):
        session.send_and_record(label, "AlterShareGroupOffsets", GroupId=group_id, Topics=[
            {"TopicName": name, "Partitions": [{"PartitionIndex": index, "StartOffset": 2}]}])

    def delete(label, name=topic, group_id=group):
        session.send_and_record(label, "DeleteShareGroupOffsets", GroupId=group_id, Topics=[{"TopicName": name}])

    describe("initialized")
    describe("unknown group", group_id="absent")
    member = {"GroupId": group, "MemberId": "m"}
    session.send_request("ShareFetch", **member, MaxWaitMs=5000, MinBytes=1, MaxRecords=100, BatchSize=100,
                         Topics=make_share_topics(topic_id))
    assert collect_error_codes(session.send_request("ShareAcknowledge", **member, ShareSessionEpoch=-1,
                               Topics=make_share_topics(topic_id, (0, 0, ACCEPT), (3, 4, ACCEPT)))) == {0}
    describe("acknowledged", [{"TopicName": topic, "Partitions": [0]}, {"TopicName": "absent", "Partitions": [0]}])
    alter("with a member")
    delete("with a member")
    session.send_request("ShareGroupHeartbeat", **member, MemberEpoch=-1)
    alter("unknown topic", name="absent")
    alter("unknown partition", index=9)
    alter("empty group id", group_id="")
    alter("empty")
    describe("altered")
    alter("new group", group_id=session.make_unique_name("new"))
    delete("unknown group", group_id="absent")
    delete("unknown topic", name="absent")
    delete("empty")
    delete("again")
    describe("deleted")
