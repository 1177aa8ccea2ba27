"""A file's bytes: from a path or standard input, unpacked, and as blocks of UTF-8 lines."""

import bz2
import codecs
import gzip
import lzma
import math
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import IO, Any

from foldwise.errors import InputError, some, unknown
from foldwise.limits import MAX_LINE_BYTES, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES

BLOCK_BYTES = 4 * 2**20
_ALWAYS_UNPACKED = 128 * 2**20  # small files of zeros pack extremely well, and do no harm
_PACKINGS: dict[str, tuple[bytes, Any]] = {
    ".gz": (b"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh\d1AY", bz2.open),
    ".xz": (b"\xfd7zXZ", lzma.open),
}
_ENCODINGS = ["utf_16", "utf_8", "cp1252", "utf_16_le"]
_LONE_RETURN = re.compile(rb"\r[^\n]")


@dataclass
class File:
    name: str
    suffix: str  # in lower case, without that of the packing
    packing: str
    stream: IO[bytes]  # unpacked, and seekable
    most_bytes: float

    @property
    def path(self) -> Path | None:
        """Where the bytes lie, if they are neither packed nor from a stream."""
        name = getattr(self.stream, "name", None)
        return Path(name).resolve() if self.most_bytes == math.inf and isinstance(name, str) else None

    def start(self, size: int) -> bytes:
        self.stream.seek(0)
        return self.stream.read(size)

    def whole(self) -> bytes:
        return b"".join(self._chunks(BLOCK_BYTES))

    def text(self, encoding: str | None) -> str:
        return b"".join(self._utf8(self._chunks(BLOCK_BYTES), encoding)).decode()

    def blocks(self, encoding: str | None, size: int | None = None) -> Iterator[bytes]:
        """The text as UTF-8, in blocks of about `size` bytes that end where a line does."""
        rest = b""
        for chunk in self._utf8(self._chunks(size or BLOCK_BYTES), encoding):
            if _LONE_RETURN.search(chunk, 0, 2**16) or (b"\n" not in chunk and b"\r" in chunk):
                chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if end := chunk.rfind(b"\n") + 1:
                yield b"".join((rest, memoryview(chunk)[:end])) if rest or end < len(chunk) else chunk
                rest = b""
            rest += chunk[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"A line of {self.name} is longer than the limit of {MAX_LINE_BYTES // 2**20} MB. "
                    "Save the table with one row a line."
                )
        if rest:
            yield rest + b"\n"

    def _chunks(self, size: int) -> Iterator[bytes]:
        self.stream.seek(0)
        while chunk := self.stream.read(size if self.most_bytes < math.inf else self._to_line_end(size)):
            check_unpacked(self.name, self.stream.tell(), self.most_bytes)
            yield chunk

    def _to_line_end(self, size: int) -> int:
        """The size lengthened to the end of a line, so that the chunk need not be copied to cut it there."""
        start = self.stream.tell()
        self.stream.seek(start + size)
        size += len(self.stream.readline(2**20))
        self.stream.seek(start)
        return size

    def _utf8(self, chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
        decoder = None
        for place, chunk in enumerate(chunks):
            if decoder is None and not encoding and chunk.isascii() and b"\0" not in chunk[:100]:
                yield chunk  # the same in every encoding still possible
                continue
            try:
                decoder = decoder or codecs.getincrementaldecoder(encoding or self._encoding(chunk))()
                text = decoder.decode(chunk)
                yield (text if place else text.removeprefix("\ufeff")).encode()
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not in one text encoding ({error}). Name the right one with --encoding."
                ) from None

    def _encoding(self, chunk: bytes) -> str:
        from charset_normalizer import from_bytes

        if len(chunk) >= BLOCK_BYTES:
            end = len(chunk) // 2 * 2 if b"\0" in chunk[:1000] else chunk.rfind(b"\n") + 1
            chunk = chunk[:end] or chunk  # the last character may be cut
        matches = from_bytes(chunk, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
        if not matches:
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252, nor another kind of table that Foldwise "
                "reads. If it is text, name its encoding, as in --encoding cp1251."
            )
        return min((match.encoding for match in matches), key=[*_ENCODINGS, matches[0].encoding].index)


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise unknown("encoding", encoding, ("utf-8", "utf-16", "cp1252", "cp1251", "shift_jis", "gbk")) from None


def most_unpacked(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED, MAX_PACKING_RATIO * packed_bytes))


def check_unpacked(name: str, size: int, most: float) -> None:
    if size > most:
        raise InputError(
            f"{name} unpacks to more than {most / 2**20:,.0f} MB, the limit for a packed file of its size. "
            "If it really is a table, unpack it first or save it as CSV."
        )


@contextmanager
def open_file(path: str) -> Iterator[File]:
    """Open a file, or standard input for `-`. Faults in reading it, also later ones, become input errors."""
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).expanduser().open("rb"))
            if path == "-" or not stream.seekable():
                spool = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, spool)
                stream = spool
            yield _unpacked(name, stream, stack)
    except FileNotFoundError:
        raise _no_such_file(Path(path)) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = "it is a folder" if Path(path).is_dir() else getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}. Name a complete file that holds a table.") from None


def _unpacked(name: str, stream: IO[bytes], stack: ExitStack) -> File:
    most = most_unpacked(stream.seek(0, 2))
    file = File(name, Path(name).suffix.lower(), "", stream, math.inf)
    magic = file.start(8)
    stream.seek(0)
    for packing, (pattern, unpack) in _PACKINGS.items():
        if re.match(pattern, magic):
            inner = Path(name.lower().removesuffix(packing)).suffix
            return File(name, inner, packing, stack.enter_context(unpack(stream)), most)
    if not magic.startswith(b"PK\x03\x04"):
        return file
    archive = stack.enter_context(zipfile.ZipFile(stream))
    check_unpacked(name, sum(member.file_size for member in archive.infolist()), most)
    members = [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]
    if {"[Content_Types].xml", "mimetype"} & set(members):  # a workbook
        return file
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files ({some(members, 4)}). Unpack it and name the table.")
    try:
        return File(name, Path(members[0]).suffix.lower(), "", stack.enter_context(archive.open(members[0])), most)
    except RuntimeError:
        raise InputError(f"{name} is encrypted, or packed in an unusual way. Unpack it first.") from None


def _no_such_file(path: Path) -> InputError:
    near = get_close_matches(path.name, [other.name for other in islice(path.parent.glob("*"), 5000)], 1, 0.75)
    hint = f"Did you mean {str(path.with_name(near[0]))!r}?" if near else "Check the path."
    return InputError(f"There is no file {str(path)!r}. {hint}")
