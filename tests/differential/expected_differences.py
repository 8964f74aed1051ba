"""The intentional differences from Kafka's responses. Each key is a row of the table in docs/compatibility.md, which
gives the reason. Each pattern matches lines of the form `API VERSION: STEP: FIELD is MQ'S, not KAFKA'S`."""

import re

EXPECTED_DIFFERENCES = {
    "advertises Produce 0-2, and answers them with `UNSUPPORTED_VERSION`": [
        r"Produce [0-2]: in an old version: .*(ErrorCode is 35, not 0|BaseOffset is -1, not 0)"],
    "accepts any timestamp by default": [
        r"Produce \d+: far ahead: .*",
        r"DescribeConfigs \d: all: .*message.timestamp.after.max.ms\).Value is .*"],
    "counts retention from a record's append time": [
        r"DescribeProducers 0: .*LastTimestamp is 'now', not 300"],
    "returns the leader in the Metadata response that auto-creates a topic": [
        r"Metadata \d+: created: Topics\(new\).*"],
    "rejects CreateTopics, CreatePartitions, DeleteRecords and DeleteTopics for its internal topics": [
        r"Create(Topics|Partitions) \d: internal: .*ErrorCode is 42, not \d+"],
    "accepts `segment.bytes` down to 14": [
        r"CreateTopics \d: tiny segments: .*"],
    "accepts names that differ only in `.` and `_`": [
        r"CreateTopics \d: clashing name: .*"],
    "has a KIP-848 heartbeat interval of 1 s, and a shorter one during a rebalance": [
        r"ConsumerGroupHeartbeat \d: .*HeartbeatIntervalMs is 50, not 5000"],
    "counts the epochs of a KIP-848 group from 1": [
        r"ConsumerGroup\w+ \d: .*Epoch is (1, not 2|2, not 3)"],
    "returns `UNKNOWN_MEMBER_ID` to a member of a deleted KIP-848 group": [
        r"ConsumerGroupHeartbeat \d: member of no group: ErrorCode is 25, not 69"],
    "returns -1 for an unset leader or leader epoch in a share group's responses": [
        r"Share(Fetch|Acknowledge) \d: .*CurrentLeader.Leader(Id|Epoch) is -1, not 0",
        r"DescribeShareGroupOffsets \d: .*LeaderEpoch is -1, not 0"],
    "rejects a batch with the timestamp type LogAppendTime, or with non-consecutive offsets": [
        r"Produce \d+: (log append time|offsets with a gap): .*(ErrorCode is (32|87), not 0|BaseOffset is -1, .*)"],
    "returns no log start offset with a Produce error, and no append time for a duplicate batch": [
        r"Produce \d+: .*LogStartOffset is -1, not 0",
        r"Produce \d+: first again: .*LogAppendTimeMs is -1, not 300"],
    "returns a specific error code for an invalid request": [
        r"Produce \d+: (not gzip|unknown codec): .*ErrorCode is (2|76), not -1",
        r"Fetch \d+: unknown isolation: .*",
        r"IncrementalAlterConfigs \d: unknown operation: .*ErrorCode is 42, not -1"],
    "accepts any client software name in ApiVersions": [
        r"ApiVersions \d: bad name: .*"],
    "has [its own configs](settings.md), each with one name and a default": [
        r"DescribeConfigs \d: all: Results\(2,t\).Configs is .*",
        r"DescribeConfigs \d: synonyms: .*\(retention.ms\).Synonyms is .*"],
    "by default 3 replicas, or every node if fewer, and `min.insync.replicas` half of them, rounded up": [
        r"DescribeConfigs \d: all: .*\(min.insync.replicas\).ConfigSource is 5, not 3",
        r"AlterConfigs \d: all brokers: .*ErrorCode is 0, not 40"],
}


def find_reason(difference):
    return next((reason for reason, patterns in EXPECTED_DIFFERENCES.items()
                 if any(re.fullmatch(pattern, difference) for pattern in patterns)), None)
