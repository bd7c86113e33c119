"""Files that are whole or absent, and arrays in files that hold no code and show any damage."""

import contextlib
import hashlib
import math
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

CHECKSUM = "sha256"
PIECE_BYTES = 2**22  # how much of an array is in memory while its checksum is taken


class Damaged(ValueError):
    """A file's contents are not what was written. The message is the reason, without the path."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path`. Its folder is made if need be.

    After an error, a kill or a power cut, `path` has its old contents or the new ones.
    """
    target = path.resolve()  # so that a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it exists, and is not a file")
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_atomically(path: Path, contents: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(contents)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write a safetensors file, with a checksum of its names, shapes, types and values."""
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(plain | {CHECKSUM: _checksum(plain)}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """What `write_arrays` wrote. Anything else raises `Damaged`."""
    return {name: array[()] for name, array in open_arrays(path).items()}


def open_arrays(path: Path) -> dict[str, StoredArray]:
    """As `read_arrays`, but the arrays stay on disk until they are indexed."""
    stamp = _stamp(path)
    with _opened(path, stamp) as file:
        names = set(file.keys())
        if CHECKSUM not in names:
            raise Damaged("it has no checksum")
        arrays = {name: StoredArray(path, stamp, name, file.get_slice(name)) for name in names}
    if not np.array_equal(arrays.pop(CHECKSUM)[()], _checksum(arrays)):
        raise Damaged("its checksum is wrong")
    return arrays


class StoredArray:
    """An array in a file. Indexing it with slices reads only that part."""

    def __init__(self, path: Path, stamp: tuple, name: str, header: Any):
        self._path, self._stamp, self._name = path, stamp, name
        self.shape: tuple[int, ...] = tuple(header.get_shape())
        self.dtype: np.dtype = self[(slice(1),) * len(self.shape)].dtype

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        # The library maps the file, and what has been read of it counts as memory until it closes.
        with _opened(self._path, self._stamp) as file:
            if index and 0 not in self.shape:
                return file.get_slice(self._name)[index]
            whole = file.get_tensor(self._name)
            return whole[index] if index else whole


@contextlib.contextmanager
def _opened(path: Path, stamp: tuple) -> Iterator[Any]:
    if _stamp(path) != stamp:
        raise ValueError(f"{path} was changed while it was being read")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:  # or an alien dtype
        raise Damaged(str(error)) from error


def _stamp(path: Path) -> tuple:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _checksum(arrays: Mapping[str, np.ndarray | StoredArray]) -> np.ndarray:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        for index in _pieces(array.shape, array.dtype.itemsize):
            digest.update(array[index].tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _pieces(shape: tuple[int, ...], itemsize: int) -> Iterator[tuple[slice, ...]]:
    """Indices that go through an array in order, each taking at most `PIECE_BYTES`."""
    if math.prod(shape) * itemsize <= PIECE_BYTES:
        yield ()
        return
    rows = max(PIECE_BYTES // (math.prod(shape[1:]) * itemsize), 1)
    for first in range(0, shape[0], rows):
        for rest in _pieces(shape[1:], itemsize):
            yield (slice(first, min(first + rows, shape[0])), *rest)


def check_format(path: Path, found: Any, known: int) -> None:
    """Refuse a file whose format is not the one that this version reads."""
    if found != known:
        raise ValueError(
            f"{path} has format {found}, but this swarmsim reads format {known}; "
            "use the version that wrote it"
        )
