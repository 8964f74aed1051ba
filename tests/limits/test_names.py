"""Client-supplied names are escaped in paths, in the log, and on a terminal."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

from support.mq import MQ, Cluster
from support.processes import wait_until
from support.wire import RequestClient, encode_batch

INVALID_TOPIC, UNKNOWN_TOPIC = 17, 3
# Contains a path traversal, a newline, three encodings of terminal control codes, and format specifiers.
NAME_WITH_SPECIAL_BYTES = b"../../out\nforged\r\x1b[2J\xc2\x9b2J\x9b\x07\0{}%s"


def run_on_terminal(broker, *arguments):
    master_fd, slave_fd = pty.openpty()
    environment = {**os.environ, "MQ_BROKERS": broker.bootstrap, "NO_COLOR": "1"}
    with subprocess.Popen([MQ, *map(str, arguments)], stdout=slave_fd, stderr=slave_fd, env=environment) as process:
        os.close(slave_fd)
        output = b""
        with contextlib.suppress(OSError):  # Reading a pseudoterminal fails after its other end is closed.
            while chunk := os.read(master_fd, 65536):
                output += chunk
    os.close(master_fd)
    assert process.returncode == 0, output
    return output.replace(b"\r\n", b"\n")


def assert_printable(output, source):
    text = output.decode()
    assert "forged" in text, source
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]|\nforged", text), source


def test_a_topic_name_never_becomes_a_path(tmp_path):
    with Cluster(tmp_path / "a/b") as broker, RequestClient(broker.bootstrap) as client:
        initial_paths = set(tmp_path.rglob("*"))
        for name in (NAME_WITH_SPECIAL_BYTES, b"../out", b"/out", b".", b"..", b"", b"a/b", b"a\0", b"x" * 250):
            assert client.create_topic(name) == INVALID_TOPIC
            assert client.produce_batches(name, encode_batch()) == [UNKNOWN_TOPIC]
        assert not [path for path in set(tmp_path.rglob("*")) - initial_paths if path.is_dir()]
        for name in (b"x" * 249, b"...", b"-", b"meta.properties"):
            assert client.create_topic(name) == 0
            assert client.produce_batches(name, encode_batch()) == [0]
            broker.run_mq("topic", "delete", "--", name.decode())


@pytest.mark.parametrize("name",
                         [NAME_WITH_SPECIAL_BYTES.replace(b"J\x9b", b"J"), NAME_WITH_SPECIAL_BYTES.ljust(32767, b"x")],
                         ids=["UTF-8", "longest"])
def test_other_names_are_preserved_and_escaped(tmp_path, name):
    with Cluster(tmp_path, 1, {"log.level": "debug"}) as broker:
        with RequestClient(broker.bootstrap, client_id=name) as client:
            broker.create_topic("t")
            client.find_coordinators()
            assert client.commit_offset(name, "t", NAME_WITH_SPECIAL_BYTES) == 0
            assert client.begin_transaction(name, "t") == 0
            for group, session_ms in (("g", 60000), (name, 1000)):
                error_code, member_id = client.join_group(group, session_ms, protocol=name)
                assert (error_code, client.sync_group(group, member_id)) == (0, 0)
            assert client.begin_transaction(name[:-1], "t", timeout_ms=1) == 0
        wait_until(lambda: "removing" in broker.read_log() and "aborting" in broker.read_log(), "the timeouts")
        broker.kill_nodes()
        broker.start_nodes()

        commands = [("group", "list"), ("group", "describe", "g", "--members"), ("transaction", "list"),
                    ("__complete", "group", "describe", "")]
        for topic in ("__consumer_offsets", "__transaction_state"):
            commands += [("dump-log", *broker.get_directory().glob(f"{topic}-*"), "--records"),
                         ("consume", topic, "-e", "-K:")]
        for arguments in commands:
            assert_printable(run_on_terminal(broker, *arguments), arguments)
            if arguments[0] != "__complete" and "-K:" not in arguments:
                assert_printable(run_on_terminal(broker, *arguments, "--json"), arguments)
        assert_printable((tmp_path / "node-1.log").read_bytes(), "the log")
        assert not list(tmp_path.parent.rglob("*forged*"))
