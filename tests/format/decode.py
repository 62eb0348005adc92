"""A second decoder of the .bobbin format, which follows docs/format.md and shares no code with the
first. It reads undamaged traces only, and prints a line of JSON for each event, as
`bobbin dump --json` does.

Usage: decode.py TRACE
"""

import itertools
import json
import math
import pathlib
import struct
import sys

import xxhash
import zstandard

WORD = 2**64 - 1
NULL, U64, I64, F64, BOOL, NAME, TEXT, BYTES, STACK, LIST, MAP = range(11)


def require(holds, what):
    if not holds:
        raise ValueError(what)


def signed(word):
    return word - (word >> 63 << 64)


def unzigzag(word):
    return (word >> 1) ^ -(word & 1)


def checksum(data):
    return xxhash.xxh3_64_intdigest(data) & 0xFFFFFFFF


class Reader:
    """The notation, packed bytes, columns and runs."""

    def __init__(self, data):
        self.data, self.at = data, 0

    def done(self):
        return self.at == len(self.data)

    def take(self, size):
        self.at += size
        require(self.at <= len(self.data), "a read goes past the end")
        return self.data[self.at - size : self.at]

    def u8(self):
        return self.take(1)[0]

    def varint(self):
        value = 0
        for shift in range(0, 70, 7):
            byte = self.u8()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value & WORD
        raise ValueError("a varint is too long")

    def zigzag(self):
        return unzigzag(self.varint())

    def string(self):
        return self.take(self.varint())

    def packed(self, n):
        tag = self.varint()
        if tag == 0:
            return self.take(n)
        body = self.take(tag >> 2)
        if tag & 3 == 1:
            data = zstandard.ZstdDecompressor().decompress(body, max_output_size=n)
        else:
            require(tag & 3 == 2, "an unknown packing")
            pairs, data = Reader(body), bytearray()
            while not pairs.done():
                data += bytes(pairs.varint()) + pairs.take(1)
            data = bytes(data.ljust(n, b"\0"))
        require(len(data) == n, "packed bytes have the wrong size")
        return data

    def column(self, n):
        transform = self.u8()
        if transform == 2:
            entries = self.column(self.varint())
            return [entries[index] for index in self.column(n)]
        require(transform < 2, "an unknown transform")
        base, mask, cells = self.varint(), self.u8(), bytearray(8 * n)
        for plane in range(8):
            if mask >> plane & 1:
                cells[plane::8] = self.packed(n)
        residues = struct.unpack(f"<{n}Q", cells)
        if transform == 0:
            return [base ^ residue for residue in residues]
        return [(base + step) & WORD for step in itertools.accumulate(map(unzigzag, residues))]

    def runs(self, n):
        """Maps the place where each run starts to its value."""
        count = self.varint()
        starts = list(itertools.accumulate(self.column(count), initial=0))
        require(starts[-1] == n, "runs do not cover the block")
        return dict(zip(starts, self.column(count)))


