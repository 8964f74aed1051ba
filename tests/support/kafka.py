"""A real Apache Kafka, its tools, and Java programs written against its client."""

import functools
import hashlib
import shutil
import subprocess
from pathlib import Path

from support.mq import CliMixin, parse_json_lines
from support.processes import ROOT, Brokers, find_free_ports, wait_until

PEERS = ROOT / "build/peers"
# Without these flags the JVM warns on stderr about Kafka's native compression libraries and its unmapping of indexes.
ACCESS_FLAGS = ["--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"]
# The JVM flags of Kafka's start script.
BROKER_FLAGS = ["-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
                "-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
                "-Djava.awt.headless=true"]
# JVM flags for tests, which favor startup time over peak throughput.
FAST_STARTUP_FLAGS = ["-Xmx1G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto"]
OLD_RELEASES = {"2.8": "2.8.2", "3.9": "3.9.2"}


@functools.cache
def get_classpath(name="pom.xml", kafka_version=""):
    pom = Path(__file__).with_name(name)
    jar_directory = PEERS / f"kafka-{hashlib.sha256(pom.read_bytes() + kafka_version.encode()).hexdigest()[:8]}"
    if not jar_directory.exists():
        temporary_path = jar_directory.with_suffix(".tmp")
        shutil.rmtree(temporary_path, ignore_errors=True)
        version_flags = [f"-Dkafka.version={kafka_version}"] if kafka_version else []
        subprocess.run(["mvn", "-q", "-B", "-f", pom, *version_flags, "dependency:copy-dependencies",
                        f"-DoutputDirectory={temporary_path}"], check=True, stdout=2)
        temporary_path.rename(jar_directory)
    return f"{jar_directory}/*"


@functools.cache
def compile_java(source, classpath=None):
    """Compiles a Java source file and returns the directory of its classes."""
    class_directory = PEERS / "classes" / hashlib.sha256(Path(source).read_bytes()).hexdigest()[:16]
    if not (class_directory / f"{Path(source).stem}.class").exists():
        subprocess.run(["javac", "-Xlint:all,-path,-processing,-classfile", "-Werror", "-cp",
                        classpath or get_classpath(), "-d", class_directory, source], check=True)
    return class_directory


def make_java_command(main, *arguments, flags=FAST_STARTUP_FLAGS):
    """`main` is one of Kafka's classes, or the Path of a source file."""
    path = f"{compile_java(main)}:{get_classpath()}" if isinstance(main, Path) else get_classpath()
    main_class = main.stem if isinstance(main, Path) else main
    return ["java", *ACCESS_FLAGS, *flags, "-cp", path, main_class, *map(str, arguments)]


def run_java(main, *arguments, input="", check=True, timeout=180):
    completed_process = subprocess.run(make_java_command(main, *arguments), input=input, capture_output=True, text=True,
                                       timeout=timeout)
    assert not check or completed_process.returncode == 0, (
        f"{main} exited {completed_process.returncode}: {completed_process.stdout[-2000:]}{completed_process.stderr}"
    )
    return completed_process


class Kafka(Brokers, CliMixin):
    """KRaft nodes that are each broker and controller:  with Kafka(tmp_path) as kafka: ..."""

    def __init__(self, directory, size=1, configs=None, flags=FAST_STARTUP_FLAGS, extra_listeners=""):
        """`extra_listeners` is appended to `listeners`: a string, or a dict with a string for each node id."""
        super().__init__(directory, size)
        self.flags = flags
        spare_ports = [port for port in find_free_ports(2 * size) if f"127.0.0.1:{port}" not in self.addresses.values()]
        controller_ports = dict(zip(self.ids, spare_ports))
        for node in self.ids:
            properties = {
                "process.roles": "broker,controller",
                "node.id": node,
                "controller.quorum.voters": ",".join(f"{id}@127.0.0.1:{port}" for id, port in controller_ports.items()),
                "listeners": f"PLAINTEXT://{self.addresses[node]},CONTROLLER://127.0.0.1:{controller_ports[node]}"
                             + (extra_listeners[node] if isinstance(extra_listeners, dict) else extra_listeners),
                "controller.listener.names": "CONTROLLER",
                "log.dirs": self.get_directory(node),
                "offsets.topic.replication.factor": min(size, 3),
                "transaction.state.log.replication.factor": min(size, 3),
                "transaction.state.log.min.isr": min(size, 2),
                "share.coordinator.state.topic.replication.factor": min(size, 3),
                "share.coordinator.state.topic.min.isr": min(size, 2),
                "group.initial.rebalance.delay.ms": 0,
                **(configs or {}),
            }
            self.write_properties(node, properties)
            if not (self.get_directory(node) / "meta.properties").exists():
                self.format_storage(node)

    def get_classpath(self):
        return get_classpath()

    def make_java_command(self, main_class, *arguments, flags=FAST_STARTUP_FLAGS):
        return ["java", *ACCESS_FLAGS, *flags, "-cp", self.get_classpath(), main_class, *map(str, arguments)]

    def write_properties(self, node, properties):
        self.get_properties_path(node).write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def format_storage(self, node):
        command = self.make_java_command("kafka.tools.StorageTool", "format", "-t", "bXEtdGVzdHMta2Fma2EtMQ", "-c",
                                         self.get_properties_path(node))
        result = subprocess.run(command, capture_output=True, text=True, timeout=180)
        assert result.returncode == 0, f"cannot format node {node}: {result.stdout}{result.stderr}"

    def get_properties_path(self, node):
        return self.root / f"node-{node}.properties"

    def make_command(self, node):
        return self.make_java_command("kafka.Kafka", self.get_properties_path(node), flags=self.flags)

    def wait_until_ready(self, node):
        def lists_all_brokers():
            assert self.processes[node].poll() is None, f"Kafka exited: {self.read_log(node)}"
            metadata_result = subprocess.run(["kcat", "-b", self.addresses[node], "-L", "-J", "-m", "1"],
                                             capture_output=True)
            brokers = parse_json_lines(metadata_result.stdout)[0]["brokers"] if metadata_result.returncode == 0 else []
            return set(self.processes) <= {broker["id"] for broker in brokers}

        wait_until(lists_all_brokers, f"Kafka node {node}", timeout=180, poll_interval=0.2)


