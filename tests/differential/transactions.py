"""Scenarios for transactions. From Produce version 12 they use the KIP-890 flow."""

from differential.groups import make_commit_request, make_offset_fetch_request
from differential.records import make_fetch_request, make_produce_request
from differential.session import register_scenario
from support.wire import TRANSACTIONAL_FLAG, encode_batch


def is_stable(fetch_response):
    partition = fetch_response["Responses"][0]["Partitions"][0]
    return partition["LastStableOffset"] == partition["HighWatermark"]


class Producer:
    def __init__(self, session, label):
        self.session, self.id = session, session.make_unique_name("tx")
        self.fields = {"TransactionalId": self.id}
        self.init_producer_id(label)

    def update_identity(self, response):
        if response["ErrorCode"] == 0 and response.get("ProducerId", -1) >= 0:
            self.fields.update(ProducerId=response["ProducerId"], ProducerEpoch=response["ProducerEpoch"])

    def init_producer_id(self, label, **fields):
        self.update_identity(self.session.send_and_record(label, "InitProducerId", TransactionalId=self.id,
                                                          TransactionTimeoutMs=60000, **fields))

    def add_partitions(self, label, topic, partitions=(0,), **overrides):
        fields = {**self.fields, **overrides, "Topics": [{"Name": topic, "Partitions": partitions}]}
        self.session.send_and_record(label, "AddPartitionsToTxn",
                                     **{f"V3AndBelow{name}": value for name, value in fields.items()})

    def write_batch(self, label, topic, version, sequence=0, **overrides):
        fields = {**self.fields, **overrides}
        records = encode_batch(attributes=TRANSACTIONAL_FLAG, producer=fields["ProducerId"],
                               epoch=fields["ProducerEpoch"], sequence=sequence)
        response = self.session.send_request(
            "Produce", version, **make_produce_request(topic, records, TransactionalId=fields["TransactionalId"])
        )
        self.session.record_response(f"{label}, at {version}", "Produce", response)

    def end_transaction(self, label, commit, **overrides):
        self.update_identity(self.session.send_and_record(label, "EndTxn", **{**self.fields, **overrides},
                                                          Committed=commit))
        self.session.poll_until("DescribeTransactions", TransactionalIds=[self.id], condition=lambda response: not
                                response["TransactionStates"][0]["TransactionState"].startswith("Prepare"))

    def describe_transaction(self, label):
        self.session.send_and_record(label, "DescribeTransactions", TransactionalIds=[self.id])

    def make_invalid_identities(self):
        return {"unknown id": {"TransactionalId": self.session.make_unique_name("none")},
                "empty id": {"TransactionalId": ""},
                "wrong producer": {"ProducerId": self.fields["ProducerId"] + 500},
                "old epoch": {"ProducerEpoch": self.fields["ProducerEpoch"] - 1},
                "future epoch": {"ProducerEpoch": self.fields["ProducerEpoch"] + 5}}


@register_scenario("InitProducerId")
def check_producer_ids(session):
    session.send_and_record("idempotent", "InitProducerId", TransactionalId=None)
    session.send_and_record("idempotent, again", "InitProducerId", TransactionalId=None, ProducerId=1, ProducerEpoch=0)
    session.send_and_record("producer without an epoch", "InitProducerId", TransactionalId=None, ProducerId=1)
    session.send_and_record("empty id", "InitProducerId", TransactionalId="", TransactionTimeoutMs=1000)
    for timeout_ms in (0, -1, 900001):
        session.send_and_record(f"timeout {timeout_ms}", "InitProducerId",
                                TransactionalId=session.make_unique_name("other"),
                                TransactionTimeoutMs=timeout_ms)
    producer = Producer(session, "first")
    producer.init_producer_id("second")
    identity = {name: producer.fields[name] for name in ("ProducerId", "ProducerEpoch")}
    producer.init_producer_id("bump", **identity)
    producer.init_producer_id("bump repeated", **identity)
    producer.init_producer_id("old epoch", **{**identity, "ProducerEpoch": 0})
    producer.init_producer_id("wrong producer", **{**identity, "ProducerId": identity["ProducerId"] + 500})


@register_scenario("AddPartitionsToTxn", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn", "DescribeTransactions",
                   "ListTransactions")
