"""Tests metrics, health checks and logs."""

import re
import socket
import subprocess
import urllib.error
import urllib.request

from support.mq import Cluster, parse_json_lines
from support.processes import ROOT, wait_until
from support.wire import RequestClient

PROMTOOL = ROOT / "build/promtool/usr/bin/promtool"


class MonitoredCluster(Cluster):
    def __init__(self, directory):
        super().__init__(directory, 3, {"metrics.listen": "127.0.0.1:0", "log.format": "json"})

    def get_monitor_address(self, node):
        return wait_until(lambda: re.findall(r"http://([\d.:]+)", self.read_log(node)), "the metrics port")[-1]

    def send_http_get(self, node, path):
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"http://{self.get_monitor_address(node)}{path}", timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""

    def sum_metric(self, metric_prefix):
        """Sums the samples whose name and labels start with `metric_prefix`, over all running brokers."""
        lines = [line for node in self.processes for line in self.send_http_get(node, "/metrics")[1].splitlines()]
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"mq_{metric_prefix}"))


def test_metrics_are_valid_and_accurate(tmp_path):
    with MonitoredCluster(tmp_path) as cluster:
        cluster.create_topic("t", 3)
        cluster.run_mq("produce", "t", input="x\n" * 30)
        assert cluster.sum_metric("records_in_total") == 30
        wait_until(lambda: cluster.sum_metric('high_watermark{topic="t"') == 90, "the followers' high watermarks")
        cluster.run_mq("group", "reset", "g", "--topic", "t", "--to", 4)
        cluster.run_mq("consume", "t", "-e")
        assert cluster.sum_metric('group_lag{group="g"') == 18
        stored_bytes = cluster.sum_metric('log_size_bytes{topic="t"') / 3
        assert cluster.sum_metric("in_bytes_total") == cluster.sum_metric("out_bytes_total") == stored_bytes
        assert cluster.sum_metric('request_duration_seconds_count{api="Produce"}') >= 3
        assert cluster.sum_metric("sync_duration_seconds_count") >= 3
        assert cluster.sum_metric("is_controller") == 1

        for address in cluster.addresses.values():
            with RequestClient(address) as request_client:
                request_client.commit_offset(b'odd"\\\n\xff', "t")
        assert cluster.sum_metric('group_lag{group="odd') == 9
        cluster.run_mq("topic", "trim", "t", "--partition", 0, "--before", 7)
        assert cluster.sum_metric('group_lag{group="g"') == 15
        pages = [cluster.send_http_get(node, "/metrics")[1] for node in cluster.ids]
        for page in pages:
            subprocess.run([PROMTOOL, "check", "metrics"], input=page, text=True, check=True)
        documented_metrics = set(re.findall(r"`(mq_\w+)", (ROOT / "docs/monitoring.md").read_text()))
        assert documented_metrics <= set(re.findall(r"# TYPE (\w+)", pages[0]))

        cluster.create_topic("lone", 3, 1)
        partition_count = cluster.sum_metric("led_partitions") - 3
        cluster.kill_nodes(3)
        wait_until(lambda: cluster.sum_metric("under_replicated_partitions") == partition_count,
                   "the under-replicated partitions")
        assert cluster.sum_metric("isr_shrinks_total") == partition_count
        assert cluster.sum_metric("offline_partitions") == 2 == cluster.sum_metric('brokers{state="dead"}')
        cluster.start_nodes(3)
        wait_until(lambda: cluster.sum_metric("isr_expands_total") >= partition_count, "the ISR expansions")
        assert all(set(line) == {"time", "level", "source", "message"}
                   for line in parse_json_lines(cluster.read_log(1)))


def test_a_broker_is_healthy_before_it_is_ready(tmp_path):
    cluster = MonitoredCluster(tmp_path)
    try:
        cluster.launch_nodes(1)
        idle_connections = [socket.create_connection(cluster.get_monitor_address(1).split(":")) for _ in range(50)]
        for path, status in {"/healthz": 200, "/readyz": 503, "/metrics": 200, "/other": 404}.items():
            assert cluster.send_http_get(1, path)[0] == status
        for connection in idle_connections:
            connection.close()
        cluster.start_nodes(2, 3)
        wait_until(lambda: cluster.send_http_get(1, "/readyz")[0] == 200, "readiness")
    finally:
        cluster.kill_nodes()
