"""Apache Kafka with the same security configuration as SecureCluster."""

from support.kafka import FAST_STARTUP_FLAGS, Kafka
from support.processes import find_free_ports, wait_until
from support.secure import ADMIN_PASSWORD, CertificateAuthority, ClientProfileMixin

MODULES = "org.apache.kafka.common.security"


def make_java_security_config(mechanism, user, password):
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    return f'{MODULES}.{module} required username="{user}" password="{password}";'


class SecureKafka(ClientProfileMixin, Kafka):
    """One node with a separate inter-broker listener. Its admin user supports only PLAIN."""

    def __init__(self, directory, configs=None, flags=FAST_STARTUP_FLAGS, protocol="SASL_SSL"):
        self.authority, self.protocol = CertificateAuthority(directory / "certificates"), protocol
        super().__init__(directory, 1, {
            "listener.security.protocol.map": f"PLAINTEXT:{protocol},CONTROLLER:PLAINTEXT,OWN:PLAINTEXT",
            "inter.broker.listener.name": "OWN",
            "ssl.keystore.type": "PEM", "ssl.keystore.location": self.authority.issue_certificate("broker"),
            "ssl.truststore.type": "PEM", "ssl.truststore.location": self.authority.certificate,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.plaintext.plain.sasl.jaas.config":
                f'{MODULES}.plain.PlainLoginModule required user_admin="{ADMIN_PASSWORD}";',
            **{f"listener.name.plaintext.scram-sha-{hash_bits}.sasl.jaas.config":
               f"{MODULES}.scram.ScramLoginModule required;" for hash_bits in (256, 512)},
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:admin;User:ANONYMOUS",
            **(configs or {})}, flags, extra_listeners=f",OWN://127.0.0.1:{find_free_ports(1)[0]}")

    def make_security_config(self, user="admin", password=ADMIN_PASSWORD, mechanism="PLAIN"):
        return super().make_security_config(user, password, mechanism)

    def wait_until_ready(self, node):
        def is_up():
            assert self.processes[node].poll() is None, f"Kafka exited: {self.read_log(node)}"
            return '"state":"up"' in self.run_mq("cluster", "--json", check=False).stdout

        wait_until(is_up, "Kafka", timeout=180, poll_interval=0.2)
