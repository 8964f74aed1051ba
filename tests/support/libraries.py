"""Third-party client libraries, installed under build/peers, each with the command that runs its driver."""

import functools
import hashlib
import subprocess
import sys

from support.kafka import PEERS, make_java_command
from support.processes import DEBIAN_PYTHON, ROOT

DRIVERS = ROOT / "tests/clients/drivers"
KAFKA_PYTHON = ["kafka-python==3.0.13", "lz4==4.4.5", "python-snappy==0.7.3", "zstandard==0.26.0"]
AIOKAFKA = ["aiokafka[snappy,lz4,zstd]==0.15.0"]
KAFKAJS = ["kafkajs@2.2.4"]


def install_once(packages, install_packages):
    """Returns the directory that `install_packages` has populated, in this or an earlier run."""
    directory = PEERS / f"packages-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:8]}"
    if not (directory / "installed").exists():
        install_packages(directory)
        (directory / "installed").touch()
    return directory


def run_command(*command, **options):
    subprocess.run(command, check=True, stdout=2, **options)


def install_python_environment(packages):
    def install_packages(directory):
        run_command(sys.executable, "-m", "venv", "--clear", directory)
        run_command(directory / "bin/pip", "install", "-q", "--only-binary=:all:", *packages)

    return install_once([sys.implementation.cache_tag, *packages], install_packages) / "bin/python"


def get_rdkafka_python():
    """Returns a Python interpreter that has a current librdkafka."""
    return sys.executable


def install_node_modules(packages):
    directory = install_once(packages, lambda directory: run_command("npm", "install", "--silent", "--no-audit",
                                                                     "--ignore-scripts",
                                                                     "--prefix", directory, *packages))
    return ["env", f"NODE_PATH={directory / 'node_modules'}", "node"]


@functools.cache
def build_go_driver():
    run_command("go", "build", "-buildvcs=false", "-o", PEERS / "go-driver", cwd=DRIVERS / "go")
    return PEERS / "go-driver"


COMMANDS = {
    "java": lambda: make_java_command(DRIVERS / "Driver.java"),
    "librdkafka-debian": lambda: [DEBIAN_PYTHON, DRIVERS / "on_librdkafka.py"],
    "librdkafka": lambda: [get_rdkafka_python(), DRIVERS / "on_librdkafka.py"],
    "franz-go": lambda: [build_go_driver(), "franz-go"],
    "sarama": lambda: [build_go_driver(), "sarama"],
    "kafka-go": lambda: [build_go_driver(), "kafka-go"],
    "kafkajs": lambda: [*install_node_modules(KAFKAJS), DRIVERS / "on_kafkajs.js"],
    "kafka-python": lambda: [install_python_environment(KAFKA_PYTHON), DRIVERS / "on_kafka_python.py"],
    "aiokafka": lambda: [install_python_environment(AIOKAFKA), DRIVERS / "on_aiokafka.py"],
}


# Installs all libraries first, so that parallel tests do not race to install them.
if __name__ == "__main__":
    for command in COMMANDS.values():
        command()
