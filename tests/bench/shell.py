"""Input files for the command-line tools, and kcat's fastest configs."""

import functools
import random
import subprocess

from support.mq import MQ

# These flags give kcat the same delivery guarantees as mq. Other linger times and batch, queue and fetch sizes are no
# faster.
KCAT_PRODUCER_FLAGS = ["-X", "linger.ms=20", "-X", "batch.num.messages=100000", "-X",
                       "queue.buffering.max.messages=1000000",
                       "-X", "enable.idempotence=true"]
KCAT_CONSUMER_FLAGS = ["-X", "fetch.wait.max.ms=5", "-X", "queued.min.messages=10000000", "-X", "check.crcs=true",
                       "-X", "queued.max.messages.kbytes=2097151"]


@functools.cache
def create_lines_file(directory, count, min_length=20, max_length=200, keys=0):
    """If `keys` is set, each line starts with one of that many distinct keys and a colon."""
    random_generator = random.Random()
    text = random_generator.randbytes(1 << 22).hex()
    path = directory / f"lines-{count}-{min_length}-{max_length}-{keys}"
    with path.open("w") as file:
        for _ in range(count):
            start_index = random_generator.randrange(len(text) - max_length)
            key = f"key-{random_generator.randrange(keys)}:" if keys else ""
            file.write(f"{key}{text[start_index:start_index + random_generator.randint(min_length, max_length)]}\n")
    return path


def assert_topic_contents(brokers, topic, path, *arguments):
    """Asserts that `topic` contains the lines of `path`. Order is ignored if the topic has several partitions."""
    with subprocess.Popen([MQ, "consume", topic, "-e", "-b", brokers.bootstrap, *arguments],
                          stdout=subprocess.PIPE) as reader, path.open("rb") as expected_file:
        if len(brokers.describe_topic(topic)) == 1:
            subprocess.run(["cmp", "-", path], stdin=reader.stdout, check=True)
        else:
            assert sum(map(hash, reader.stdout)) == sum(map(hash, expected_file))