class Chunk:
    """The six tables, and the events that refer to them."""

    def __init__(self):
        self.schemas, self.threads, self.strings = [None], [(0, 0)], [b""]
        self.stacks, self.lists, self.maps = [[]], [[]], [{}]

    def value(self, kind, word):
        if kind == F64:
            number = struct.unpack("<d", struct.pack("<Q", word))[0]
            return number if math.isfinite(number) else json.dumps(number)
        if kind in (NAME, TEXT):
            return self.strings[word].decode(errors="replace") if word or kind == TEXT else None
        if kind == BYTES:
            return self.strings[word].hex()
        if kind >= STACK:
            return (self.stacks, self.lists, self.maps)[kind - STACK][word]
        return {U64: int, I64: signed, BOOL: bool}[kind](word)

    def item(self, data):
        kind = data.u8()
        if kind == NULL:
            return kind, None
        if kind in (LIST, MAP):
            return kind, self.items(data, kind)
        if kind == F64:
            return kind, self.value(kind, int.from_bytes(data.take(8), "little"))
        return kind, data.zigzag() if kind == I64 else self.value(kind, data.varint())

    def items(self, data, kind):
        items = [self.item(data) for _ in range(data.varint())]
        values = [value for _, value in items]
        if kind == LIST:
            return values
        pairs = list(zip(values[::2], values[1::2]))
        named = all(kind in (NAME, TEXT) and key is not None for kind, key in items[::2])
        return dict(pairs) if named else pairs

    @staticmethod
    def schema(entry):
        data = Reader(entry.string())
        name = data.string().decode(errors="replace")
        _kind, _standard, count = data.varint(), data.varint(), data.varint()
        fields = []
        for _ in range(count):
            field, _unit, kind, _flags = data.string(), data.string(), data.varint(), data.varint()
            fields.append((field.decode(errors="replace"), kind))
        require(data.done(), "a schema does not fill its size")
        return name, fields

    @staticmethod
    def stack(data):
        steps = [data.zigzag() for _ in range(data.varint())]
        return [address & WORD for address in itertools.accumulate(steps)]

    def define(self, data):
        for table, read in (
            (self.schemas, self.schema),
            (self.threads, lambda at: (at.zigzag(), at.zigzag(), at.varint(), at.varint())),
            (self.strings, Reader.string),
            (self.stacks, self.stack),
            (self.lists, lambda at: self.items(at, LIST)),
            (self.maps, lambda at: self.items(at, MAP)),
        ):
            count = data.varint()
            entries = Reader(data.packed(data.varint()) if count else b"")
            table.extend([read(entries) for _ in range(count)])
            require(entries.done(), "entries do not fill their section")

    def rows(self, data, schema, mask, count):
        name, fields = self.schemas[schema]
        steps = data.column(count)
        columns = {
            field: [self.value(kind, word) for word in data.column(count)]
            for place, (field, kind) in enumerate(fields)
            if mask >> place & 1
        }
        marks = {"cut": True} if mask >> 63 else {}
        return (
            (step, {"type": name, "fields": {k: v[row] for k, v in columns.items()}, **marks})
            for row, step in enumerate(steps)
        )

    def events(self, data, n):
        shapes = [(data.varint(), data.varint(), data.varint()) for _ in range(data.varint())]
        order = data.packed(n) if len(shapes) > 1 else bytes(n)
        time_runs, thread_runs = data.runs(n), data.runs(n)
        rows = [self.rows(data, *shape) for shape in shapes]
        clock = thread = 0
        for place, shape in enumerate(order):
            step, event = next(rows[shape])
            clock = (time_runs.get(place, clock) + step) & WORD
            thread = thread_runs.get(place, thread)
            pid, tid = self.threads[thread][:2]
            yield {"ts": signed(clock), "pid": pid, "tid": tid, **event}


def blocks(path):
    file, next_place = Reader(path.read_bytes()), 0
    while file.at < len(file.data) and file.data[file.at]:
        header = file.take(40)
        marker, kind, flags, place, size, count, first, last, payload_sum, header_sum = (
            struct.unpack("<4scBHIIqqII", header)
        )
        payload = file.take(size)
        require(marker == b"\x89BOB" and checksum(header[:36]) == header_sum, "a bad header")
        require(checksum(payload) == payload_sum, "a bad payload")
        require(place == (0 if kind == b"C" else next_place), "a block is out of sequence")
        require(kind in b"CDEZ" or not flags & 1, "an unknown block must be understood")
        next_place = (place + 1) % 65536
        yield kind, count, first, last, Reader(payload)
    require(not any(file.data[file.at :]), "more than zeros follow the last block")


def decode(path):
    files = sorted(path.glob("*.bobbin"), key=bytes) if path.is_dir() else [path]
    events, parts = [], set()
    for kind, count, first, last, data in itertools.chain.from_iterable(map(blocks, files)):
        if kind == b"C":
            version, flags, part, uuid = struct.unpack("<IIQ16s", data.take(32))
            require(version == 1, "an unknown version")
            chunk, marks = Chunk(), {"checkpoint": True} if flags & 1 else {}
            left_out = flags & 1 and (uuid, part - 1) in parts
            parts.add((uuid, part))
        elif kind == b"D":
            chunk.define(data)
        elif kind == b"E":
            for event in chunk.events(data, count):
                require(first <= event["ts"] <= last, "a time is outside its block's range")
                if not left_out:
                    events.append({**event, **marks})
        require(kind not in b"DE" or data.done(), "a payload has bytes left over")
    return sorted(events, key=lambda event: event["ts"])


if __name__ == "__main__":
    for decoded in decode(pathlib.Path(sys.argv[1])):
        print(json.dumps(decoded))
