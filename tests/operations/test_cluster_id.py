"""mq's client fails when the broker at its address reports a different cluster id."""

import subprocess

import pytest

from support.mq import MQ, Cluster
from support.processes import wait_until


@pytest.mark.parametrize("arguments", ["produce t", "consume t --from earliest", "consume t --from earliest -g g"])
def test_a_client_fails_when_the_cluster_id_changes(tmp_path, arguments):
    output_path = tmp_path / "output"
    with Cluster(tmp_path) as cluster, output_path.open("w") as output:
        cluster.run_mq("produce", "t", input="first\n")
        with subprocess.Popen([MQ, *arguments.split(), "-b", cluster.bootstrap], stdin=subprocess.PIPE,
                              stdout=output, stderr=subprocess.PIPE, text=True) as client:
            try:
                print("second", file=client.stdin, flush=True)
                wait_until(lambda: output_path.read_text() or len(cluster.read_records("t")) == 2,
                           "the client to connect")
                cluster.kill_nodes()
                cluster.wipe_node(1)
                cluster.start_nodes()
                cluster.run_mq("topic", "create", "t", "--if-not-exists")
                _, error_output = client.communicate("third\n", timeout=20)
            finally:
                client.kill()
        assert client.returncode == 1
        assert "the cluster id has changed" in error_output
        assert cluster.read_records("t") == []
        assert cluster.run_mq("group", "list").stdout == ""
