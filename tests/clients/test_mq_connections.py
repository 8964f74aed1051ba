"""Tests how mq's client connects to brokers and refreshes its metadata."""

import contextlib
import itertools
import socket
import socketserver
import struct
import subprocess
import threading
import time

import pytest

from support.mq import MQ, Cluster, run_mq
from support.processes import find_free_ports, wait_until
from support.secure import CertificateAuthority, SecureCluster
from support.wire import encode_array, encode_string

API_VERSIONS_KEY, METADATA_KEY = 18, 3


@contextlib.contextmanager
def serve_metadata(advertised_port, topic_errors=()):
    """Yields the address of a mock broker. Successive Metadata responses have `topic_errors` for the topic "t"."""
    remaining_errors = list(topic_errors)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while size_prefix := self.rfile.read(4):
                api_key, version, correlation_id = struct.unpack_from(">hhi",
                                                                      self.rfile.read(int.from_bytes(size_prefix)))
                if api_key == API_VERSIONS_KEY:
                    body = struct.pack(">h", 35
                                       if version else 0) + encode_array([struct.pack(">hhh", METADATA_KEY, 1, 1)])
                else:
                    port = advertised_port or self.server.server_address[1]
                    broker = struct.pack(">i", 1) + encode_string("127.0.0.1") + struct.pack(">i",
                                                                                             port) + encode_string(None)
                    topics = []
                    if remaining_errors:
                        topics.append(struct.pack(">h", remaining_errors.pop(0)) + encode_string("t") + b"\0"
                                      + encode_array([]))
                    body = encode_array([broker]) + struct.pack(">i", 1) + encode_array(topics)
                self.wfile.write(struct.pack(">ii", 4 + len(body), correlation_id) + body)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def serve_metadata_13(get_response):
    """Yields the port of a mock broker. get_response() gives the advertised ports and the top-level error code."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while size_prefix := self.rfile.read(4):
                api_key, version, correlation_id = struct.unpack_from(">hhi",
                                                                      self.rfile.read(int.from_bytes(size_prefix)))
                if api_key == API_VERSIONS_KEY:
                    body = struct.pack(">h", 35 if version
                                       else 0) + encode_array([struct.pack(">hhh", METADATA_KEY, 13, 13)])
                else:
                    ports, error_code = get_response()
                    brokers = [struct.pack(">iB9siBB", port, 10, b"127.0.0.1", port, 0, 0) for port in ports]
                    # With two brokers the topic "t" has no leader. Otherwise it is unauthorized, which ends a command.
                    topic = struct.pack(">hB1s16sBBiB", 5 if len(ports) == 2 else 29, 2, b"t", bytes(16), 0, 1, 0, 0)
                    body = (struct.pack(">BiB", 0, 0, len(brokers) + 1) + b"".join(brokers)
                            + struct.pack(">BiB", 0, -1, 2) + topic + struct.pack(">hB", error_code, 0))
                with contextlib.suppress(OSError):
                    self.wfile.write(struct.pack(">ii", 4 + len(body), correlation_id) + body)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_rebootstrap_required_returns_the_client_to_the_bootstrap_address():
    is_obsolete = threading.Event()

    def respond_as_obsolete_broker():
        is_obsolete.set()
        return [], 129

    def respond_as_bootstrap_server():
        if is_obsolete.is_set():
            return [bootstrap_port], 0
        if next(request_numbers) == 1:
            is_obsolete.wait(10)  # The client then also queries the other broker.
            time.sleep(0.2)
        return [obsolete_port, bootstrap_port], 0

    request_numbers = itertools.count()
    with (serve_metadata_13(respond_as_obsolete_broker) as obsolete_port,
          serve_metadata_13(respond_as_bootstrap_server) as bootstrap_port):
        result = run_mq("consume", "t", "-X", "request.timeout.ms=5s", bootstrap=f"127.0.0.1:{bootstrap_port}",
                        check=False)
    assert is_obsolete.is_set() and "TOPIC_AUTHORIZATION_FAILED" in result.stderr


def test_retriable_kafka_errors_are_retried_and_a_fatal_error_is_reported():
    with serve_metadata(None, [72, 106, 133, 136]) as address:
        result = run_mq("topic", "describe", "t", bootstrap=address, check=False)
    assert result.returncode == 1 and "CONTROLLER_ID_NOT_REGISTERED" in result.stderr


def test_an_unreachable_advertised_address_is_reported():
    closed_port = find_free_ports(1)[0]
    with serve_metadata(closed_port) as address:
        result = run_mq("topic", "create", "t", bootstrap=address, check=False)
    notice, error = result.stderr.splitlines()
    assert result.returncode == 1 and "still retrying" in notice
    assert f"127.0.0.1:{closed_port}" in error and "advertised this address" in error


def test_the_next_address_of_a_name_is_tried_when_the_first_drops_packets(tmp_path):
    cluster = Cluster(tmp_path)
    port = int(cluster.addresses[1].split(":")[1])
    cluster.addresses[1] = f"127.0.0.3:{port}"
    (tmp_path / "hosts").write_text("127.0.0.1 broker.test\n127.0.0.3 broker.test\n")
    # A listener whose accept queue is full drops SYN packets.
    with cluster, socket.create_server(("127.0.0.1", port), backlog=0), socket.create_connection(("127.0.0.1", port)):
        with pytest.raises(TimeoutError):
            socket.create_connection(("127.0.0.1", port), timeout=0.2)
        subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/hosts; exec "$@"',
                        tmp_path / "hosts", MQ, "topic", "list", "-b", f"broker.test:{port}"], check=True, timeout=30)


def test_an_intermediate_ca_is_a_trust_anchor(tmp_path):
    root_ca = CertificateAuthority(tmp_path / "authorities", "root")
    issuer_ca, sibling_ca = (CertificateAuthority(tmp_path / "authorities", name, root_ca)
                             for name in ("issuer", "sibling"))
    configs = {"ssl.ca.location": issuer_ca.certificate,
               "ssl.certificate.location": issuer_ca.issue_certificate("broker")}
    with SecureCluster(tmp_path / "cluster", configs=configs) as cluster:
        cluster.run_mq("topic", "list",
                       profile=cluster.make_security_config() | {"ssl.ca.location": str(issuer_ca.certificate)})
        result = cluster.run_mq("topic", "list",
                                profile=cluster.make_security_config()
                                | {"ssl.ca.location": str(sibling_ca.certificate)},
                                check=False)
        assert result.returncode == 1 and "certificate" in result.stderr


def test_a_slow_producer_uses_added_partitions(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.create_topic("t", 1)
        with subprocess.Popen([MQ, "produce", "t", "-k", "key", "--report", "-b", cluster.bootstrap], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as producer:
            def produce_record():
                print("value", file=producer.stdin, flush=True)
                return producer.stdout.readline().split()[0]

            assert produce_record() == "0"
            cluster.run_mq("topic", "alter", "t", "--partitions", 8)
            expected_partition = cluster.run_mq("produce", "t", "-k", "key", "--report",
                                                input="value").stdout.split()[0]
            assert expected_partition != "0"
            wait_until(lambda: produce_record() == expected_partition, "the new partition", timeout=15,
                       poll_interval=0.5)
