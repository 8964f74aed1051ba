"""The command lines of Kafka's topics, console and dump-log tools have the same effect and output with mq."""

import base64
import json
import re
import shlex
import struct
import subprocess

import pytest

from support.kafka import make_java_command
from support.kafka_flags import find_unknown_flags, read_tool_help
from support.mq import Cluster, run_mq
from support.processes import wait_until

pytestmark = pytest.mark.peers

TOOLS = {
    "topic": "org.apache.kafka.tools.TopicCommand",
    "produce": "org.apache.kafka.tools.ConsoleProducer",
    "consume": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "dump-log": "org.apache.kafka.tools.DumpLogSegments",
}
# Every flag of a 3.x release is in 2.8 or in the current release.
OLD_TOOLS = {"topic": "kafka.admin.TopicCommand", "produce": "kafka.tools.ConsoleProducer",
             "consume": "kafka.tools.ConsoleConsumer", "dump-log": "kafka.tools.DumpLogSegments"}
TOPIC_ACTIONS = ["--list", "--create", "--describe", "--alter", "--delete"]
SERIALIZATION = "org.apache.kafka.common.serialization"
MALFORMED_UTF8 = b"\xff \xe2\x82 \xed\xa0\x80 \xf0\x9f\x98 \xc0\xaf \xe0\x80\x80 \xf4\x90\x80\x80 \xc3"
# Each record is a key, a value and headers.
MIXED_RECORDS = [
    (b"k", b"plain", []),
    (None, b"no key", [("trace", b"1"), ("empty", b""), ("absent", None)]),
    (b"tombstone", None, [("\u00e9", "\U0001f600".encode())]),
    (b"", b"", []),
    (b"\x00\x1b", b"two\nlines\t" + MALFORMED_UTF8, [("bytes", b"\xff")]),
]
DOUBLES = [0.0, -0.0, 12.0, 0.001, 0.00099, 9999999.5, 1e7, -1.25e-70, 1 / 3, float("inf"), float("nan")]


def encode_records(records):
    def encode_field(name, data):
        return {name: None} if data is None else {f"{name}_base64": base64.b64encode(data).decode()}

    return "\n".join(json.dumps({**encode_field("key", key), **encode_field("value", value),
                                 "headers": [{"key": name, **encode_field("value", data)} for name, data in headers]})
                     for key, value, headers in records)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("mq"), configs={"log.sync": "false"}) as broker:
        broker.create_topic("stamped", configs={"message.timestamp.type": "LogAppendTime"})
        for topic in ("mixed", "stamped"):
            broker.run_mq("produce", topic, "-f", "json", input=encode_records(MIXED_RECORDS))
        broker.run_mq("produce", "numbers", "-f", "json", input=encode_records(
            (struct.pack(">q", -index << 40), struct.pack(">d", number), [("n", struct.pack(">f", number))])
            for index, number in enumerate(DOUBLES)))
        write_transactions(broker, "transactions")
        broker.run_mq("consume", "mixed", "-g", "creates-the-offsets-topic", "-e", input=b"")
        yield broker


def write_transactions(cluster, topic):
    """Writes a committed record, an aborted one, and another committed one."""
    for text, is_committed in (("k:first\n", True), ("k:aborted\nno separator\n", False), ("k:last\n", True)):
        result = cluster.run_mq("produce", topic, "-K:", "--transactional-id", topic, "-z", "gzip", input=text,
                                check=False)
        assert (result.returncode == 0) == is_committed, result.stderr


def run_tool(command, arguments, input=b""):
    result = subprocess.run(make_java_command(TOOLS[command], *arguments), input=input, capture_output=True,
                            timeout=180)
    assert result.returncode == 0, result
    return result.stdout


def run_command(command, arguments, input=b""):
    return run_mq(command, *arguments, input=input).stdout


def split_arguments(cluster, text):
    return ["--bootstrap-server", cluster.bootstrap, *shlex.split(text)]


def format_properties(flag, properties):
    return "".join(f" {flag} {shlex.quote(assignment)}" for assignment in properties.split())


@pytest.mark.parametrize("release", [None, "2.8"])
@pytest.mark.parametrize("command", TOOLS)
def test_every_flag_is_accepted_or_rejected_by_name(command, release):
    main_class = (OLD_TOOLS if release else TOOLS)[command]
    assert find_unknown_flags(main_class, command, TOPIC_ACTIONS if command == "topic" else (), release) == []


