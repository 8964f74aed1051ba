"""Scalability rows for the broker's CPU time. Each job runs at a scale of 1 and of 10, and measures only the operations
whose cost must be linear."""

import contextlib
import struct

from bench.harness import NO_SYNC_CONFIGS, Samples
from bench.row import Table
from support.processes import wait_until
from support.wire import (
    RequestClient,
    ResponseReader,
    encode_array,
    encode_batch,
    encode_bytes,
    encode_single_topic,
    encode_string,
)

GROWTH_CPU_TABLE = Table()
MAX_GROWTH_FACTOR = 12
PIPELINE_DEPTH = 100
TIMEOUT_MS = struct.pack(">i", 600_000)
(PRODUCE, OFFSET_COMMIT, OFFSET_FETCH, JOIN_GROUP, DESCRIBE_GROUPS, CREATE_TOPICS, DELETE_TOPICS, INIT_PRODUCER_ID,
 ADD_PARTITIONS_TO_TXN, ADD_OFFSETS_TO_TXN, END_TXN, TXN_OFFSET_COMMIT, DELETE_GROUPS) = (
    0, 8, 9, 11, 15, 19, 20, 22, 24, 25, 26, 28, 42)


class MeasuredBroker:
    """A running broker and a connection to it. `cpu_seconds` has an entry for each measured operation."""

    def __init__(self, cluster, exit_stack):
        self.cluster = cluster
        self.exit_stack = exit_stack
        self.cpu_seconds = []
        self.client = self.open_connection()
        self.client.find_coordinators()

    def open_connection(self):
        return self.exit_stack.enter_context(RequestClient(self.cluster.bootstrap, timeout=300))

    @contextlib.contextmanager
    def measure_cpu(self):
        initial_seconds = self.cluster.get_cpu_seconds()
        yield
        self.cpu_seconds.append(self.cluster.get_cpu_seconds() - initial_seconds)

    def measure_command(self, *arguments):
        """Returns the lines that the command prints."""
        with self.measure_cpu():
            return self.cluster.run_mq(*arguments, timeout=300).stdout.splitlines()

    def measure_restart(self, *arguments):
        """Measures a start after a kill, and one command. Returns the lines that the command prints."""
        self.cluster.kill_nodes()
        self.exit_stack.close()
        self.cluster.start_nodes()
        lines = self.cluster.run_mq(*arguments).stdout.splitlines()
        self.cpu_seconds.append(self.cluster.get_cpu_seconds())
        self.client = self.open_connection()
        return lines

    def send_requests(self, api_key, bodies, error_position=-2, version=0):
        """Pipelines requests, and returns their responses. Each must have no error at `error_position`."""
        responses = []
        for start in range(0, len(bodies), PIPELINE_DEPTH):
            pipelined_bodies = bodies[start:start + PIPELINE_DEPTH]
            responses += exchange_requests([self.client] * len(pipelined_bodies), api_key, pipelined_bodies,
                                           error_position, version)
        return responses

    def create_topics(self, names):
        topics = [encode_string(name) + struct.pack(">ihii", 1, 1, 0, 0) for name in names]
        self.send_requests(CREATE_TOPICS, [encode_array(topics) + TIMEOUT_MS])

    def delete_topics(self, names):
        self.send_requests(DELETE_TOPICS, [encode_strings(names) + TIMEOUT_MS])


def exchange_requests(clients, api_key, bodies, error_position=-2, version=0):
    """Sends a request on each of `clients` before it reads any response."""
    for client, body in zip(clients, bodies, strict=True):
        client.send_request(api_key, version, body)
    responses = [client.receive_response() for client in clients]
    assert {struct.unpack_from(">h", response, error_position)[0] for response in responses} == {0}
    return responses


def make_names(prefix, count):
    return [f"{prefix}-{index}" for index in range(count)]


def encode_strings(names):
    return encode_array([encode_string(name) for name in names])


