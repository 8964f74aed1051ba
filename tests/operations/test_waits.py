"""A command reports the condition that it waits for, and exits 0 only if the wait ended in the requested state."""

import contextlib
import os
import select
import signal
import subprocess

from support.mq import MQ, Cluster
from support.processes import wait_until


@contextlib.contextmanager
def start_command(cluster, *arguments):
    with subprocess.Popen([MQ, *map(str, arguments)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.PIPE, env=os.environ | {"MQ_BROKERS": cluster.bootstrap}) as process:
        try:
            yield process
        finally:
            process.kill()


def read_notice(process):
    assert select.select([process.stderr], [], [], 15)[0], f"{process.args} printed no notice"
    return process.stderr.readline()


def test_produce_reports_the_unacknowledged_record_count(tmp_path):
    with Cluster(tmp_path) as cluster, start_command(cluster, "produce", "t", "--report") as producer:
        print("first", file=producer.stdin, flush=True)
        assert producer.stdout.readline()
        cluster.pause_node(1)
        print("second", file=producer.stdin, flush=True)
        assert read_notice(producer) == "mq: waiting for the leaders of topic 't' to acknowledge 1 record\n"
        cluster.resume_node(1)
        producer.stdin.close()
        assert producer.wait(30) == 0


def test_a_drain_reports_its_wait_and_fails_if_its_reassignment_is_cancelled(tmp_path):
    with Cluster(tmp_path, 2) as cluster:
        cluster.create_topic("t", 1, 1)
        source_broker = cluster.describe_topic("t")[0]["leader"]
        cluster.run_mq("produce", "t", "-X", "batch.size=10000", input=f"{'x' * 999}\n" * 5000)
        with start_command(cluster, "cluster", "drain", source_broker, "--throttle", "1KiB") as drain_process:
            assert "waiting for the new replicas to copy their partitions" in read_notice(drain_process)
            cluster.run_mq("topic", "reassign", "t", "--cancel")
            assert drain_process.wait(30) == 1
            assert "t-0 was cancelled or replaced" in drain_process.stderr.read()


def test_concurrent_applies_each_take_effect(tmp_path):
    configs = {"retention.ms": "70000", "segment.ms": "80000", "retention.bytes": "90000"}
    with Cluster(tmp_path) as cluster, contextlib.ExitStack() as exit_stack:
        processes = [exit_stack.enter_context(start_command(cluster, "topic", "apply", "-")) for _ in configs]
        for process, (name, value) in zip(processes, configs.items()):
            process.stdin.write("topics:\n" + "".join(f"  t{index}: {{config: {{{name}: {value}}}}}\n"
                                                      for index in range(5)))
            process.stdin.close()
        assert [process.wait(60) for process in processes] == [0] * len(configs)
        for index in range(5):
            output = cluster.run_mq("topic", "describe", f"t{index}", "--configs").stdout
            assert all(f"\t{name}\t{value}\ttopic" in output for name, value in configs.items())


def test_stop_reports_the_process_that_is_still_shutting_down(tmp_path):
    with Cluster(tmp_path, 1) as cluster:
        broker = cluster.processes[1]
        # A traced process receives no signal while its tracer is stopped.
        with subprocess.Popen(["strace", "-f", "-e", "trace=none", "-o", os.devnull, "-p", str(broker.pid)],
                              stderr=subprocess.PIPE, text=True) as tracer:
            try:
                assert "attached" in read_notice(tracer)
                tracer.send_signal(signal.SIGSTOP)
                with start_command(cluster, "broker", "--stop", "--data-dir", cluster.get_directory()) as stop_process:
                    assert f"waiting for the broker with process id {broker.pid}" in read_notice(stop_process)
                    tracer.send_signal(signal.SIGCONT)
                    assert stop_process.wait(30) == 0
            finally:
                tracer.kill()
        wait_until(lambda: broker.poll() is not None, "the broker to exit")
        cluster.stop_nodes()


def test_detach_reports_its_wait_while_the_broker_is_not_ready(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.get_directory().mkdir()
    # Opening a FIFO for writing blocks until it has a reader.
    os.mkfifo(cluster.get_directory() / "mq.log")
    with start_command(cluster, "broker", "--detach", "--listen", cluster.bootstrap, "--data-dir",
                       cluster.get_directory()) as launcher:
        try:
            assert "waiting for the broker to become ready" in read_notice(launcher)
        finally:
            with open(cluster.get_directory() / "mq.log"):
                assert launcher.wait(30) == 0
                cluster.run_mq("broker", "--stop", "--data-dir", cluster.get_directory())
