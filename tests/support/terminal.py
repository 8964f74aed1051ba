"""Runs a command on a pseudo-terminal, and interprets the escape sequences that mq's full-screen views use."""

import codecs
import fcntl
import os
import re
import select
import signal
import subprocess
import termios

from support.processes import wait_until

TOKEN_PATTERN = re.compile(r"\x1b\[([0-9;?]*)([A-Za-z])|([^\x1b])")


def attach_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.


class Terminal:
    """with Terminal(command, 24, 80) as terminal: terminal.wait_for_line("GROUP")"""

    def __init__(self, command, row_count, column_count):
        self.master, self.slave = os.openpty()
        self.resize(row_count, column_count)
        self.initial_modes = termios.tcgetattr(self.slave)
        self.output = ""
        self.decoder = codecs.getincrementaldecoder("utf-8")()
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=True,
            preexec_fn=attach_terminal,
            env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, row_count, column_count):
        termios.tcsetwinsize(self.master, (row_count, column_count))

    def type_keys(self, keys):
        os.write(self.master, keys.encode())

    def read_output(self):
        """Returns all output so far."""
        while select.select([self.master], [], [], 0)[0]:
            self.output += self.decoder.decode(os.read(self.master, 1 << 16))
        return self.output

    def read_lines(self):
        """Returns the lines on the screen after the last complete frame, without styles."""
        lines, row = {}, 1
        for parameters, command, character in TOKEN_PATTERN.findall(self.read_output().rpartition("\x1b[?2026l")[0]):
            if command == "H":
                row = int(parameters.split(";")[0])
                lines[row] = ""
            lines[row] = lines.get(row, "") + character
        return [lines.get(row, "") for row in range(1, termios.tcgetwinsize(self.master)[0] + 1)]

    def wait_for_line(self, pattern):
        """Returns the first screen that has a line with a match of `pattern`."""
        def find_screen():
            lines = self.read_lines()
            return any(re.search(pattern, line) for line in lines) and lines

        return wait_until(find_screen, f"a line that matches {pattern}", timeout=60, poll_interval=0.05)

    def wait_for_exit(self):
        wait_until(lambda: self.read_output() is not None and self.process.poll() is not None, "the command to exit")
        return self.process.returncode

    def is_restored(self):
        return (self.read_output().endswith("\x1b[?7h\x1b[?25h\x1b[?1049l")
                and termios.tcgetattr(self.slave) == self.initial_modes)
