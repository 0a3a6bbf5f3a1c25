"""Numba: every workload as explicit f32 loops under prange, repeated from inside compiled code."""

import functools
from collections.abc import Callable, Iterator

import numba
import numpy as np
from common import Case, Variant, packed
from numba import float32 as f32
from numba import int32 as i32
from numba import prange
from numba import uint32 as u32
from workloads import (
    BLUR_RADIUS,
    CND_POLYNOMIAL,
    CND_SCALE,
    INV_SQRT_2PI,
    LUMA,
    LUMA_Q15,
    MAX_ITERATIONS,
    Array,
)

# Fusing and reordering are allowed; approximate functions ("afn") and reciprocals ("arcp") are not.
OPTIONS = {"fastmath": {"contract", "reassoc", "nsz", "nnan", "ninf"}, "error_model": "numpy"}
STRIP = 32
BLOCK = 4096
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)

inlined = numba.njit(**OPTIONS, forceinline=True)


@inlined
def channel(pixel: int, index: int) -> float:
    return f32(i32((pixel >> (8 * index)) & 255))


@inlined
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inlined
def to_byte(value: float, index: int) -> int:
    return u32(i32(clamp(value + HALF, ZERO, f32(255))) << (8 * index))


@inlined
def cnd(d: float) -> float:
    k = ONE / (ONE + f32(CND_SCALE) * abs(d))
    a1, a2, a3, a4, a5 = CND_POLYNOMIAL
    series = f32(a1) + k * (f32(a2) + k * (f32(a3) + k * (f32(a4) + k * f32(a5))))
    tail = f32(INV_SQRT_2PI) * np.exp(-HALF * d * d) * k * series
    return ONE - tail if d > ZERO else tail


@inlined
def pad(line: Array, channels: int, margin: int) -> None:
    """Repeat the first and last pixels of a row into its margins."""
    for i in range(margin):
        line[i] = line[margin + i % channels]
        line[line.size - margin + i] = line[line.size - margin - channels + i % channels]


@inlined
def load_row(line: Array, image: Array, y: int, channels: int) -> None:
    source, interior = image[clamp(y, 0, len(image) - 1)], line[channels:]
    for i in range(source.size):
        interior[i] = source[i]
    pad(line, channels, channels)


def saxpy(p: tuple, xs: Array, ys: Array, out: Array) -> None:
    for i in prange(out.size):
        out[i] = p[0] * xs[i] + ys[i]


def color_matrix(p: tuple, image: Array, out: Array) -> None:
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            pixel, result = image[y, x], u32(0)
            r, g, b, a = channel(pixel, 0), channel(pixel, 1), channel(pixel, 2), channel(pixel, 3)
            for c in range(4):
                m = 5 * c
                result |= to_byte(
                    p[m] * r + p[m + 1] * g + p[m + 2] * b + p[m + 3] * a + p[m + 4], c
                )
            out[y, x] = result


def levels(p: tuple, image: Array, out: Array) -> None:
    in_black, in_scale, gamma, out_black, out_range = p[9:]
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            pixel = image[y, x]
            r, g, b = channel(pixel, 0), channel(pixel, 1), channel(pixel, 2)
            result = pixel & 0xFF000000
            for c in range(3):
                mixed = p[3 * c] * r + p[3 * c + 1] * g + p[3 * c + 2] * b
                t = clamp((mixed - in_black) * in_scale, f32(1e-6), ONE)
                result |= to_byte(t**gamma * out_range + out_black, c)
            out[y, x] = result


def mandelbrot(p: tuple, out: Array) -> None:
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            cr, ci = p[0] + f32(x) * p[2], p[1] + f32(y) * p[3]
            zr, zi, count = ZERO, ZERO, 0
            while count < MAX_ITERATIONS and zr * zr + zi * zi <= f32(4):
                zr, zi = zr * zr - zi * zi + cr, f32(2) * zr * zi + ci
                count += 1
            out[y, x] = count


def black_scholes(p: tuple, spots: Array, strikes: Array, terms: Array, out: Array) -> None:
    rate, volatility = p
    for i in prange(out.size):
        spot, strike, years = spots[i], strikes[i], terms[i]
        spread = volatility * np.sqrt(years)
        d1 = (np.log(spot / strike) + (rate + HALF * volatility * volatility) * years) / spread
        out[i] = spot * cnd(d1) - strike * np.exp(-rate * years) * cnd(d1 - spread)


