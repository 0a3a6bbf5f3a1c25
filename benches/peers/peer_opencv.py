"""OpenCV: the workloads it has an operation for. Python's call overhead is subtracted."""

import functools
import timeit
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from common import Case, Variant
from workloads import fisheye_coordinates

CLAMP = cv2.BORDER_REPLICATE


@functools.cache
def call_overhead() -> float:
    """Seconds for a call that converts three arrays and computes a single element."""
    a, b, out = np.ones((3, 1, 1), np.float32)
    return min(timeit.repeat(lambda: cv2.scaleAdd(a, 1.0, b, out), number=500, repeat=400)) / 500


def variant(name: str, call: Callable[[], object], calls: int = 1) -> Variant:
    return Variant(name, timeit.Timer(call).timeit, overhead=calls * call_overhead())


def version() -> str:
    return cv2.__version__


def warm_up() -> None:
    call_overhead()


def variants(case: Case) -> Iterator[Variant]:
    p, out = case.params, case.out
    match case.name, case.inputs:
        case "saxpy", [xs, ys]:
            a, (xs, ys, out) = float(p[0]), (array.reshape(1, -1) for array in (xs, ys, out))
            yield variant("scaleAdd", lambda: cv2.scaleAdd(xs, a, ys, out))
        case "color_matrix", [image]:
            matrix = p.reshape(4, 5)
            yield variant("transform", lambda: cv2.transform(image, matrix, out))
        case "convolve3x3", [image]:
            kernel = p.reshape(3, 3)
            yield variant(
                "filter2D", lambda: cv2.filter2D(image, -1, kernel, out, borderType=CLAMP)
            )
        case "blur", [image]:
            # GaussianBlur rounds its weights to 8 bits, which misses the tolerance.
            yield variant(
                "sepFilter2D", lambda: cv2.sepFilter2D(image, -1, p, p, out, borderType=CLAMP)
            )
        case "fisheye", [image]:
            sx, sy = (axis.astype(np.float32) for axis in fisheye_coordinates(case.shape, p))
            yield variant("remap", lambda: cv2.remap(image, sx, sy, cv2.INTER_LINEAR, out, CLAMP))
        case "harris", [grey]:
            k = float(p[0])
            yield variant("cornerHarris", lambda: cv2.cornerHarris(grey, 3, 3, k, out, CLAMP))
        case "histogram", [image]:
            luma = np.empty(case.shape, np.uint8)

            def histogram() -> None:
                cv2.cvtColor(image, cv2.COLOR_RGBA2GRAY, luma)
                out[:] = cv2.calcHist([luma], [0], None, [256], [0, 256]).ravel()

            yield variant("cvtColor_calcHist", histogram, calls=3)
