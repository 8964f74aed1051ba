"""Compares the flags in the --help of a Kafka tool with those that an mq command knows."""

import functools
import re
import subprocess

from support.kafka import ACCESS_FLAGS, FAST_STARTUP_FLAGS, OLD_RELEASES, get_classpath
from support.mq import run_mq

# Ends each probe with a usage error, so that the command never runs.
UNKNOWN_FLAG = "--no-such-flag"


@functools.cache
def read_tool_help(main_class, release=None):
    """Returns the --help of the current release's tool, or that of a `release` in OLD_RELEASES."""
    classpath = get_classpath("old-kafka-pom.xml", OLD_RELEASES[release]) if release else get_classpath()
    return subprocess.run(["java", *ACCESS_FLAGS, *FAST_STARTUP_FLAGS, "-cp", classpath, main_class, "--help"],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=180).stdout


def read_tool_flags(main_class, release=None):
    """Returns a dict from each flag of the tool to whether it requires a value."""
    help_text = read_tool_help(main_class, release)
    rows = re.findall(r"^(--[a-z][\w.-]*)( <)?.*\n(  <)?", help_text, re.MULTILINE)
    flags = {name: bool(same_line_value or next_line_value) for name, same_line_value, next_line_value in rows}
    assert {"--help", "--version"} < set(flags), help_text
    return flags


def is_flag_known(command, flag, requires_value):
    """Returns whether `command` rejects `flag` by name, or accepts it with as many values as Kafka's tool."""
    result = run_mq(*command, flag, *([] if requires_value else [UNKNOWN_FLAG]), check=False)
    if flag in ("--help", "--version"):
        return result.returncode == 0 and "mq " in result.stdout
    accepted_message = f"{flag} needs a value" if requires_value else f"has no flag '{UNKNOWN_FLAG}'"
    rejected_message = f"{flag} is not supported: "
    return result.returncode == 2 and (accepted_message in result.stderr or rejected_message in result.stderr)


def find_unknown_flags(main_class, command, actions=(), release=None):
    """Returns the tool's flags that `mq COMMAND` neither accepts nor rejects by name, with any of `actions`:
    find_unknown_flags("org.apache.kafka.tools.TopicCommand", "topic", ["--list", "--create"])"""
    commands = [[command, action] for action in actions] or [[command]]
    return [flag for flag, requires_value in read_tool_flags(main_class, release).items()
            if not any(is_flag_known(arguments, flag, requires_value)
                       for arguments in ([[command]] if flag in actions else commands))]
