"""Certificates, client profiles, and clusters that require authentication."""

import json
import struct
import subprocess
from pathlib import Path

from support.mq import Cluster, run_mq
from support.wire import encode_string

ADMIN_PASSWORD = "the admin's pass,word=1"
CLUSTER_SECRET = "what only brokers know"
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


def authenticate_plain(connection, user, password):
    token = f"\0{user}\0{password}".encode()
    connection.exchange_request(17, 1, encode_string("PLAIN"))
    assert connection.exchange_request(36, 0, struct.pack(">i", len(token)) + token)[:2] == b"\0\0"


class CertificateAuthority:
    """Each issued file contains a private key followed by its certificate."""

    def __init__(self, directory, name="ca", issuer=None):
        """With an `issuer`, which is another CertificateAuthority, this is an intermediate CA."""
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.key, self.certificate = self._make_key(name), self.directory / f"{name}.pem"
        # Python's default context verifies strictly, which requires keyUsage in a CA certificate.
        self._run_openssl("req", "-x509", "-key", self.key, "-subj", f"/CN={name}", "-addext",
                          "keyUsage=critical,keyCertSign", "-out", self.certificate,
                          *(["-CA", issuer.certificate, "-CAkey", issuer.key] if issuer else []))

    @staticmethod
    def _run_openssl(*arguments, input=None):
        return subprocess.run(["openssl", *map(str, arguments)], input=input, check=True, capture_output=True).stdout

    def _make_key(self, name):
        key_path = self.directory / f"{name}.key"
        self._run_openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", key_path)
        return key_path

    def issue_certificate(self, name, hosts="IP:127.0.0.1,DNS:localhost", days=2):
        key_path, path = self._make_key(name), self.directory / f"{name}.pem"
        signing_request = self._run_openssl("req", "-new", "-key", key_path, "-subj", f"/CN={name}", "-addext",
                                            f"subjectAltName={hosts}")
        signed_certificate = self._run_openssl("x509", "-req", "-CA", self.certificate, "-CAkey", self.key, "-days",
                                               days, "-copy_extensions", "copy", input=signing_request)
        path.write_bytes(key_path.read_bytes() + signed_certificate)
        return path


class ClientProfileMixin:
    """Runs mq commands with a client profile, which by default authenticates as the admin user."""

    def write_secret(self, name, text):
        """Replaces the file atomically, because a process that is starting may be reading it."""
        (self.root / f"{name}.tmp").write_text(text + "\n")
        (self.root / f"{name}.tmp").replace(self.root / name)
        return str(self.root / name)

    def make_security_config(self, user="admin", password=ADMIN_PASSWORD, mechanism="SCRAM-SHA-512"):
        tls_configs = {"ssl.ca.location": str(self.authority.certificate)}
        sasl_configs = {
            "sasl.mechanism": mechanism,
            "sasl.username": user,
            "sasl.password.file": self.write_secret(f"{user}.client-password", password),
        }
        return {"security.protocol": self.protocol, **(tls_configs if "SSL" in self.protocol else {}),
                **(sasl_configs if "SASL" in self.protocol else {})}

    def make_environment(self, profile=None):
        """Writes `profile` as the default profile, and returns the environment variables that select it."""
        config_directory = self.root / "config"
        (config_directory / "mq").mkdir(parents=True, exist_ok=True)
        profile = {"brokers": self.bootstrap, **(self.make_security_config() if profile is None else profile)}
        (config_directory / "mq/config.yaml").write_text(json.dumps({"default": "test", "profiles": {"test": profile}}))
        return {"XDG_CONFIG_HOME": str(config_directory)}

    def run_mq(self, *arguments, profile=None, **options):
        return run_mq(*arguments, extra_environment=self.make_environment(profile), **options)

    def add_user(self, user, password, *acls):
        self.run_mq("user", "set", user, input=password + "\n")
        for arguments in acls:
            self.run_mq("acl", "add", "--user", user, *arguments.split())


class SecureCluster(ClientProfileMixin, Cluster):
    def __init__(self, directory, size=1, configs=None):
        super().__init__(directory, size)
        self.authority = CertificateAuthority(self.root / "certificates")
        self.configs = {"security.protocol": "SASL_SSL", "ssl.ca.location": self.authority.certificate,
                        "ssl.certificate.location": self.authority.issue_certificate("broker"),
                        "admin.password.file": self.write_secret("admin.password", ADMIN_PASSWORD),
                        "cluster.secret.file": self.write_secret("cluster.secret", CLUSTER_SECRET), **(configs or {})}
        self.protocol = self.configs["security.protocol"]
        if "SASL" not in self.protocol:
            del self.configs["admin.password.file"]
        if "SSL" not in self.protocol:
            del self.configs["ssl.ca.location"], self.configs["ssl.certificate.location"]