def encode_offsets(topics, partition=0):
    offset = struct.pack(">iq", partition, 0) + encode_string("")
    return encode_array([encode_string(topic) + encode_array([offset]) for topic in topics])


def add_cpu_row(name):
    """Decorates job(broker, scale), where `broker` is a MeasuredBroker."""
    def register_job(job):
        def run_trial(harness, scale):
            with harness.create_exclusive_cluster("mq", 1, NO_SYNC_CONFIGS) as cluster, contextlib.ExitStack() as stack:
                cluster.start_nodes()
                broker = MeasuredBroker(cluster, stack)
                job(broker, scale)
                return sum(broker.cpu_seconds)

        @GROWTH_CPU_TABLE.add_row(f"{name}-cpu", "CPU s", lower_is_better=True)
        def measure_growth(harness):
            samples = harness.run_alternating_trials(lambda: run_trial(harness, 10), lambda: run_trial(harness, 1),
                                                     warmup_count=0)
            return Samples(samples.mq, [MAX_GROWTH_FACTOR * seconds for seconds in samples.peer])
        return job
    return register_job


@add_cpu_row("read-committed")
def read_committed_segments(broker, scale):
    segment_count = 4000 * scale
    broker.cluster.create_topic("t", configs={"segment.bytes": 200})
    broker.cluster.run_mq("produce", "t", "-X", "batch.size=100", "-X", "enable.idempotence=false",
                          input=f"{'x' * 90}\n" * segment_count, timeout=300)
    snapshot_file = broker.cluster.get_directory() / "t-0" / f"{segment_count - 1:020}.snapshot"
    wait_until(snapshot_file.exists, "the checkpoint of the last segment", timeout=300)
    assert len(broker.measure_command("consume", "t", "-e", "--isolation", "read_committed")) == segment_count


@add_cpu_row("topics")
def recreate_topics(broker, scale):
    """Deletes and recreates topics with a request for each topic, and then with one request for all."""
    topics = make_names("topic", 500 * scale)
    broker.create_topics(topics)
    broker.measure_command("topic", "delete", *topics)
    with broker.measure_cpu():
        for topic in topics:
            broker.create_topics([topic])
    with broker.measure_cpu():
        broker.delete_topics(topics)
        broker.create_topics(topics)


@add_cpu_row("topic-deletion")
def delete_topics_beside_groups(broker, scale):
    """Deletes topics beside many groups that have no offsets in them, and one group that has offsets in all."""
    topics = make_names("topic", 200 * scale)
    broker.create_topics(["retained", *topics])
    broker.send_requests(OFFSET_COMMIT, [encode_string(group) + encode_offsets(["retained"])
                                         for group in make_names("group", 10_000 * scale)])
    broker.send_requests(OFFSET_COMMIT, [encode_string("wide") + encode_offsets(topics)])
    broker.measure_command("topic", "delete", *topics)


@add_cpu_row("groups")
def manage_groups(broker, scale):
    groups = make_names("group", 5000 * scale)
    broker.create_topics(["t"])
    with broker.measure_cpu():
        broker.send_requests(OFFSET_COMMIT, [encode_string(group) + encode_offsets(["t"]) for group in groups])
    with broker.measure_cpu():
        broker.send_requests(OFFSET_FETCH, [encode_string(group) + encode_single_topic("t", [bytes(4)])
                                            for group in groups])
    with broker.measure_cpu():
        broker.send_requests(DESCRIBE_GROUPS, [encode_strings(groups)], 4)
    assert len(broker.measure_restart("group", "list", "--json")) == len(groups)
    with broker.measure_cpu():
        broker.send_requests(DELETE_GROUPS, [encode_strings(groups)])


