"""A producer that writes numbered lines continuously during fault injection."""

import subprocess
import threading
import time

from support.mq import MQ, parse_json_lines
from support.processes import wait_until

MAX_LINES = 10_000_000


def make_mq_producer_command(bootstrap, topic):
    return [MQ, "produce", topic, "-b", bootstrap, "--report", "--json"]


def make_kcat_producer_command(bootstrap, topic):
    return ["kcat", "-P", "-E", "-b", bootstrap, "-t", topic, "-X", "enable.idempotence=true",
            "-X", "request.timeout.ms=1000", "-X", "socket.timeout.ms=1000", "-X", "reconnect.backoff.max.ms=200"]


class Writer:
    def __init__(self, arguments, directory, prefix=""):
        self.prefix = prefix
        self.count = 0
        self.is_stopping = False
        self.report = directory / f"{prefix}report"
        with open(self.report, "wb") as report_file:
            self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=report_file, bufsize=0)
        self.producer_thread = threading.Thread(target=self._produce_lines, daemon=True)
        self.producer_thread.start()

    def _produce_lines(self):
        try:
            while not self.is_stopping and self.count < MAX_LINES:
                first_number, self.count = self.count, self.count + 20
                self.process.stdin.write("".join(f"{self.prefix}{number}\n"
                                                 for number in range(first_number, self.count)).encode())
                time.sleep(0.002)
        except BrokenPipeError:
            pass

    def finish_writing(self):
        """Stops writing, waits until every line is acknowledged, and returns the lines."""
        self.is_stopping = True
        self.producer_thread.join(60)
        self.process.stdin.close()
        assert self.process.wait(60) == 0
        return [f"{self.prefix}{number}" for number in range(self.count)]

    def get_acknowledged_offsets(self):
        """Returns the partition and offset of each acknowledged line. Requires the mq producer."""
        text = self.report.read_text()
        return [(line["partition"], line["offset"]) for line in parse_json_lines(text[:text.rfind("\n") + 1])]

    def wait_for_acknowledgements(self):
        initial_size = self.report.stat().st_size
        wait_until(lambda: self.report.stat().st_size > initial_size + 5000, "more acknowledgements")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_stopping = True
        self.process.kill()
        self.process.wait()
        self.producer_thread.join()

    def check_acknowledged(self, records):
        """Asserts that each acknowledged line is at its reported offset, and that no line is duplicated."""
        stored_values = {(record["partition"], record["offset"]): record["value"] for record in records}
        assert len(set(stored_values.values())) == len(stored_values)
        acknowledged_offsets = self.get_acknowledged_offsets()
        assert acknowledged_offsets
        assert [stored_values.get(position) for position in acknowledged_offsets] == [
            f"{self.prefix}{number}" for number in range(len(acknowledged_offsets))]
