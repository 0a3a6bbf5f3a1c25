"""Shared by the peers: test data on disk, the variant interface, and native builds."""

import ctypes
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workloads import WORKLOADS, Array, Shape

HERE = Path(__file__).parent
HOME = Path(os.environ["PEERS_HOME"])
# Each version of workloads.py has a separate data directory.
DATA = HOME / "data" / hashlib.sha256((HERE / "workloads.py").read_bytes()).hexdigest()[:12]
CACHE_LINE = 64

_scratch = tempfile.TemporaryDirectory(prefix="build-", dir=HOME)
BUILD = Path(_scratch.name)


@dataclass(frozen=True)
class Case:
    """One workload at one size, in memory, with its output preallocated."""

    name: str
    size: str
    shape: Shape
    params: Array
    inputs: list[Array]
    reference: Array
    out: Array


@dataclass(frozen=True)
class Variant:
    """One way for a peer to compute a case; `repeat(n)` fills `case.out` n times.

    JIT peers also give `first_result`, which defines and recompiles the kernel and runs it on
    the case passed to it. `overhead` is the Python time per repetition, in seconds.
    """

    name: str
    repeat: Callable[[int], object]
    first_result: Callable[[Case], object] | None = None
    overhead: float = 0.0


def aligned_copy(array: Array) -> Array:
    raw = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def packed(array: Array) -> Array:
    """View an RGBA8 image as one u32 per pixel; leave any other array as it is."""
    return array.view(np.uint32)[..., 0] if array.ndim == 3 else array


def get_data_directory(name: str, size: str) -> Path:
    """The directory of a case's .npy files, which are generated on first use."""
    directory = DATA / name / size
    if not directory.exists():
        workload = WORKLOADS[name]
        shape = workload.shapes[size]
        inputs = workload.inputs(shape)
        params = np.array(workload.params(shape), np.float32)
        staging = BUILD / f"{name}-{size}"
        staging.mkdir()
        for index, array in enumerate(inputs):
            np.save(staging / f"input{index}.npy", array)
        np.save(staging / "params.npy", params)
        reference = workload.reference(shape, params.astype(np.float64), *inputs)
        np.save(staging / "reference.npy", reference)
        directory.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staging, directory)
    return directory


@functools.cache
def load_case(name: str, size: str) -> Case:
    directory = get_data_directory(name, size)
    reference = np.load(directory / "reference.npy", mmap_mode="r")
    return Case(
        name=name,
        size=size,
        shape=WORKLOADS[name].shapes[size],
        params=np.load(directory / "params.npy"),
        inputs=[aligned_copy(np.load(path, "r")) for path in sorted(directory.glob("input*.npy"))],
        reference=reference,
        out=aligned_copy(np.zeros_like(reference)),
    )


def link(name: str, *arguments: str | Path) -> ctypes.CDLL:
    """Build and load a shared library from C sources, objects and compiler flags."""
    library = BUILD / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, *arguments], check=True)
    return ctypes.CDLL(str(library))


@functools.cache
def driver() -> ctypes.CDLL:
    flags = ["-O2", "-march=native", "-fopenmp", "-fno-tree-loop-distribute-patterns"]
    return link("driver", HERE / "driver.c", *flags)
