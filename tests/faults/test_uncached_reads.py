"""Tests reads of data that is not in the page cache."""

import os
import re
import subprocess

from support.mq import Cluster
from support.processes import wait_until


def drop_page_cache(cluster):
    os.sync()
    for path in cluster.root.glob("node-*/t-0/0*"):
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def test_uncached_reads_are_complete_and_never_block_the_event_loop(tmp_path):
    lines = "".join(f"{number} {'x' * 500}\n" for number in range(60_000))
    with Cluster(tmp_path, 2) as cluster:
        cluster.create_topic("t", 1, 1, {"segment.bytes": 8 << 20})
        cluster.run_mq("produce", "t", "-X", "batch.size=4096", input=lines)
        leader = cluster.describe_topic("t")[0]["leader"]
        cluster.stop_nodes()
        cluster.start_nodes()
        trace_path = tmp_path / "trace"
        with subprocess.Popen(["strace", "-f", "-y", "-e", "trace=pread64,preadv2,epoll_wait", "-o", trace_path,
                               "-p", str(cluster.processes[leader].pid)], stderr=subprocess.PIPE) as tracer:
            tracer.stderr.readline()
            drop_page_cache(cluster)
            assert cluster.run_mq("consume", "t", "--from", 31_234, "-n", 1).stdout.startswith("31234 ")
            drop_page_cache(cluster)
            assert cluster.run_mq("consume", "t", "-e").stdout == lines
            drop_page_cache(cluster)
            assert cluster.run_mq("consume", "t", "--from", "1h ago", "-n", 1).stdout.startswith("0 ")
            drop_page_cache(cluster)
            cluster.run_mq("topic", "reassign", "t", "--replicas", 3 - leader)
            tracer.terminate()
        wait_until(lambda: cluster.describe_topic("t")[0]["leader"] != leader, "the reassignment")
        assert cluster.run_mq("consume", "t", "-e").stdout == lines

    trace_text = trace_path.read_text()
    loop_threads = set(re.findall(r"(?m)^(\d+) +epoll_wait", trace_text))
    # An event loop thread reads records only after it has verified that they are in the page cache.
    blocking_reads = [line for line in trace_text.splitlines() if line.split()[0] in loop_threads
                      and re.search(r"pread64.*index>", line)]
    assert "EAGAIN" in trace_text and blocking_reads == []


def test_a_corrupt_byte_read_from_disk_is_not_served(tmp_path):
    lines = "".join(f"{number} {'x' * 500}\n" for number in range(10_000))
    with Cluster(tmp_path, configs={"log.scrub.bytes.per.second": 0}) as broker:
        broker.run_mq("produce", "t", input=lines)
        assert broker.run_mq("consume", "t", "-e").stdout == lines
        [segment] = broker.get_directory().glob("t-0/*.log")
        with segment.open("r+b") as file:
            position = file.read().index(b"7000 xxx")
            file.seek(position + 6)
            file.write(b"!")
        drop_page_cache(broker)
        # kcat does not check CRCs by default.
        consumer = subprocess.run(["timeout", "3", "kcat", "-C", "-u", "-e", "-b", broker.bootstrap, "-t", "t"],
                                  capture_output=True, text=True, check=False)
        assert consumer.stdout.startswith("0 xxx") and "!" not in consumer.stdout
        assert segment.name in broker.read_log()


def test_the_scrub_finds_a_corrupt_byte_and_does_not_fill_the_page_cache(tmp_path):
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "t", "-X", "batch.size=4096", input=f"{'x' * 1000}\n" * 16_000)
        broker.stop_nodes()
        [segment] = broker.get_directory().glob("t-0/*.log")
        with segment.open("r+b") as file:
            file.seek(15_000_000)
            file.write(b"!")
        drop_page_cache(broker)
        broker.start_nodes()
        wait_until(lambda: segment.name in broker.read_log(), "the scrub to report the segment")
        cached_bytes = subprocess.check_output(["fincore", "--bytes", "--noheadings", "--output", "RES", segment])
        assert int(cached_bytes) < 2_000_000


def test_each_deletion_by_retention_is_logged(tmp_path):
    with Cluster(tmp_path, configs={"log.retention.check.interval.ms": 100}) as broker:
        broker.create_topic("t", configs={"retention.ms": 500})
        broker.run_mq("produce", "t", input="a\nb\nc\n")
        expected_log_pattern = r"t-0: deleting offsets 0 to 2 \(\d+ bytes\) because retention.ms=500"
        wait_until(lambda: re.search(expected_log_pattern, broker.read_log()), "the deletion to be logged")


def test_a_follower_rejoins_when_the_compacted_logs_to_compare_are_uncached(tmp_path):
    def produce_round():
        cluster.run_mq("produce", "t", "-k", "key", input=f"{'x' * 100_000}\n" * 5)

    def wait_for_isr_size(size):
        wait_until(lambda: len(cluster.describe_topic("t")[0]["isr"]) == size, f"an ISR of size {size}")

    with Cluster(tmp_path, 3) as cluster:
        cluster.create_topic("t", 1, 3, {"cleanup.policy": "compact"})
        produce_round()
        former_leader = cluster.describe_topic("t")[0]["leader"]
        cluster.kill_nodes(former_leader)
        wait_for_isr_size(2)
        produce_round()
        drop_page_cache(cluster)
        cluster.start_nodes(former_leader)
        wait_for_isr_size(3)
        assert [record["offset"] for record in cluster.read_records("t")] == list(range(10))
