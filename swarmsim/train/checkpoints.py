"""Checkpoints: named arrays in a safetensors file, which holds no code, and a checksum."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import safetensors.numpy
from jaxtyping import PyTree

FORMAT = 1


class Checkpoint(NamedTuple):
    path: Path
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, path: Path, tree: PyTree, steps: int, seconds: float) -> Self:
        """`tree` holds NumPy arrays."""
        arrays = {_name(keys): leaf for keys, leaf in jax.tree.leaves_with_path(tree)}
        arrays |= {"format": FORMAT, "steps": steps, "seconds": seconds}
        return cls(path, {name: np.asarray(array, order="C") for name, array in arrays.items()})

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            raise ValueError(f"{path.parent} has no checkpoint yet; train with --resume")
        damaged = f"the checkpoint {path} is damaged ({{}}); restore it from a copy, or train anew"
        try:
            arrays = safetensors.numpy.load(path.read_bytes())
        except safetensors.SafetensorError as error:
            raise ValueError(damaged.replace("{}", str(error))) from error
        if not np.array_equal(arrays.pop("sha256", ()), _checksum(arrays)):
            raise ValueError(damaged.replace("{}", "its checksum is wrong"))
        check_format(path, arrays.get("format"), FORMAT)
        return cls(path, arrays)

    def write(self) -> None:
        signed = self.arrays | {"sha256": _checksum(self.arrays)}
        write_atomically(self.path, safetensors.numpy.save(signed))

    @property
    def steps(self) -> int:
        return int(self.arrays["steps"])

    @property
    def seconds(self) -> float:
        return float(self.arrays["seconds"])

    def restore(self, template: PyTree, prefix: str = "") -> PyTree:
        """The arrays under `prefix`, in the structure, shapes and types of `template`."""

        def fetch(keys: tuple, wanted: Any) -> np.ndarray:
            name = prefix + _name(keys)
            found = self.arrays.get(name)
            if found is None or found.shape != wanted.shape:
                raise ValueError(
                    f"the checkpoint {self.path} does not fit this run: {name} should have shape "
                    f"{wanted.shape}, but {'is missing' if found is None else f'has {found.shape}'}"
                )
            return found.astype(wanted.dtype)

        return jax.tree.map_with_path(fetch, template)


def _name(keys: tuple) -> str:
    return jax.tree_util.keystr(keys, simple=True, separator="/")


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def check_format(path: Path, found: Any, known: int) -> None:
    if found != known:
        raise ValueError(
            f"{path} has format {found}, but this swarmsim reads format {known}; "
            "use the version that wrote it"
        )


def write_atomically(path: Path, contents: bytes) -> None:
    """After a kill or a power cut, `path` has its old contents or the new ones."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