def check_transaction(session):
    uses_transaction_v2 = session.get_version("EndTxn") >= 5
    produce_version = 12 if uses_transaction_v2 else 11
    group = session.make_unique_name("g")
    topic, topic_id = session.create_test_topic(partitions=2)
    producer = Producer(session, "before a transaction")
    producer.init_producer_id("before a transaction, again")

    def commit_offset(label, topic=topic, group=group, **fields):
        session.send_and_record(label, "TxnOffsetCommit",
                                **make_commit_request(group, topic, **{**producer.fields, **fields}))

    def record_state(label):
        session.poll_until("Fetch", lambda response: label == "open" or is_stable(response),
                           **make_fetch_request(topic, topic_id))
        session.record_response(label, "Fetch",
                                session.send_request("Fetch", **make_fetch_request(topic, topic_id, IsolationLevel=1)))
        session.record_response(label, "OffsetFetch",
                                session.send_request("OffsetFetch",
                                                     **make_offset_fetch_request(group, topic, RequireStable=True)))
        session.send_and_record(label, "DescribeProducers", Topics=[{"Name": topic, "PartitionIndexes": [0]}])
        producer.describe_transaction(label)

    def begin_transaction(label):
        if not uses_transaction_v2:
            producer.add_partitions(label, topic)
            session.send_and_record(label, "AddOffsetsToTxn", **producer.fields, GroupId=group)

    producer.describe_transaction("empty")
    producer.end_transaction("commit of nothing", True)
    if not uses_transaction_v2:
        producer.write_batch("not added", topic, produce_version)
        producer.write_batch("not added", topic, 9)
        commit_offset("not added")
        producer.add_partitions("unknown partition", topic, [0, 2])
    begin_transaction("first")
    producer.write_batch("first", topic, produce_version)
    commit_offset("first")
    commit_offset("unknown topic", session.make_unique_name("none"))
    commit_offset("long metadata", metadata="x" * 4097)
    if session.get_version("TxnOffsetCommit") >= 3:
        commit_offset("unknown member", MemberId="unknown-member", GenerationIdOrMemberEpoch=1)
        commit_offset("member of no group", group=session.make_unique_name("none"), MemberId="unknown-member",
                      GenerationIdOrMemberEpoch=1)
    for label, overrides in producer.make_invalid_identities().items():
        producer.add_partitions(label, topic, **overrides)
        session.send_and_record(label, "AddOffsetsToTxn", **{**producer.fields, **overrides}, GroupId=group)
        producer.end_transaction(label, True, **overrides)
        if label != "empty id":
            commit_offset(label, **overrides)
        if label not in ("empty id", "unknown id"):
            producer.write_batch(label, topic, produce_version, 3, **overrides)
    record_state("open")
    for label, fields in {"all": {}, "by state": {"StateFilters": ["Ongoing", "Odd"]},
                          "by another state": {"StateFilters": ["Empty"]}, "long ones": {"DurationFilter": 10**6},
                          "by producer": {"ProducerIdFilters": [producer.fields["ProducerId"]]},
                          "by pattern": {"TransactionalIdPattern": ".*tx"}, "by part": {"TransactionalIdPattern": "tx"},
                          "bad pattern": {"TransactionalIdPattern": "("}}.items():
        session.send_and_record(label, "ListTransactions",
                                session.filter_own_entries("TransactionStates", "TransactionalId"),
                                **fields)
    session.send_and_record("invalid ids", "DescribeTransactions",
                            TransactionalIds=[session.make_unique_name("none"), ""])

    previous_identity = dict(producer.fields)
    producer.end_transaction("commit", True)
    producer.end_transaction("commit repeated", True, **previous_identity)
    producer.end_transaction("abort after commit", False, **previous_identity)
    record_state("committed")
    begin_transaction("second")
    producer.write_batch("second", topic, produce_version, 0 if uses_transaction_v2 else 3)
    commit_offset("second", offset=9)
    producer.end_transaction("abort", False)
    record_state("aborted")
    producer.end_transaction("abort of nothing", False)


@register_scenario("WriteTxnMarkers")
def check_forced_abort(session):
    topic, topic_id = session.create_test_topic()
    producer = Producer(session, "before a forced abort")
    producer.init_producer_id("before a forced abort, again")
    producer.write_batch("before a forced abort", topic, 12)
    for label, name, index, epoch, coordinator_epoch in [
            ("unknown topic", session.make_unique_name("none"), 0, 1, 5), ("unknown partition", topic, 1, 1, 5),
            ("old epoch", topic, 0, 0, 5), ("abort", topic, 0, 1, 5), ("old coordinator", topic, 0, 1, 4)]:
        session.send_and_record(label, "WriteTxnMarkers", Markers=[
            {"ProducerId": producer.fields["ProducerId"], "ProducerEpoch": epoch, "CoordinatorEpoch": coordinator_epoch,
             "Topics": [{"Name": name, "PartitionIndexes": [index]}]}])
    session.record_response("after a forced abort", "Fetch",
                            session.send_request("Fetch", **make_fetch_request(topic, topic_id, IsolationLevel=1)))
