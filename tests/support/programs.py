"""Client processes that run in the background of a test."""

import contextlib
import functools
import subprocess
import threading


class Program:
    """A process whose stdout lines are collected in `lines`. It inherits the test's stderr."""

    def __init__(self, command):
        self.lines = []
        self.process = subprocess.Popen([*map(str, command)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._reader = threading.Thread(target=self._read_lines, daemon=True)
        self._reader.start()

    def _read_lines(self):
        for line in self.process.stdout:
            if line.endswith("\n"):
                self.lines.append(line[:-1])

    @property
    def is_running(self):
        return self.process.poll() is None

    def write_line(self, line):
        print(line, file=self.process.stdin, flush=True)

    def wait(self, timeout=60):
        """Closes the stdin of the process, waits for it to exit, and returns the exit status."""
        self.process.stdin.close()
        exit_status = self.process.wait(timeout)
        self._reader.join()
        return exit_status

    def kill(self):
        self.process.kill()
        self.wait()


@contextlib.contextmanager
def manage_programs():
    """Yields a function that starts a Program. All programs are killed on exit."""
    with contextlib.ExitStack() as exit_stack:
        def start_program(*command):
            program = Program(command)
            exit_stack.callback(program.kill)
            return program

        yield start_program


class BackgroundProducer:
    """A context manager that produces consecutive integers from 0 to a topic, after `prefix` and in small batches."""

    def __init__(self, brokers, topic, prefix=""):
        self._prefix = prefix
        self.written_values = []
        self.pause_lock = threading.Lock()
        self._brokers, self._topic = brokers, topic
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._produce_lines)
        self._failure = None

    def _produce_lines(self):
        try:
            while not self._stop_event.wait(0.05):
                values = [f"{self._prefix}{len(self.written_values) + index}" for index in range(24)]
                with self.pause_lock:
                    self._brokers.run_mq("produce", self._topic, input="\n".join(values))
                    self.written_values += values
        except Exception as failure:
            self._failure = failure

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        self._thread.join()
        if self._failure:
            raise self._failure


def find_coordinator(brokers, topic, key):
    """Returns the id of the node that leads the partition of `key` in the internal topic `topic`."""
    partitions = brokers.describe_topic(topic)
    hash_code = functools.reduce(lambda hash_code, character: 31 * hash_code + ord(character), key, 0)
    return partitions[abs((hash_code + 2**31) % 2**32 - 2**31) % len(partitions)]["leader"]
