"""Times OpenCV on the operations of `compare --intrinsics`.

Each operation is tried by every method that OpenCV offers, both whole and cut into one band of rows
for each core, since some of its functions use only one. The fastest counts. Every method is first
checked against the formula, as loosely as OpenCV's own arithmetic needs. OpenCV has no Porter-Duff
blend and no 3D table, so those two are left out.
"""

import argparse
import json
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
# Reads an image, and writes into the second argument or, if that is None, a new array.
Method = Callable[[Bytes, Any], Any]

SIZES = {"large": (3840, 2160), "small": (256, 256)}
THREAD_COUNT = int(os.environ.get("OPENCV_FOR_THREADS_NUM", cv2.getNumberOfCPUs()))
CLAMP = cv2.BORDER_REPLICATE
PASS_COUNT = 5
MIN_SAMPLE_COUNT = 3
# After the first pass, a method that is this many times slower than the best is skipped.
MAX_CANDIDATE_RATIO = 2.0
CHECKED_SIZE = (128, 96)


@dataclass(frozen=True)
class Operation:
    """Equivalent methods, and their formula. `halo` is the extra rows on each side of a band."""

    methods: dict[str, Method]
    formula: Callable[[Floats], Floats]
    tolerance: float = 1.0
    halo: int | None = 0


@dataclass
class Timing:
    method: str
    call: Callable[[], object]
    seconds: float = math.inf

    def sample(self, duration: float) -> None:
        deadline, samples = time.perf_counter() + duration, 0
        while samples < MIN_SAMPLE_COUNT or time.perf_counter() < deadline:
            start = time.perf_counter()
            self.call()
            self.seconds = min(self.seconds, time.perf_counter() - start)
            samples += 1


def coefficients(side: int, row_sum: float) -> NDArray[np.float32]:
    """The same numbers as `coefficients` in benches/src/intrinsics.rs."""
    rows = np.sin(np.arange(side * side)).reshape(side, side) + 0.9
    return np.asarray(rows * row_sum / rows.sum(axis=1, keepdims=True), np.float32)


