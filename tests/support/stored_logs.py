"""Writes partition directories in which each batch has one offset."""

import functools
import struct

from support.wire import CONTROL_FLAG, TRANSACTIONAL_FLAG, encode_batch

FIRST_SEGMENT = "00000000000000000000.log"


@functools.cache
def encode_data(producer=-1, size=1):
    if producer < 0:
        return encode_batch(1, value=b"v" * size)
    return encode_batch(1, attributes=TRANSACTIONAL_FLAG, producer=producer, epoch=0, sequence=0)


@functools.cache
def encode_marker(producer, is_commit):
    return encode_batch(1, key=struct.pack(">hh", 0, is_commit), value=bytes(6),
                        attributes=TRANSACTIONAL_FLAG | CONTROL_FLAG, producer=producer, epoch=0)


def write_replica(directory, batches, corrupt_offsets=()):
    """Writes partition t-0, in which each of `batches` has one offset."""
    (directory / "t-0").mkdir(parents=True, exist_ok=True)
    with (directory / "t-0" / FIRST_SEGMENT).open("wb") as segment:
        for offset, batch in enumerate(batches):
            last_byte = b"!" if offset in corrupt_offsets else batch[-1:]
            segment.write(struct.pack(">q", offset) + batch[8:-1] + last_byte)
