"""Tests groups of hundreds of members, each simulated by one connection, since real clients would overload two
cores."""

import asyncio
import struct
import time

import pytest

from support.mq import Cluster
from support.wire import ResponseReader, encode_bytes, encode_compact_string, encode_string

PARTITIONS_PER_MEMBER = 10
REBALANCE_IN_PROGRESS = 27


async def run_classic_member(send_request, name, assignment_sizes):
    """Sends a heartbeat every second, and assigns the partitions if it is the group leader."""
    member = b""
    while True:
        assignment_sizes[name] = 0
        join_response = await send_request(11, 1, encode_string(b"g") + struct.pack(">ii", 30000, 30000)
                                           + encode_string(member) + encode_string(b"bare")
                                           + struct.pack(">i", 1) + encode_string(b"deal") + encode_bytes(b""))
        assert join_response.read_integer(2) == 0
        generation, _, _, member = (
            join_response.read_raw(4),
            join_response.read_length_prefixed(2),
            join_response.read_length_prefixed(2),
            join_response.read_length_prefixed(2),
        )
        members = [(join_response.read_length_prefixed(2), join_response.read_length_prefixed(4))[0]
                   for _ in range(join_response.read_integer(4))]
        partitions = range(PARTITIONS_PER_MEMBER * len(assignment_sizes))
        assignments = [encode_string(member_id)
                       + encode_bytes(b"".join(struct.pack(">i", index)
                                               for index in partitions[member_index::len(members)]))
                       for member_index, member_id in enumerate(members)]
        member_fields = encode_string(b"g") + generation + encode_string(member)
        response = await send_request(14, 0, member_fields + struct.pack(">i", len(assignments))
                                      + b"".join(assignments))
        error_code = response.read_integer(2)
        assignment_sizes[name] = len(response.read_length_prefixed(4)) // 4
        while error_code == 0:
            await asyncio.sleep(1)
            error_code = (await send_request(12, 0, member_fields)).read_integer(2)
        assert error_code == REBALANCE_IN_PROGRESS


async def run_consumer_member(send_request, name, assignment_sizes):
    """Acknowledges each assignment immediately, and otherwise sends heartbeats at the broker's interval."""
    epoch, owned_partitions = bytes(4), b"\1"
    subscription_fields = struct.pack(">i", 30000) + b"\2" + encode_compact_string(b"t")
    while True:
        response = await send_request(68, 0, b"\0" + encode_compact_string(b"g") + encode_compact_string(name) + epoch
                                      + b"\0\0" + subscription_fields + b"\0" + owned_partitions + b"\0")
        subscription_fields = struct.pack(">i", -1) + b"\0"
        response.read_raw(5)
        assert response.read_integer(2) == 0
        response.read_raw(response.read_compact_length())
        response.read_raw(response.read_compact_length())
        epoch, interval_ms = response.read_raw(4), response.read_integer(4)
        if response.read_integer(1) < 0:
            await asyncio.sleep(interval_ms / 1000)
            continue
        owned_partitions = response.data[response.position:-2]
        assignment_sizes[name] = (
            response.read_compact_length() and response.read_raw(16) and response.read_compact_length()
        )


async def wait_for_stable_group(address, member, size):
    assignment_sizes = {b"%d" % member_index: 0 for member_index in range(size)}

    async def run_member(name):
        reader, writer = await asyncio.open_connection(*address.split(":"))

        async def send_request(api_key, version, body):
            writer.write(encode_bytes(struct.pack(">hhi", api_key, version, 0) + encode_string(name) + body))
            return ResponseReader(await reader.readexactly(int.from_bytes(await reader.readexactly(4), "big")))

        try:
            assert (await send_request(10, 0, encode_string(b"g"))).read_integer(2) == 0
            await member(send_request, name, assignment_sizes)
        finally:
            writer.close()

    tasks = [asyncio.create_task(run_member(name)) for name in assignment_sizes]
    while set(assignment_sizes.values()) != {PARTITIONS_PER_MEMBER}:
        completed_tasks, _ = await asyncio.wait(tasks, timeout=0.02, return_when=asyncio.FIRST_COMPLETED)
        for task in completed_tasks:
            task.result()


@pytest.mark.parametrize("size", [50, 500])
@pytest.mark.parametrize("member", [run_classic_member, run_consumer_member])
def test_a_large_group_becomes_stable(tmp_path, member, size):
    """Run with -s to print the duration and the memory usage."""
    with Cluster(tmp_path, 1, {"log.sync": "false"}) as cluster:
        cluster.create_topic("t", PARTITIONS_PER_MEMBER * size)
        start_time, initial_memory, initial_cpu_seconds = (
            time.monotonic(), cluster.get_resident_bytes(), cluster.get_cpu_seconds())
        asyncio.run(asyncio.wait_for(wait_for_stable_group(cluster.bootstrap, member, size), 30))
        print(
            f"\n{size} x {member.__name__}: {time.monotonic() - start_time:.1f} s; the broker used "
            f"{cluster.get_cpu_seconds() - initial_cpu_seconds:.2f} s of CPU and "
              f"{(cluster.get_resident_bytes() - initial_memory) / 1e6:.1f} MB more"
        )
