"""Compares mq's reading of properties files with Java's, and its broker configs with those of Kafka's releases."""

import random
import re
import subprocess
from pathlib import Path

import pytest
from support.kafka import FAST_STARTUP_FLAGS, OLD_RELEASES, compile_java, get_classpath, run_java
from support.mq import MQ, run_mq
from support.stores import write_properties

pytestmark = pytest.mark.peers

JAVA_DIRECTORY = Path(__file__).with_name("java")
FRAGMENTS = ["a", "b.c", "é", "😀", "=", "=", ":", " ", "\t", "\f", "#", "!", "\n", "\n", "\r", "\r\n", "\\", "\\\\",
             "\\\n", "\\\r\n", "\\\n  ", "\\t", "\\n", "\\f", "\\r", "\\ ", "\\=", "\\u00e9", "\\u20AC", "\\u0000", '"']
# mq continues such a line, and Java does not.
SPACE_AFTER_CONTINUATION = re.compile(r"\\[ \t\f]+(\r\n|\r|\n)[ \t\f]")


def test_generated_files_have_the_entries_that_java_reads(tmp_path):
    generator = random.Random(20)
    texts = ["a=\\ud83d\\ude00", "a=\\u12", "a=\\u12\\\n 34", "\\uxyzw"]
    texts += ["".join(generator.choices(FRAGMENTS, k=generator.randrange(30))) for _ in range(3000)]
    texts = [text for text in texts if not SPACE_AFTER_CONTINUATION.search(text)]
    paths = [tmp_path / str(index) for index in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text.encode())
    expected_lines = run_java(JAVA_DIRECTORY / "PropertiesReference.java", *paths).stdout.splitlines()
    lines = subprocess.run([Path(MQ).with_name("print_properties"), *paths], check=True, capture_output=True, text=True,
                           timeout=120).stdout.splitlines()
    assert [entry for entry in zip(texts, lines, expected_lines, strict=True) if entry[1] != entry[2]] == []


@pytest.mark.parametrize("release", [None, *OLD_RELEASES])
def test_each_broker_config_of_kafka_is_known_and_its_default_is_accepted(tmp_path, release):
    jars = get_classpath("old-kafka-pom.xml", OLD_RELEASES[release]) if release else get_classpath()
    classes = compile_java(JAVA_DIRECTORY / "BrokerConfigDefaults.java")
    output = subprocess.run(["java", *FAST_STARTUP_FLAGS, "-cp", f"{classes}:{jars}", "BrokerConfigDefaults"],
                            check=True, capture_output=True, text=True, timeout=180).stdout
    defaults = dict(line.split("=", 1) for line in output.splitlines())
    assert len(defaults) > 200
    # A config of mq has to have a value, and GSSAPI is not a mechanism of mq.
    for name in ("log.retention.ms", "log.retention.minutes", "log.roll.ms", "log.roll.jitter.ms",
                 "log.flush.interval.ms", "sasl.enabled.mechanisms", "node.id"):
        del defaults[name]
    properties = {**defaults, "listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": tmp_path / "data",
                  "offsets.topic.replication.factor": 1, "transaction.state.log.replication.factor": 1,
                  "transaction.state.log.min.isr": 1, "share.coordinator.state.topic.replication.factor": 1,
                  "share.coordinator.state.topic.min.isr": 1}
    result = run_mq("broker", "--config", write_properties(tmp_path / "server.properties", properties), "--", "true")
    assert "num.io.threads" in result.stderr
    assert re.findall(r"\S+ \(unknown\)", result.stderr) == []
