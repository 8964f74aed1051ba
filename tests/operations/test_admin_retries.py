"""An admin command whose response is lost reports the result of its first attempt."""

import contextlib
import socket
import socketserver
import struct
import threading

from support.secure import SecureCluster, authenticate_plain
from support.wire import Connection, encode_varint

CREATE_TOPICS_KEY = 19
DELETE_ACLS_KEY = 31
# CreateTopics, DeleteTopics, CreatePartitions, DeleteGroups, IncrementalAlterConfigs, AlterUserScramCredentials
ADMIN_API_KEYS = {CREATE_TOPICS_KEY, 20, 37, 42, 44, 51, DELETE_ACLS_KEY}
REQUEST_ID_TAG = 10_000
TOPIC_ALREADY_EXISTS = 36


def read_frame(stream):
    size_prefix = stream.read(4)
    return size_prefix + stream.read(struct.unpack(">i", size_prefix)[0]) if size_prefix else b""


class ResponseDroppingProxy(socketserver.ThreadingTCPServer):
    """Closes the connection instead of forwarding every other response to an admin request."""

    daemon_threads = True

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            proxy = self.server
            with socket.create_connection(proxy.broker_address) as broker, broker.makefile("rb") as responses:
                while request := read_frame(self.rfile):
                    broker.sendall(request)
                    response = read_frame(responses)
                    if struct.unpack_from(">h", request, 4)[0] in ADMIN_API_KEYS:
                        proxy.admin_request_count += 1
                        if proxy.admin_request_count % 2:
                            return
                    self.wfile.write(response)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.broker_address = None
        self.admin_request_count = 0


@contextlib.contextmanager
def run_behind_proxy(cluster):
    with ResponseDroppingProxy() as proxy:
        host, port = cluster.addresses[1].split(":")
        proxy.broker_address = (host, int(port))
        make_command = cluster.make_command
        cluster.make_command = lambda node: [*make_command(node), "--advertise", f"127.0.0.1:{proxy.server_address[1]}"]
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            with cluster:
                yield
        finally:
            proxy.shutdown()
        assert proxy.admin_request_count > 0


def test_commands_succeed_when_their_first_response_is_lost(tmp_path):
    cluster = SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT"})
    with run_behind_proxy(cluster):
        cluster.create_topic("t")
        cluster.run_mq("topic", "alter", "t", "--partitions", 2)
        cluster.run_mq("group", "reset", "g", "--topic", "t", "--to", 0)
        cluster.run_mq("group", "delete", "g")
        cluster.run_mq("topic", "delete", "t")
        cluster.add_user("ann", "password", "--topic t --operation read")
        assert "ann" in cluster.run_mq("acl", "delete", "--user", "ann", "--topic", "t", "--operation", "read").stdout
        cluster.run_mq("user", "delete", "ann")
        assert "there is no user" in cluster.run_mq("user", "delete", "ann", check=False).stderr


def create_topic_with_id(cluster, user):
    """Returns the error code for the topic "t". The request id is always the same."""
    topic = b"\x02t" + struct.pack(">ih", 1, 1) + b"\x01\x01\x00"
    tagged_fields = b"\x01" + encode_varint(REQUEST_ID_TAG) + b"\x10" + b"\x07" * 16
    with Connection(cluster.addresses[1]) as connection:
        authenticate_plain(connection, user, "password")
        response = connection.exchange_request(CREATE_TOPICS_KEY, 5,
                                               b"\x00\x02" + topic + struct.pack(">i?", 5000, False) + tagged_fields)
    return struct.unpack_from(">h", response, response.index(b"\x02t") + 2)[0]


def test_a_user_does_not_get_the_cached_result_of_another_user(tmp_path):
    with SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT"}) as cluster:
        for user in ("ann", "bob"):
            cluster.add_user(user, "password", "--topic t --operation create")
        assert [create_topic_with_id(cluster, user) for user in ("ann", "ann", "bob")] == [0, 0, TOPIC_ALREADY_EXISTS]
