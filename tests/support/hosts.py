"""Brokers on an isolated network. Creating it requires root, which may be that of a user namespace."""

import os
import subprocess

from support.mq import MQ, Cluster

CLIENT_HOST = 0


class NamespaceCluster(Cluster):
    """Runs each broker in its own network namespace. A bridge in the client namespace connects the brokers."""

    def __init__(self, directory, configs=None, size=3):
        super().__init__(directory, size, configs)
        self.addresses = {node: f"{self.get_host_address(node)}:9092" for node in self.ids}

    @staticmethod
    def get_host_address(node):
        return f"10.0.0.{node or 100}"

    @staticmethod
    def get_namespace(node):
        return f"mq-test-{os.getpid()}-{node}"

    def run_ip(self, node, arguments):
        subprocess.run(["ip", "-n", self.get_namespace(node), *arguments.split()], check=True)

    def wrap_in_namespace(self, node, *arguments):
        return ["ip", "netns", "exec", self.get_namespace(node), *map(str, arguments)]

    def make_command(self, node):
        return self.wrap_in_namespace(node, *super().make_command(node), "--insecure")

    def run_mq(self, *arguments, host=CLIENT_HOST, input="", check=True):
        brokers = self.addresses[host] if host else self.bootstrap
        return subprocess.run(self.wrap_in_namespace(host, MQ, *arguments, "-b", brokers),
                              input=input, capture_output=True, text=True, check=check, timeout=120)

    def __enter__(self):
        for node in [CLIENT_HOST, *self.ids]:
            subprocess.run(["ip", "netns", "add", self.get_namespace(node)], check=True)
            self.run_ip(node, "link set lo up")
        self.run_ip(CLIENT_HOST, "link add wire address 02:00:00:00:00:64 type bridge")
        for node in self.ids:
            self.run_ip(CLIENT_HOST, f"link add port{node} type veth peer name wire netns {self.get_namespace(node)}")
            self.run_ip(CLIENT_HOST, f"link set port{node} master wire up")
        for node in [CLIENT_HOST, *self.ids]:
            self.run_ip(node, f"address add {self.get_host_address(node)}/24 dev wire")
            self.run_ip(node, "link set wire up")
        return super().__enter__()

    def __exit__(self, *exception_info):
        for node in [CLIENT_HOST, *self.ids]:
            subprocess.run(["ip", "netns", "delete", self.get_namespace(node)], check=True)
        super().__exit__(*exception_info)
