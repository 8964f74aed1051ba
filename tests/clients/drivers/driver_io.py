"""Argument parsing, input and output for the Python drivers."""

import select
import sys

BOOTSTRAP, COMMAND = sys.argv[1:3]
# The driver function of each command whose function has a different name.
FUNCTION_NAMES = {
    "create": "create_topic", "describe": "describe_topic", "configure": "set_config", "delete": "delete_topic",
    "members": "print_member_count", "produce": "produce_records", "member": "run_member",
    "seek": "seek_to_timestamp", "copy": "copy_records", "send": "send_lines", "commit": "commit_first_record",
    "assignments": "print_assignments", "share": "run_share_worker",
}
FUNCTION_NAME = FUNCTION_NAMES.get(COMMAND, COMMAND)
ARGUMENTS = [int(argument) if argument.isdigit() else argument for argument in sys.argv[3:]]


def is_input_open():
    return not select.select([sys.stdin], [], [], 0)[0]


def read_input_records():
    """Yields the timestamp, key, value and headers of each input record."""
    for timestamp, key, value, header_value in map(bytes.split, sys.stdin.buffer):
        yield int(timestamp), key, value, [("note", header_value)]


def print_fields(partition, offset, timestamp, key, value, headers):
    print(partition, offset, timestamp, key.decode(), value.decode(), dict(headers)["note"].decode(), flush=True)


def print_record(record):
    print_fields(record.partition, record.offset, record.timestamp, record.key, record.value, record.headers)
