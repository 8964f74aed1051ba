"""Data directories of earlier versions open without loss. make_fixture.py created each archive."""

import os
import re
import tarfile
from pathlib import Path

import pytest

from support.mq import Cluster, parse_json_lines, run_mq
from support.processes import wait_until
from upgrade.make_fixture import CODECS

FIXTURE_ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))
# Disables retention, because the timestamps in the fixtures are fixed.
CONFIGS = {"offsets.retention.minutes": 2**31 - 1}


def unpack_fixture(fixture, directory):
    with tarfile.open(fixture) as archive:
        archive.extractall(directory)
    return Cluster(directory, 1, CONFIGS)


def get_format_version(broker):
    return int(re.search(r"mq\.format=(\d+)", (broker.get_directory() / "meta.properties").read_text())[1])


@pytest.mark.parametrize("fixture", FIXTURE_ARCHIVES, ids=lambda path: path.name)
def test_an_older_data_directory_opens_without_data_loss(tmp_path, fixture):
    broker = unpack_fixture(fixture, tmp_path)
    run_mq("verify-index", broker.get_directory())

    def read_values(topic, *arguments):
        return [(record["offset"], record["value"]) for record in broker.read_records(topic, *arguments)]

    with broker:
        assert broker.run_mq("topic", "list").stdout.split() == ["compacted", "plain", "transactional"]
        assert "segment.bytes" in broker.run_mq("topic", "describe", "plain", "--configs").stdout
        assert broker.read_records("plain", "-p", 0) == [
            {"topic": "plain", "partition": 0, "offset": 20 * codec_index + number, "timestamp": 1577836800000,
             "key": str(number), "value": f"{codec} {number:040}", "headers": [{"key": "h", "value": "1"}]}
            for codec_index, codec in enumerate(CODECS) for number in range(20)]
        assert read_values("plain", "-p", 1) == [(1, "kept")]
        assert read_values("compacted") == [(2, "2"), (3, "2"), (4, "1")]
        group_offsets = parse_json_lines(broker.run_mq("group", "describe", "readers", "--json").stdout)
        assert [(row["topic"], row["committed"]) for row in group_offsets] == [("compacted", 4)]

        # The open transaction has timed out by now, and can be aborted only if the coordinator loaded its state.
        wait_until(lambda: len(read_values("transactional")) > 1, "the abort")
        assert read_values("transactional") == [(0, "committed"), (5, "held back")]
        assert read_values("transactional", "--isolation", "read_uncommitted") == [
            (0, "committed"), (2, "aborted"), (4, "open"), (5, "held back")]

        broker.run_mq("produce", "transactional", "--transactional-id", "done", input="new")
        wait_until(lambda: read_values("transactional")[-1] == (7, "new"), "the commit")
        # The fixture may be old enough for the warning about a clock that could be ahead.
        assert not re.search("(warning|error)(?!.*was last written)", broker.read_log())


def test_format_1_is_upgraded_and_its_padding_is_removed(tmp_path):
    broker = unpack_fixture(FIXTURE_ARCHIVES[0], tmp_path)
    segment_path = max(broker.get_directory().glob("plain-0/*.log"))
    segment_bytes = segment_path.read_bytes()
    os.truncate(segment_path, 64 << 10)
    assert get_format_version(broker) == 1
    with broker:
        assert len(broker.read_records("plain", "-p", 0)) == 20 * len(CODECS)
        assert get_format_version(broker) == 2
        assert segment_path.read_bytes() == segment_bytes


def test_the_current_format_has_a_fixture(tmp_path):
    with Cluster(tmp_path) as broker:
        assert f"format-{get_format_version(broker)}.tar.xz" in [path.name for path in FIXTURE_ARCHIVES]


def test_a_newer_directory_is_rejected_and_not_modified(tmp_path):
    broker = unpack_fixture(FIXTURE_ARCHIVES[-1], tmp_path)
    properties_path, newer_version = broker.get_directory() / "meta.properties", get_format_version(broker) + 1
    properties_path.write_text(re.sub(r"mq\.format=\d+", f"mq.format={newer_version}", properties_path.read_text()))

    def get_file_states():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in tmp_path.rglob("*")}

    initial_state = get_file_states()
    rejected_result = run_mq(*broker.make_command(1)[1:], check=False, timeout=30)
    assert rejected_result.returncode != 0 and f"is of format {newer_version}" in rejected_result.stderr
    assert get_file_states() == initial_state