@pytest.mark.parametrize("command, flag", [("produce", "--reader-property"), ("consume", "--formatter-property")])
def test_every_property_is_accepted_or_rejected_by_name(broker, command, flag):
    names = set(re.findall(r"^ {40,}([a-z]+(?:\.[a-z]+)+)=", read_tool_help(TOOLS[command]), re.MULTILINE))
    assert len(names) >= 8
    for name in names - {"header.deserializer"}:  # Kafka's formatter reads only headers.deserializer.
        # The bad --partition ends the command after it has parsed the property.
        result = broker.run_mq(command, "mixed", flag, f"{name}=true", "--partition", 9, check=False)
        assert result.returncode != 0 and f"'{name}' is not supported" not in result.stderr
    result = broker.run_mq(command, "mixed", flag, "header.deserializer=x", check=False)
    assert result.returncode == 2 and "'header.deserializer' is not supported" in result.stderr


@pytest.mark.parametrize("flags, properties", [
    ("--topic mixed --from-beginning --max-messages 5", ""),
    ("--topic mixed --partition 0 --offset 1 --max-messages 4",
     "print.timestamp=true print.partition=true print.offset=true print.delivery=true print.epoch=true "
     "print.headers=true print.key=TRUE"),
    ("--include 'stamp.*' --from-beginning --max-messages 5",
     rf"print.timestamp=true print.headers=true print.key=true print.value=false key.separator=\t line.separator=; "
     f"headers.separator=|| null.literal= headers.deserializer={SERIALIZATION}.StringDeserializer"),
    (f"--topic mixed --from-beginning --max-messages 5 --value-deserializer {SERIALIZATION}.StringDeserializer", ""),
    (f"--topic numbers --from-beginning --max-messages {len(DOUBLES)}",
     f"print.key=true print.headers=true key.deserializer={SERIALIZATION}.LongDeserializer "
     f"value.deserializer={SERIALIZATION}.DoubleDeserializer headers.deserializer={SERIALIZATION}.FloatDeserializer"),
    ("--topic transactions --from-beginning --max-messages 3", ""),
    ("--topic transactions --from-beginning --max-messages 2 --isolation-level read_committed", ""),
])
def test_the_consumer_prints_the_same_bytes(broker, flags, properties):
    expected_output = run_tool("consume", split_arguments(
        broker, flags + format_properties("--formatter-property", properties)))
    assert expected_output
    for flag in ("--formatter-property", "--property"):
        assert run_command("consume", split_arguments(broker, flags + format_properties(flag, properties))) == (
            expected_output)


def test_both_consumers_continue_each_others_group(broker, tmp_path):
    config_path = tmp_path / "consumer.properties"
    config_path.write_text("group.id=shared\nauto.offset.reset=earliest\n")
    broker.run_mq("produce", "letters", input="a\nb\nc\n")
    arguments = split_arguments(broker, f"--topic letters --max-messages 1 --command-config {config_path}")
    assert [run("consume", arguments) for run in (run_command, run_tool, run_command)] == [b"a\n", b"b\n", b"c\n"]


@pytest.mark.parametrize("topic, flags, properties, text", [
    ("values", "--compression-codec --sync --request-required-acks -1 --timeout 0", "", "a\r\n\n b\t\nlast"),
    ("keys", "--batch-size 100", r"parse.key=true key.separator=\t null.marker=-", r"k\tv\tw" "\n" r"-\t-" "\n"),
    ("headers", "--command-property compression.type=none", "parse.key=true parse.headers=true null.marker=NULL",
     "a:1,b:,c:NULL,a:x:y,,\tk\tv\nNULL\tNULL\tv\n"),
    ("errors", "", r"parse.key=true parse.headers=true ignore.error=true key.separator== headers.delimiter=; "
     r"headers.separator=\| headers.key.separator=/", "a/1|b;k=v\nno separator\n\n;v\nk=v\n"),
])
def test_the_producer_writes_the_same_records(broker, topic, flags, properties, text):
    contents = []
    for run in (run_tool, run_command):
        name = f"{topic}.{run.__name__}"
        run("produce", split_arguments(
            broker, f"--topic {name} {flags}" + format_properties("--reader-property", properties)), text.encode())
        batches = run_mq("dump-log", "--json", broker.get_directory(1) / f"{name}-0").stdout.splitlines()
        contents.append(([(record["key"], record["value"], record["headers"]) for record in broker.read_records(name)],
                         {json.loads(batch)["compression"] for batch in batches}))
    assert contents[0][0] and contents[0] == contents[1]