def correlate(image: Floats, weights: NDArray[Any]) -> Floats:
    pads = [(side // 2, side // 2) for side in weights.shape] + [(0, 0)]
    padded, (height, width, _) = np.pad(image, pads, "edge"), image.shape
    taps = (w * padded[y : y + height, x : x + width] for (y, x), w in np.ndenumerate(weights))
    return sum(taps, np.zeros_like(image))


def blur(radius: int) -> Operation:
    sigma, side = 0.4 * radius + 0.6, 2 * radius + 1
    row = cv2.getGaussianKernel(side, sigma, cv2.CV_32F)

    def gaussian(hint: int) -> Method:
        return lambda a, out: cv2.GaussianBlur(a, (side, side), sigma, out, sigma, CLAMP, hint)

    methods: dict[str, Method] = {
        "GaussianBlur": gaussian(cv2.ALGO_HINT_ACCURATE),
        "GaussianBlur, approximate": gaussian(cv2.ALGO_HINT_APPROX),
        "sepFilter2D": lambda a, out: cv2.sepFilter2D(a, -1, row, row, out, borderType=CLAMP),
    }
    # GaussianBlur rounds its weights to eight bits.
    return Operation(methods, lambda a: correlate(correlate(a, row), row.T), 3, radius)


def color_matrix() -> Operation:
    matrix = np.c_[coefficients(4, 1).T, 255 * np.array([0.03, -0.02, 0.01, -0.04])]
    return Operation(
        {"transform": lambda a, out: cv2.transform(a, matrix, out)},
        lambda a: a @ matrix[:, :4].T + matrix[:, 4],
    )


def convolve(side: int) -> Operation:
    weights = coefficients(side, 1 / side)
    return Operation(
        {"filter2D": lambda a, out: cv2.filter2D(a, -1, weights, out, borderType=CLAMP)},
        lambda a: correlate(a, weights),
        halo=side // 2,
    )


def lut() -> Operation:
    table = (np.arange(256)[:, None] * (37 + 2 * np.arange(4)) % 256 ^ 0x5A).astype(np.uint8)
    return Operation(
        {"LUT": lambda a, out: cv2.LUT(a, table[:, None], out)},
        lambda a: table[a.astype(int), np.arange(4)].astype(float),
        tolerance=0,
    )


def histogram() -> Operation:
    def count(image: Bytes, channel: int) -> Any:
        return cv2.calcHist([image], [channel], None, [256], [0, 256]).ravel()

    def formula(image: Floats) -> Floats:
        channels = image.reshape(-1, 4).astype(int).T
        return np.array([np.bincount(channel, minlength=256) for channel in channels], float)

    methods: dict[str, Method] = {
        "calcHist": lambda a, _: np.array([count(a, channel) for channel in range(4)]),
        "split, calcHist": lambda a, _: np.array([count(plane, 0) for plane in cv2.split(a)]),
    }
    return Operation(methods, formula, tolerance=0)


def resize() -> Operation:
    # OpenCV's cubic has a = -3/4 where ours has -1/2, which is the same work.
    row = np.array([[0, -3, 19, 19, -3]]) / 32
    return Operation(
        {"resize": lambda a, out: cv2.resize(a, None, out, 0.5, 0.5, cv2.INTER_CUBIC)},
        lambda a: correlate(correlate(a, row), row.T)[::2, ::2],
        halo=2,
    )


def nv21() -> Operation:
    def formula(frame: Floats) -> Floats:
        luma, pairs = np.split(frame, [len(frame) * 2 // 3])
        v, u = (pairs[:, first::2].repeat(2, 0).repeat(2, 1) - 128 for first in (0, 1))
        y = 298 * np.maximum(luma - 16, 0)
        colors = [y + 409 * v, y - 100 * u - 208 * v, y + 516 * u, np.full_like(y, 255 * 256)]
        return np.stack(colors, axis=-1) / 256

    method: Method = lambda a, out: cv2.cvtColor(a, cv2.COLOR_YUV2RGBA_NV21, out)
    return Operation({"cvtColor": method}, formula, halo=None)


OPERATIONS = {
    "blur5": blur(5),
    "blur25": blur(25),
    "color_matrix": color_matrix(),
    "convolve3x3": convolve(3),
    "convolve5x5": convolve(5),
    "lut": lut(),
    "histogram": histogram(),
    "resize": resize(),
    "nv21": nv21(),
}


def random_input(name: str, size: tuple[int, int]) -> Bytes:
    width, height = size
    shape = (height * 3 // 2, width) if name == "nv21" else (height, width, 4)
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def check_operation(name: str, operation: Operation) -> None:
    image = random_input(name, CHECKED_SIZE)
    expected = operation.formula(image.astype(float)).clip(0, 255).round()
    for label, method in operation.methods.items():
        error = np.abs(np.clip(method(image, None), 0, 255) - expected).max()
        if error > operation.tolerance:
            raise SystemExit(f"{name} by {label} has an error of {error}")


def bind_call(method: Method, image: Bytes) -> Callable[[], object]:
    out = method(image, None)
    return lambda: method(image, out)


def create_timings(
    operation: Operation, image: Bytes, pool: ThreadPoolExecutor
) -> Iterator[Timing]:
    for label, method in operation.methods.items():
        yield Timing(label, bind_call(method, image))
        if (halo := operation.halo) is None:
            continue
        # Each band keeps its own output: OpenCV is not timed on joining them.
        rows = 2 * math.ceil(len(image) / THREAD_COUNT / 2)
        starts = range(0, len(image), rows)
        bands = [bind_call(method, image[max(y - halo, 0) : y + rows + halo]) for y in starts]

        def banded(bands: list[Callable[[], object]] = bands) -> object:
            others = [pool.submit(band) for band in bands[1:]]
            return bands[0](), [other.result() for other in others]

        yield Timing(f"{label}, in bands", banded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--size", choices=SIZES, default="large")
    parser.add_argument("--only", nargs="+", choices=OPERATIONS, default=list(OPERATIONS))
    parser.add_argument("--sample-ms", type=int, default=1000, help="for each method, in all")
    options = parser.parse_args()

    for name in options.only:
        check_operation(name, OPERATIONS[name])
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        rows = {
            name: list(
                create_timings(OPERATIONS[name], random_input(name, SIZES[options.size]), pool)
            )
            for name in options.only
        }
        for _ in range(PASS_COUNT):
            for row in rows.values():
                cutoff = MAX_CANDIDATE_RATIO * min(timing.seconds for timing in row)
                for timing in (timing for timing in row if timing.seconds <= cutoff):
                    cv2.setNumThreads(1 if timing.method.endswith("in bands") else THREAD_COUNT)
                    timing.sample(options.sample_ms / 1e3 / PASS_COUNT)

    best = {name: min(row, key=lambda timing: timing.seconds) for name, row in rows.items()}
    print(f"{'workload':<14} {'ms':>12}  OpenCV {cv2.__version__}, {THREAD_COUNT} cores")
    for name, timing in best.items():
        print(f"{name:<14} {timing.seconds * 1e3:>12.6f}  {timing.method}")
    if options.json:
        found = {
            f"{name}:{options.size}": {
                "ms": timing.seconds * 1e3,
                "variant": timing.method,
                "variants_ms": {other.method: other.seconds * 1e3 for other in rows[name]},
            }
            for name, timing in best.items()
        }
        results = {"version": cv2.__version__, "rows": found}
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
