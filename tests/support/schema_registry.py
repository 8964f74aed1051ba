"""An HTTP client for the schema registry, and clusters that serve it."""

import base64
import http.client
import json
from urllib.parse import urlsplit

from support.mq import Cluster
from support.processes import find_free_ports
from support.secure import SecureCluster

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


def make_record_schema(*fields, name="Order"):
    """Each field is a dict, or the name of a required int field."""
    fields = [{"name": field, "type": "int"} if isinstance(field, str) else field for field in fields]
    return json.dumps({"type": "record", "name": name, "fields": fields}, separators=(",", ":"))


class RegistryClient:
    def __init__(self, url, credentials=None, tls_context=None):
        self.address = urlsplit(url)
        self.tls_context = tls_context
        self.headers = {"Content-Type": MEDIA_TYPE}
        if credentials:
            self.headers["Authorization"] = "Basic " + base64.b64encode(":".join(credentials).encode()).decode()

    def open_connection(self):
        if self.tls_context:
            return http.client.HTTPSConnection(self.address.netloc, timeout=60, context=self.tls_context)
        return http.client.HTTPConnection(self.address.netloc, timeout=60)

    def send_request(self, method, path, body=None, headers=None):
        """Returns the status and the parsed body."""
        connection = self.open_connection()
        try:
            payload = body if isinstance(body, bytes | None) else json.dumps(body)
            connection.request(method, path, payload, self.headers | (headers or {}))
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            connection.close()

    def call_api(self, method, path, body=None):
        status, result = self.send_request(method, path, body)
        assert status == 200, f"{method} {path}: {result}"
        return result

    def get_error_code(self, method, path, body=None, headers=None):
        status, result = self.send_request(method, path, body, headers)
        assert status != 200 and str(result["error_code"]).startswith(str(status)), f"{method} {path}: {result}"
        return result["error_code"]

    def register_schema(self, subject, schema, **fields):
        return self.call_api("POST", f"/subjects/{subject}/versions", {"schema": schema, **fields})["id"]


class RegistryMixin:
    """Gives each node a registry port, which it keeps through a restart."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        ports = [port for port in find_free_ports(2 * len(self.ids)) if f"127.0.0.1:{port}" not in self.bootstrap]
        self.registry_addresses = {node: f"127.0.0.1:{port}" for node, port in zip(self.ids, ports)}
        self.is_registry_enabled = True

    def make_command(self, node):
        flags = [f"--set=schema.registry.listen={self.registry_addresses[node]}"] if self.is_registry_enabled else []
        return super().make_command(node) + flags

    def get_client(self, node=1, **options):
        return RegistryClient(f"http://{self.registry_addresses[node]}", **options)

    def restart_nodes(self, is_registry_enabled=True):
        self.stop_nodes()
        self.is_registry_enabled = is_registry_enabled
        self.start_nodes()


class RegistryCluster(RegistryMixin, Cluster):
    pass


class SecureRegistryCluster(RegistryMixin, SecureCluster):
    pass
