"""The model file: a zip of one JSON manifest and numeric arrays. Reading it runs no code from it."""

import json
import math
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.limits import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES
from foldwise.store.migrations import MIGRATIONS
from foldwise.version import __version__

FORMAT = 2
_MANIFEST = "manifest.json"
_ARRAY = "$array"


def write_archive(file: str | Path | IO[bytes], kind: str, state: dict[str, Any], compress: bool = True) -> None:
    """`state` is nested dictionaries and lists of JSON values and numeric arrays."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        names: dict[int, str] = {}  # an array that several members share is written once

        def stored(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise TypeError(f"{type(value).__name__} cannot be saved in a model file")
            if id(value) not in names:
                names[id(value)] = f"arrays/{len(archive.filelist)}.npy"
                with archive.open(names[id(value)], "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, value, version=(1, 0), allow_pickle=False)
            return {_ARRAY: [names[id(value)]]}

        manifest = json.dumps({"format": FORMAT, "foldwise": __version__, "kind": kind, "state": state}, default=stored)
        with archive.open(_MANIFEST, "w") as member:
            member.write(manifest.encode())


def read_archive(file: str | Path | IO[bytes]) -> tuple[str, dict[str, Any]]:
    try:
        with zipfile.ZipFile(file) as archive:
            return _contents(archive, repr(str(file)))
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"The model file {str(file)!r} cannot be opened: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, LookupError, ValueError, TypeError, RuntimeError):
        raise damaged(file) from None


def is_archive(path: Path) -> bool:
    """True for a model file, whatever its name."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False


def damaged(file: object) -> InputError:
    return InputError(f"{str(file)!r} is damaged, cut short or not a Foldwise model. Copy it again, or train anew.")


def _contents(archive: zipfile.ZipFile, name: str) -> tuple[str, dict[str, Any]]:
    size = sum(member.file_size for member in archive.filelist)
    if size > MAX_MODEL_BYTES or archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{name} is too large: it unpacks to {size:,} bytes, and the limit for a model is "
            f"{MAX_MODEL_BYTES:,} in all and {MAX_MANIFEST_BYTES:,} of JSON."
        )
    read = cache(lambda name: _array(archive, archive.getinfo(name)))
    room = MAX_MODEL_BYTES

    def restored(item: dict[str, Any]) -> Any:
        nonlocal room
        if not isinstance(item.get(_ARRAY), list) or len(item) > 1:
            return item
        array = read(item[_ARRAY][0])
        if (room := room - array.nbytes) < 0:  # a shared array counts each time, so the size limit holds
            raise ValueError("the arrays are used too often")
        return array

    with archive.open(_MANIFEST) as member:
        manifest = json.loads(member.read(MAX_MANIFEST_BYTES), object_hook=restored)
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{name} has format {manifest['format']}, from a newer Foldwise; this one reads up to format {FORMAT}. "
            "Upgrade Foldwise to open it."
        )
    kind, state = manifest["kind"], dict(manifest["state"])
    for version in range(manifest["format"], FORMAT):
        state = MIGRATIONS[version](kind, state)
    return kind, state


def _array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "biuf" or member.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
            raise ValueError("the array's header does not match its contents")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