def sort_description(output):
    """Kafka's tool prints topics and configs in the order of a hash table."""
    return sorted(re.sub(rb"(?<=Configs: ).*", lambda match: b",".join(sorted(match[0].split(b","))), line)
                  for line in output.splitlines())


def test_topics_are_created_and_altered_alike(broker):
    results = []
    for run in (run_tool, run_command):
        outputs = [run("topic", split_arguments(broker, text)) for text in (
            "--create --topic made --replica-assignment 1,1 --config retention.ms=5000",
            "--alter --topic 'ma[d]e' --partitions 3 --replica-assignment 1,1,1")]
        outputs.append(run_command("topic", split_arguments(broker, "--describe --topic made")))
        outputs.append(run("topic", split_arguments(broker, "--delete --topic 'absent,made'")))
        assert "made" not in broker.run_mq("topic", "list").stdout.split()
        results.append([re.sub(rb"TopicId: \S+", b"", output) for output in outputs])
    assert results[0] == results[1]


@pytest.mark.parametrize("flags", [
    "--list",
    "--list --exclude-internal --topic '.*s'",
    "--describe --partition-size-limit-per-response 7",
    "--describe --topics-with-overrides --exclude-internal",
])
def test_topics_are_listed_and_described_alike(broker, flags):
    arguments = split_arguments(broker, flags)
    expected_lines = sort_description(run_tool("topic", arguments))
    assert expected_lines and sort_description(run_command("topic", arguments)) == expected_lines


def test_the_same_partitions_are_reported_as_unhealthy(tmp_path):
    with Cluster(tmp_path, 3, {"log.sync": "false"}) as cluster:
        for topic, assignment, min_isr_count in (("healthy", "1:2", 1), ("at-min", "1:3", 1), ("under-min", "2:3", 2),
                                                 ("offline", "3", 1)):
            cluster.run_mq("topic", "create", topic, "--replica-assignment", assignment, "--config",
                           f"min.insync.replicas={min_isr_count}")
        cluster.stop_nodes(3)
        arguments = ["--bootstrap-server", cluster.addresses[1], "--describe"]
        wait_until(lambda: b"Leader: none" in run_command("topic", arguments), "a partition to go offline")
        for flag in ("--unavailable-partitions", "--under-replicated-partitions", "--under-min-isr-partitions",
                     "--at-min-isr-partitions"):
            expected_lines = sort_description(run_tool("topic", [*arguments, flag]))
            assert expected_lines and sort_description(run_command("topic", [*arguments, flag])) == expected_lines


@pytest.fixture(scope="module")
def partition_files(tmp_path_factory):
    """Returns the files of a stopped broker's partition, which has several segments."""
    with Cluster(tmp_path_factory.mktemp("files"), configs={"log.sync": "false"}) as broker:
        broker.create_topic("t", configs={"segment.bytes": 2000, "index.interval.bytes": 200})
        write_transactions(broker, "t")
        broker.run_mq("produce", "t", "-f", "json", "--sync", input=encode_records(MIXED_RECORDS * 12))
        broker.stop_nodes()
    paths = sorted(path for path in (broker.get_directory(1) / "t-0").iterdir()
                   if path.suffix in (".log", ".index", ".timeindex", ".txnindex", ".snapshot"))
    assert len({path.suffix for path in paths}) == 5
    return paths


@pytest.mark.parametrize("flags", ["", "--print-data-log", "--deep-iteration --max-bytes 700 --index-sanity-check",
                                   "--value-decoder-class --skip-record-metadata --verify-index-only"])
def test_files_are_dumped_alike(partition_files, flags):
    # With a check, Kafka's tool still says that an index is empty.
    paths = [path for path in partition_files if "index" not in flags or path.stat().st_size > 0]
    arguments = ["--files", ",".join(map(str, paths)), *flags.split()]
    assert run_command("dump-log", arguments) == run_tool("dump-log", arguments)
