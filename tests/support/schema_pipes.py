"""Programs that convert between JSON lines of orders and a topic, each with a client library's schema support."""

import contextlib
import functools
import random
import re
import sys
from types import SimpleNamespace

from support.kafka import ACCESS_FLAGS, PEERS, compile_java, get_classpath
from support.libraries import run_command
from support.mq import run_mq
from support.processes import ROOT

PIPES = ROOT / "tests/schema/pipes"


@functools.cache
def build_go_pipe():
    run_command("go", "build", "-buildvcs=false", "-o", PEERS / "go-schema-pipe", cwd=PIPES / "go")
    return PEERS / "go-schema-pipe"


def make_java_pipe_command():
    classpath = f"{get_classpath('avro-pom.xml')}:{get_classpath()}"
    class_directory = compile_java(PIPES / "AvroPipe.java", classpath)
    return ["java", *ACCESS_FLAGS, "-Xmx1G", "-cp", f"{class_directory}:{classpath}", "AvroPipe"]


PIPE_COMMANDS = {
    "confluent-kafka": lambda: [sys.executable, PIPES / "confluent_pipe.py"],
    "franz-go": lambda: [build_go_pipe()],
    "java": make_java_pipe_command,
}


def generate_orders(count):
    """No field has Protobuf's default value, which its JSON would omit. Every other order has no note."""
    generator = random.Random(1)
    for index in range(count):
        items = [{"sku": f"sku-{generator.randrange(100_000)}", "quantity": generator.randint(1, 20)}
                 for _ in range(generator.randint(1, 3))]
        yield {"id": generator.randrange(1, 1 << generator.choice([20, 63])),
               "customer": f"{generator.choice(['Ann', 'Zoë', '李'])} {generator.randrange(1000)}",
               "amount": generator.randrange(1, 100_000) / 100, "status": generator.choice(["NEW", "PAID", "SHIPPED"]),
               "items": items, "note": generator.randbytes(generator.randint(5, 20)).hex() if index % 2 else None}


def convert_order(order, client, schema_suffix):
    """Returns `order` as `client` reads and writes it."""
    if schema_suffix == ".proto":
        return {name: value for name, value in order.items() if value is not None} | {"id": str(order["id"])}
    return order | {"note": {"string": order["note"]}} if client == "java" and order["note"] else order


@contextlib.contextmanager
def start_registry_broker(directory):
    """Yields its `bootstrap` and `url`, and a `run_mq` that uses both."""
    result = run_mq("broker", "--detach", "--listen", "127.0.0.1:0", "--data-dir", directory, "--schema-registry")
    bootstrap, url = result.stdout.strip(), re.search(r"http://\S+", result.stderr)[0]
    environment = {"MQ_BROKERS": bootstrap, "MQ_SCHEMA_REGISTRY_URL": url}
    try:
        yield SimpleNamespace(bootstrap=bootstrap, url=url, environment=environment,
                              run_mq=functools.partial(run_mq, extra_environment=environment))
    finally:
        run_mq("broker", "--stop", "--data-dir", directory)