class TieredKafka(Kafka):
    """Kafka with LocalTieredStorage for topics that set remote.storage.enable. The remote log metadata manager uses the
    PLAINTEXT listener."""

    def __init__(self, directory, size=1, configs=None, **options):
        super().__init__(directory, size, {
            "remote.log.storage.system.enable": "true",
            "remote.log.storage.manager.class.name": "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
            "rsm.config.dir": Path(directory) / "remote",
            "remote.log.metadata.manager.listener.name": "PLAINTEXT",
            "rlmm.config.remote.log.metadata.topic.replication.factor": 1,
            "rlmm.config.remote.log.metadata.topic.min.isr": 1,
            "rlmm.config.remote.log.metadata.topic.num.partitions": 1,
            "remote.log.manager.task.interval.ms": 200,
            "log.initial.task.delay.ms": 0,
            "log.retention.check.interval.ms": 200,
            **(configs or {})}, **options)

    def get_classpath(self):
        return f"{get_classpath()}:{get_classpath('tiered-storage-pom.xml')}"


class OldKafka(Kafka):
    """A release in OLD_RELEASES:  with OldKafka(tmp_path, "2.8") as kafka: ...

    2.8 runs with ZooKeeper, because its KRaft mode has neither transactions nor reassignments.
    """

    def __init__(self, directory, release, size=1, configs=None):
        self.release = release
        self.zookeeper_port = find_free_ports(1)[0] if release == "2.8" else None
        self.zookeeper = None
        super().__init__(directory, size, configs)

    def get_classpath(self):
        return get_classpath("old-kafka-pom.xml", OLD_RELEASES[self.release])

    def write_properties(self, node, properties):
        if self.zookeeper_port:
            kraft_names = {"process.roles", "node.id", "controller.quorum.voters", "controller.listener.names"}
            properties = {name: value for name, value in properties.items() if name not in kraft_names} | {
                "broker.id": node,
                "listeners": f"PLAINTEXT://{self.addresses[node]}",
                "zookeeper.connect": f"127.0.0.1:{self.zookeeper_port}",
                "zookeeper.connection.timeout.ms": 120_000,
            }
        super().write_properties(node, properties)

    def format_storage(self, node):
        if not self.zookeeper_port:
            super().format_storage(node)

    def launch_nodes(self, *nodes):
        if self.zookeeper_port and not self.zookeeper:
            config = self.root / "zookeeper.properties"
            config.write_text(f"dataDir={self.root / 'zookeeper'}\nclientPortAddress=127.0.0.1\n"
                              f"clientPort={self.zookeeper_port}\nadmin.enableServer=false\nforceSync=no\n")
            with open(self.root / "zookeeper.log", "ab") as log_file:
                self.zookeeper = subprocess.Popen(
                    self.make_java_command("org.apache.zookeeper.server.ZooKeeperServerMain", config),
                    stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file)
        super().launch_nodes(*nodes)

    def kill_nodes(self, *nodes):
        """Without `nodes`, also kills ZooKeeper."""
        super().kill_nodes(*nodes)
        if self.zookeeper and not nodes:
            self.zookeeper.kill()
            self.zookeeper.wait()
            self.zookeeper = None