def convolve3x3(p: tuple, image: Array, out: Array) -> None:
    height, length = out.shape
    for strip in prange((height + STRIP - 1) // STRIP):
        first = strip * STRIP
        ring = np.empty((3, length + 8), np.float32)
        for y in range(first - 2, min(first + STRIP, height)):
            load_row(ring[(y + 1) % 3], image, y + 1, 4)
            if y >= first:
                a, b, c, result = ring[(y - 1) % 3], ring[y % 3], ring[(y + 1) % 3], out[y]
                for i in range(length):
                    above = p[0] * a[i] + p[1] * a[i + 4] + p[2] * a[i + 8]
                    level = p[3] * b[i] + p[4] * b[i + 4] + p[5] * b[i + 8]
                    below = p[6] * c[i] + p[7] * c[i + 4] + p[8] * c[i + 8]
                    result[i] = to_byte(above + level + below, 0)


@numba.njit(**OPTIONS)
def blur_row(p: tuple, image: Array, y: int, result: Array) -> None:
    margin = 4 * BLUR_RADIUS
    line = np.empty(result.size + 2 * margin, np.float32)
    centre, interior = image[y], line[margin:]
    for i in range(result.size):
        interior[i] = p[BLUR_RADIUS] * f32(centre[i])
    for d in range(1, BLUR_RADIUS + 1):
        above, below = image[max(y - d, 0)], image[min(y + d, len(image) - 1)]
        weight = p[BLUR_RADIUS + d]
        for i in range(result.size):
            interior[i] += weight * f32(i32(above[i] + below[i]))
    pad(line, 4, margin)
    for i in range(result.size):
        total = p[BLUR_RADIUS] * line[i + margin]
        for d in range(BLUR_RADIUS):
            total += p[d] * (line[i + 4 * d] + line[i + 2 * margin - 4 * d])
        result[i] = to_byte(total, 0)


def blur(p: tuple, image: Array, out: Array) -> None:
    for y in prange(len(out)):
        blur_row(p, image, i32(y), out[y])


def fisheye(p: tuple, image: Array, out: Array) -> None:
    cx, cy, k, zoom = p
    height, width = out.shape
    for y in prange(height):
        for x in range(width):
            dx, dy = f32(x) - cx, f32(y) - cy
            scale = zoom / (ONE + np.sqrt(ONE - k * (dx * dx + dy * dy)))
            sx = clamp(cx + dx * scale, ZERO, f32(width - 1))
            sy = clamp(cy + dy * scale, ZERO, f32(height - 1))
            x0, y0 = u32(min(i32(sx), width - 2)), u32(min(i32(sy), height - 2))
            x1, y1, fx, fy = u32(x0 + 1), u32(y0 + 1), sx - f32(x0), sy - f32(y0)
            p00, p10, p01, p11 = image[y0, x0], image[y0, x1], image[y1, x0], image[y1, x1]
            result = u32(0)
            for c in range(4):
                upper = channel(p00, c) + (channel(p10, c) - channel(p00, c)) * fx
                lower = channel(p01, c) + (channel(p11, c) - channel(p01, c)) * fx
                result |= to_byte(upper + (lower - upper) * fy, c)
            out[y, x] = result


def chain8(p: tuple, image: Array, out: Array) -> None:
    exposure, _, _, _, contrast, saturation, cx, cy, falloff, t1, t2, t3 = p
    gain = exposure / f32(255)
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            pixel, dx, dy = image[y, x], f32(i32(x)) - cx, f32(y) - cy
            r = (channel(pixel, 0) * gain * p[1] - HALF) * contrast + HALF
            g = (channel(pixel, 1) * gain * p[2] - HALF) * contrast + HALF
            b = (channel(pixel, 2) * gain * p[3] - HALF) * contrast + HALF
            luma = f32(LUMA[0]) * r + f32(LUMA[1]) * g + f32(LUMA[2]) * b
            vignette = ONE - falloff * (dx * dx + dy * dy)
            rgb, result = (r, g, b), pixel & 0xFF000000
            for c in range(3):
                t = clamp((luma + (rgb[c] - luma) * saturation) * vignette, ZERO, ONE)
                result |= to_byte(f32(255) * t * (t1 + t * (t2 + t * t3)), c)
            out[y, x] = result


def harris(p: tuple, grey: Array, out: Array) -> None:
    height, width = out.shape
    for strip in prange((height + STRIP - 1) // STRIP):
        first = strip * STRIP
        gx, gy = np.empty((3, width + 2), np.float32), np.empty((3, width + 2), np.float32)
        smooth, slope = np.empty(width + 2, np.float32), np.empty(width + 2, np.float32)
        for y in range(first - 2, min(first + STRIP, height)):
            row = clamp(y + 1, 0, height - 1)
            a, b, c = grey[max(row - 1, 0)], grey[row], grey[min(row + 1, height - 1)]
            for x in range(width):
                smooth[x + 1] = (a[x] + f32(2) * b[x] + c[x]) * f32(1 / 12)
                slope[x + 1] = (c[x] - a[x]) * f32(1 / 12)
            pad(smooth, 1, 1)
            pad(slope, 1, 1)
            new_x, new_y = gx[(y + 1) % 3], gy[(y + 1) % 3]
            for x in range(width):
                new_x[x + 1] = smooth[x + 2] - smooth[x]
                new_y[x + 1] = slope[x] + f32(2) * slope[x + 1] + slope[x + 2]
            pad(new_x, 1, 1)
            pad(new_y, 1, 1)
            if y >= first:
                result = out[y]
                for x in range(width):
                    xx = yy = xy = ZERO
                    for j in range(3):
                        for i in range(3):
                            u, v = gx[j, x + i], gy[j, x + i]
                            xx, yy, xy = xx + u * u, yy + v * v, xy + u * v
                    result[x] = xx * yy - xy * xy - p[0] * (xx + yy) * (xx + yy)


def histogram(p: tuple, image: Array, out: Array) -> None:
    height, width = image.shape
    wr, wg, wb = LUMA_Q15
    partial = np.empty(((height + STRIP - 1) // STRIP, 256), np.uint32)
    for strip in prange(len(partial)):
        bins, luma = partial[strip], np.empty(width, np.uint8)
        bins[:] = 0
        for y in range(strip * STRIP, min((strip + 1) * STRIP, height)):
            for x in range(width):
                r, g, b = image[y, x] & 255, (image[y, x] >> 8) & 255, (image[y, x] >> 16) & 255
                luma[x] = (wr * r + wg * g + wb * b + 16384) >> 15
            for x in range(width):
                bins[luma[x]] += 1
    for i in range(256):
        out[i] = 0
        for strip in range(len(partial)):
            out[i] += partial[strip, i]


def dot(p: tuple, xs: Array, ys: Array, out: Array) -> None:
    total = ZERO
    for block in prange(xs.size // BLOCK):
        a, b, partial = xs[block * BLOCK :], ys[block * BLOCK :], ZERO
        for i in range(BLOCK):
            partial += a[i] * b[i]
        total += partial
    out[0] = total


KERNELS = {
    kernel.__name__: kernel
    for kernel in (
        *(saxpy, color_matrix, levels, mandelbrot, black_scholes, convolve3x3),
        *(blur, fisheye, chain8, harris, histogram, dot),
    )
}
BYTE_ROW_KERNELS = ("convolve3x3", "blur")


def arguments(case: Case) -> tuple:
    arrays = [*case.inputs, case.out]
    if case.name in BYTE_ROW_KERNELS:
        return tuple(case.params), *(array.reshape(len(array), -1) for array in arrays)
    return tuple(case.params), *map(packed, arrays)


def first_result(parallel: bool, case: Case) -> None:
    numba.njit(**OPTIONS, parallel=parallel)(KERNELS[case.name])(*arguments(case))


@functools.cache
def repeater(name: str, parallel: bool) -> Callable[[tuple, int], None]:
    kernel = numba.njit(**OPTIONS, parallel=parallel)(KERNELS[name])

    @numba.njit
    def repeat(values: tuple, count: int) -> None:
        for _ in range(count):
            kernel(*values)

    return repeat


def version() -> str:
    return numba.__version__


def warm_up() -> None:
    numba.njit(parallel=True)(lambda values: (values + 1).sum())(np.ones(8))


def variants(case: Case) -> Iterator[Variant]:
    for parallel in (True, False) if case.size == "small" else (True,):
        repeat = functools.partial(repeater(case.name, parallel), arguments(case))
        jit = functools.partial(first_result, parallel)
        yield Variant("parallel" if parallel else "serial", repeat, jit)
