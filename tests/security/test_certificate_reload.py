"""A broker uses changed certificate files without a restart."""

import re
import shutil
import socket
import ssl

from support.processes import wait_until
from support.secure import CertificateAuthority, SecureCluster


def get_common_name(address, authority):
    host, port = address.split(":")
    context = ssl.create_default_context(cafile=authority.certificate)
    with context.wrap_socket(socket.create_connection((host, port), 30), server_hostname="localhost") as connection:
        return connection.getpeercert()["subject"][0][0][1]


def test_only_a_complete_and_matching_pair_is_loaded(tmp_path):
    key_path = tmp_path / "certificates/broker.key"
    with SecureCluster(tmp_path, 1, {"ssl.key.location": key_path, "metrics.listen": "127.0.0.1:0"}) as broker:
        def get_served_names():
            addresses = [broker.bootstrap, re.search(r"http://([\d.:]+)", broker.read_log())[1]]
            return [get_common_name(address, broker.authority) for address in addresses]

        certificate_path = broker.configs["ssl.certificate.location"]
        new_certificate = broker.authority.issue_certificate("renewed").read_text()
        for content, cause in [(new_certificate[:-200], "as a certificate"), (new_certificate, "as the key")]:
            certificate_path.write_text(content)
            wait_until(lambda cause=cause: re.search(f"keeps its previous certificates: .*{cause}", broker.read_log()),
                       "the error")
            assert get_served_names() == ["broker", "broker"]
        shutil.copy(key_path.with_name("renewed.key"), key_path)
        wait_until(lambda: "reloaded the certificates" in broker.read_log(), "the reload")
        assert get_served_names() == ["renewed", "renewed"]


def test_brokers_connect_to_each_other_after_their_authority_is_replaced(tmp_path):
    with SecureCluster(tmp_path, 2, {"ssl.client.auth": "required"}) as cluster:
        new_authority = CertificateAuthority(tmp_path / "new", "new-ca")
        shutil.copy(new_authority.issue_certificate("renewed"), cluster.configs["ssl.certificate.location"])
        shutil.copy(new_authority.certificate, cluster.authority.certificate)
        wait_until(lambda: "reloaded the certificates" in cluster.read_log(1), "the reload")
        # The restarted broker knows only the new authority, so both directions need the reloaded files.
        cluster.kill_nodes(2)
        cluster.start_nodes(2)
        profile = {**cluster.make_security_config(),
                   "ssl.certificate.location": str(new_authority.issue_certificate("client"))}
        cluster.run_mq("topic", "create", "t", "--partitions", 2, "--replication-factor", 2, "--config",
                       "min.insync.replicas=2", profile=profile)
        for partition in (0, 1):
            cluster.run_mq("produce", "t", "--partition", partition, input="x", profile=profile)