@add_cpu_row("members")
def rebalance_members(broker, scale):
    """All members join while the first member holds up the rebalance, which completes when that member rejoins."""
    first_member, *members = [broker.open_connection() for _ in range(500 * scale)]

    def encode_join(member_id=""):
        return (encode_string("group") + TIMEOUT_MS + encode_string(member_id) + encode_string("consumer")
                + encode_array([encode_string("range") + encode_bytes(b"")]))

    def count_members():
        response = broker.client.exchange_request(DESCRIBE_GROUPS, 0, encode_strings(["group"]))
        reader = ResponseReader(bytes(4) + response)
        reader.read_raw(6)
        for _ in ("group", "state", "protocol type", "protocol"):
            reader.read_length_prefixed(2)
        return reader.read_integer(4)

    error_code, member_id = first_member.join_group("group", 600_000)
    assert error_code == 0
    with broker.measure_cpu():
        for member in members:
            member.send_request(JOIN_GROUP, 0, encode_join())
        wait_until(lambda: count_members() == len(members) + 1, "all members to join", poll_interval=0.5)
        exchange_requests([first_member], JOIN_GROUP, [encode_join(member_id)], 0)
        assert {member.receive_response()[:2] for member in members} == {bytes(2)}


@add_cpu_row("pending-offsets")
def fetch_offsets_of_open_transactions(broker, scale):
    """Each partition has an offset in a transaction of its own, in one group."""
    names = [encode_string(name) for name in make_names("transaction", 500 * scale)]
    group = encode_string("group")
    broker.cluster.create_topic("t", len(names) + 1)
    producers = [response[6:] for response in
                 broker.send_requests(INIT_PRODUCER_ID, [name + TIMEOUT_MS for name in names], 4)]
    transactions = list(zip(names, producers, strict=True))
    with broker.measure_cpu():
        broker.send_requests(ADD_OFFSETS_TO_TXN, [name + producer + group for name, producer in transactions])
        broker.send_requests(TXN_OFFSET_COMMIT, [name + group + producer + encode_offsets(["t"], index)
                                                 for index, (name, producer) in enumerate(transactions)])
    with broker.measure_cpu():
        # Version 7 has the flag that requires stable offsets. It is flexible, hence the varints and tag buffers.
        for index in range(len(names)):
            response = broker.client.exchange_request(
                OFFSET_FETCH, 7, b"\0\6group\2\2t\2" + struct.pack(">i", index) + b"\0\1\0")
            assert struct.unpack_from(">h", response, -7)[0] == 88  # UNSTABLE_OFFSET_COMMIT
    broker.measure_command("group", "delete", "group")


@add_cpu_row("producer-ids")
def describe_producer_ids(broker, scale):
    """Writes a batch of each producer id to one partition."""
    producer_count = 10_000 * scale
    broker.create_topics(["t"])
    batches = [encode_batch(1, producer=index, epoch=0, sequence=0) for index in range(producer_count)]
    with broker.measure_cpu():
        broker.send_requests(PRODUCE, [encode_string(None) + struct.pack(">h", 1) + TIMEOUT_MS
                                       + encode_single_topic("t", [bytes(4) + encode_bytes(batch)])
                                       for batch in batches], -22, version=3)
    broker.measure_command("transaction", "describe", "--topic", "t")
    assert len(broker.measure_restart("consume", "t", "-e")) == producer_count


@add_cpu_row("transactions")
def run_concurrent_transactions(broker, scale):
    """Each transactional id has a connection of its own, and all of them send each request at the same time."""
    names = [encode_string(name) for name in make_names("transaction", 500 * scale)]
    broker.create_topics(["t"])
    clients = [broker.open_connection() for _ in names]
    with broker.measure_cpu():
        responses = exchange_requests(clients, INIT_PRODUCER_ID, [name + TIMEOUT_MS for name in names], 4)
    producers = [name + response[6:] for name, response in zip(names, responses, strict=True)]
    with broker.measure_cpu():
        for _ in range(3):
            exchange_requests(clients, ADD_PARTITIONS_TO_TXN,
                              [producer + encode_single_topic("t", [bytes(4)]) for producer in producers])
            exchange_requests(clients, END_TXN, [producer + b"\1" for producer in producers])
    assert len(broker.measure_restart("transaction", "list", "--json")) == len(names)
