"""Halide: every workload, each under several hand-written schedules for the host target.

The JIT gives the compile time. Its entry point cannot be reached from native code, so the steady
state is timed on an object file compiled from the same pipeline for the same target.
"""

import ctypes
import functools
import importlib.metadata
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import halide as hl
from common import BUILD, Case, Variant, driver, link, load_case, packed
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

TARGET = hl.get_host_target()
LANES = TARGET.natural_vector_size(hl.Float(32))
TYPES = {"float32": hl.Float(32), "uint32": hl.UInt(32)}
BLOCK = 2048

x, y, c, xo, yo, xi, yi = (hl.Var(name) for name in ["x", "y", "c", "xo", "yo", "xi", "yi"])
Params = Sequence[hl.Expr]


@dataclass(frozen=True)
class Schedule:
    """`rows` per task (blocks, for 1-D arrays), `vectors` per step, and a workload's own style."""

    rows: int
    vectors: int = 1
    style: str = "plain"
    parallel: bool = True

    @property
    def lanes(self) -> int:
        return self.vectors * LANES

    def __str__(self) -> str:
        return f"{self.style}_{self.lanes}x{self.rows}_{'parallel' if self.parallel else 'serial'}"


def func(args: Sequence[hl.Var], value: hl.Expr | hl.Tuple) -> hl.Func:
    result = hl.Func()
    result[list(args)] = value
    return result


def total(terms: Iterable[hl.Expr]) -> hl.Expr:
    return functools.reduce(operator.add, terms)


def channel(pixel: hl.Expr, index: int | hl.Expr) -> hl.Expr:
    return hl.f32(hl.reinterpret(hl.Int(32), (pixel >> hl.u32(8 * index)) & 255))


def pack(values: Sequence[hl.Expr]) -> hl.Expr:
    rounded = (hl.i32(hl.clamp(value + 0.5, 0.0, 255.0)) for value in values)
    shifted = (hl.reinterpret(hl.UInt(32), byte) << 8 * i for i, byte in enumerate(rounded))
    return functools.reduce(operator.or_, shifted)


def alpha_bits(pixel: hl.Expr) -> hl.Expr:
    return pixel >> 24 << 24


def clamped(source: hl.Func | hl.ImageParam, like: hl.ImageParam) -> hl.Func:
    column = hl.clamp(hl.likely(x), 0, like.width() - 1)
    return func([x, y], source[column, hl.clamp(y, 0, like.height() - 1)])


def in_strips(value: hl.Expr, s: Schedule) -> hl.Func:
    out = func([x, y], value)
    return out.split(y, yo, yi, s.rows).split(x, xo, xi, s.lanes).vectorize(xi).parallel(yo)


def in_tiles(value: hl.Expr, s: Schedule, width: int) -> hl.Func:
    out = func([x, y], value)
    return out.tile(x, y, xo, yo, xi, yi, width, s.rows).vectorize(xi, s.lanes).parallel(yo)


def in_blocks(value: hl.Expr, s: Schedule) -> hl.Func:
    out = func([x], value)
    if not s.parallel:
        return out.vectorize(x, s.lanes)
    out.split(x, xo, xi, s.rows * BLOCK, hl.TailStrategy.GuardWithIf)
    return out.parallel(xo).vectorize(xi, s.lanes)


def saxpy(s: Schedule, p: Params, xs: hl.ImageParam, ys: hl.ImageParam) -> hl.Func:
    return in_blocks(p[0] * xs[x] + ys[x], s)


def color_matrix(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    rgba = [channel(image[x, y], k) for k in range(4)]
    rows = [p[5 * i : 5 * i + 5] for i in range(4)]
    return in_strips(pack([total([row[4], *map(operator.mul, row, rgba)]) for row in rows]), s)


def levels(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    in_black, in_scale, gamma, out_black, out_range = p[9:]
    rgb = [channel(image[x, y], k) for k in range(3)]
    mixed = (total(map(operator.mul, p[3 * i : 3 * i + 3], rgb)) for i in range(3))
    unit = (hl.clamp((value - in_black) * in_scale, hl.f32(1e-6), 1.0) for value in mixed)
    graded = [hl.pow(t, gamma) * out_range + out_black for t in unit]
    return in_strips(pack(graded) | alpha_bits(image[x, y]), s)


def mandelbrot(s: Schedule, p: Params) -> hl.Func:
    """Halide has no while loop: iterate in phases, skipped once a whole span has escaped."""
    cr, ci = p[0] + hl.f32(xo * s.lanes + xi) * p[2], p[1] + hl.f32(y) * p[3]
    here = [xi, xo, y]
    state = func(here, hl.Tuple([hl.f32(0), hl.f32(0), hl.i32(0)]))
    phases, flags, done = [], [], 0
    for until in (4, 8, 16, 32, 64, 128, MAX_ITERATIONS):
        steps = hl.RDom([(0, until - done)])
        if done:
            lane = hl.RDom([(0, s.lanes)])
            highest = func([xo, y], hl.i32(0))
            highest[xo, y] = hl.max(highest[xo, y], state[lane.x, xo, y][2])
            highest.update().atomic().vectorize(lane.x)
            flags.append(highest)
            steps.where(highest[xo, y] == done)
        state = func(here, hl.Tuple([state[here][i] for i in range(3)]))
        zr, zi, count = (state[here][i] for i in range(3))
        inside = zr * zr + zi * zi <= 4.0
        following = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci)
        frozen = [hl.select(inside, new, old) for new, old in zip(following, (zr, zi))]
        state[here] = hl.Tuple([*frozen, hl.select(inside, done + steps.x + 1, count)])
        state.vectorize(xi).update().reorder(xi, steps.x).vectorize(xi)
        phases.append(state)
        done = until
    out = func([x, y], hl.u32(state[x % s.lanes, x // s.lanes, y][2]))
    out.split(x, xo, xi, s.lanes, hl.TailStrategy.RoundUp).vectorize(xi).parallel(y, s.rows)
    for stage in phases + flags:
        stage.compute_at(out, xo)
    return out


def cnd(d: hl.Expr) -> hl.Expr:
    k = 1.0 / (1.0 + hl.f32(CND_SCALE) * hl.abs(d))
    series = functools.reduce(lambda acc, a: acc * k + a, map(hl.f32, reversed(CND_POLYNOMIAL)))
    tail = hl.f32(INV_SQRT_2PI) * hl.exp(-0.5 * d * d) * k * series
    return hl.select(d > 0.0, 1.0 - tail, tail)


def black_scholes(s: Schedule, p: Params, *inputs: hl.ImageParam) -> hl.Func:
    spot, strike, years = (values[x] for values in inputs)
    rate, volatility = p
    spread = volatility * hl.sqrt(years)
    d1 = (hl.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    return in_blocks(spot * cnd(d1) - strike * hl.exp(-rate * years) * cnd(d1 - spread), s)


def convolve3x3(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    planes = func([x, y, c], channel(clamped(image, image)[x, y], c))
    taps = [(p[3 * j + i], x + i - 1, y + j - 1) for j in range(3) for i in range(3)]
    value = pack([total(w * planes[tx, ty, k] for w, tx, ty in taps) for k in range(4)])
    if s.style == "unrolled":
        out = func([x, y], value)
        out.tile(x, y, xo, yo, xi, yi, s.lanes, 2).vectorize(xi).unroll(yi)
        return out.parallel(yo, s.rows // 2)
    out = in_strips(value, s)
    if s.style == "sliding":
        planes.store_at(out, yo).compute_at(out, yi).fold_storage(y, 4)
        planes.bound(c, 0, 4).reorder(c, x, y).unroll(c).vectorize(x, s.lanes)
    return out


def blur(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    def symmetric(tap: Callable[[int], hl.Expr]) -> hl.Expr:
        pairs = (p[BLUR_RADIUS + d] * (tap(-d) + tap(d)) for d in range(1, BLUR_RADIUS + 1))
        return total([p[BLUR_RADIUS] * tap(0), *pairs])

    planes = func([x, y, c], channel(clamped(image, image)[x, y], c))
    vertical = func([x, y, c], symmetric(lambda d: planes[x, y + d, c]))
    blurred = func([x, y, c], symmetric(lambda d: vertical[x + d, y, c]))
    out = in_tiles(pack([blurred[x, y, k] for k in range(4)]), s, 256 if s.style == "wide" else 128)
    planes.compute_at(out, xo).reorder(c, x, y).unroll(c).vectorize(x, LANES)
    planes.align_storage(x, LANES)
    out.split(yi, yi, hl.Var(), 4)
    vertical.compute_at(out, yi).align_storage(x, LANES)
    vertical.split(x, xo, xi, LANES).reorder(xi, y, xo, c).vectorize(xi).unroll(y)
    return out


def fisheye(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    cx, cy, k, zoom = p
    last_x, last_y = image.width() - 1, image.height() - 1
    dx, dy = hl.f32(x) - cx, hl.f32(y) - cy
    scale = zoom / (1.0 + hl.sqrt(1.0 - k * (dx * dx + dy * dy)))
    sx = func([x, y], hl.clamp(cx + dx * scale, 0.0, hl.f32(last_x)))
    sy = func([x, y], hl.clamp(cy + dy * scale, 0.0, hl.f32(last_y)))
    x0 = func([x, y], hl.clamp(hl.i32(sx[x, y]), 0, last_x - 1))
    y0 = func([x, y], hl.clamp(hl.i32(sy[x, y]), 0, last_y - 1))
    left = hl.unsafe_promise_clamped(x0[x, y], 0, last_x - 1)
    top = hl.unsafe_promise_clamped(y0[x, y], 0, last_y - 1)
    pairs = func([c, x, y], hl.Tuple([image[left + c, top], image[left + c, top + 1]]))
    fx, fy = sx[x, y] - hl.f32(x0[x, y]), sy[x, y] - hl.f32(y0[x, y])

    def bilinear(index: int) -> hl.Expr:
        p00, p10, p01, p11 = (channel(pairs[i, x, y][j], index) for j in (0, 1) for i in (0, 1))
        upper, lower = p00 + (p10 - p00) * fx, p01 + (p11 - p01) * fx
        return upper + (lower - upper) * fy

    value = pack([bilinear(index) for index in range(4)])
    if s.style == "plain":
        return in_strips(value, s)
    out = in_tiles(value, s, 256).reorder(xi, xo, yi, yo)
    for stage in (sx, sy, x0, y0):
        stage.compute_at(out, xo).vectorize(x, s.lanes)
    pairs.compute_at(out, xo).vectorize(c).unroll(x, 4)
    return out


def chain8(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    exposure, *balance, contrast, saturation, cx, cy, falloff, t1, t2, t3 = p
    rgb = [channel(image[x, y], k) * (exposure * balance[k] / 255.0) for k in range(3)]
    rgb = [(value - 0.5) * contrast + 0.5 for value in rgb]
    luma = total(hl.f32(weight) * value for weight, value in zip(LUMA, rgb))
    dx, dy = hl.f32(x) - cx, hl.f32(y) - cy
    vignette = 1.0 - falloff * (dx * dx + dy * dy)
    unit = [hl.clamp((luma + (value - luma) * saturation) * vignette, 0.0, 1.0) for value in rgb]
    toned = [255.0 * t * (t1 + t * (t2 + t * t3)) for t in unit]
    return in_strips(pack(toned) | alpha_bits(image[x, y]), s)


def harris(s: Schedule, p: Params, grey: hl.ImageParam) -> hl.Func:
    g = clamped(grey, grey)
    smooth = ((-1, hl.f32(1 / 12)), (0, hl.f32(2 / 12)), (1, hl.f32(1 / 12)))
    gx = func([x, y], total(w * (g[x + 1, y + d] - g[x - 1, y + d]) for d, w in smooth))
    gy = func([x, y], total(w * (g[x + d, y + 1] - g[x + d, y - 1]) for d, w in smooth))
    cx, cy = clamped(gx, grey), clamped(gy, grey)

    def box(a: hl.Func, b: hl.Func) -> hl.Expr:
        return total(a[x + i, y + j] * b[x + i, y + j] for j in (-1, 0, 1) for i in (-1, 0, 1))

    xx, yy, xy = box(cx, cx), box(cy, cy), box(cx, cy)
    response = xx * yy - xy * xy - p[0] * (xx + yy) * (xx + yy)
    out = in_strips(response, s)
    if s.style == "padded":
        g.store_at(out, yo).compute_at(out, yi).fold_storage(y, 8).vectorize(x, s.lanes)
    for stage in (gx, gy):
        stage.store_at(out, yo).compute_at(out, yi).fold_storage(y, 4).vectorize(x, s.lanes)
    gx.compute_with(gy, x)
    return out


def histogram(s: Schedule, p: Params, image: hl.ImageParam) -> hl.Func:
    """One histogram per strip, in `ways` copies so that equal neighbours do not stall."""
    ways = 4 if s.style == "four_way" else 1
    rgb = ((image[x, y] >> 8 * k) & 255 for k in range(3))
    luma = func([x, y], hl.u8((total(map(operator.mul, rgb, LUMA_Q15)) + 16384) >> 15))
    r = hl.RDom([(0, 4), (0, image.width() // 4), (0, s.rows)])
    row = yo * s.rows + r.z
    r.where(row < image.height())
    partial = func([x, c, yo], hl.u32(0))
    partial[hl.i32(luma[4 * r.y + r.x, hl.min(row, image.height() - 1)]), r.x % ways, yo] += 1
    merge = hl.RDom([(0, ways), (0, (image.height() + s.rows - 1) // s.rows)])
    out = func([x], hl.sum(partial[x, merge.x, merge.y]))
    out.bound(x, 0, 256).vectorize(x, LANES)
    partial.compute_root().vectorize(x, LANES).update().unroll(r.x)
    if s.parallel:
        partial.update().parallel(yo)
    luma.compute_at(partial, r.z).vectorize(x, s.lanes)
    return out


def dot(s: Schedule, p: Params, xs: hl.ImageParam, ys: hl.ImageParam) -> hl.Func:
    step = hl.RDom([(0, BLOCK // s.lanes)])
    index = xo * BLOCK + step.x * s.lanes + xi
    lanes = func([xi, xo], hl.f32(0))
    lanes[xi, xo] += xs[index] * ys[index]
    lane, block = hl.RDom([(0, s.lanes)]), hl.RDom([(0, xs.width() // BLOCK)])
    sums = func([xo], hl.f32(0))
    sums[xo] += lanes[lane.x, xo]
    out = func([x], hl.sum(sums[block.x]))
    sums.compute_root().update().atomic().vectorize(lane.x)
    if s.parallel:
        sums.update().parallel(xo, s.rows, hl.TailStrategy.GuardWithIf)
    lanes.compute_at(sums, xo).vectorize(xi).update().reorder(xi, step.x).vectorize(xi)
    return out


POINTWISE = [Schedule(16), Schedule(32, 2), Schedule(32, 4)]
PIPELINES: dict[str, tuple[Callable[..., hl.Func], list[Schedule]]] = {
    "saxpy": (saxpy, [Schedule(32), Schedule(128, 4), Schedule(1, 4, parallel=False)]),
    "color_matrix": (color_matrix, POINTWISE),
    "levels": (levels, POINTWISE),
    "mandelbrot": (mandelbrot, [Schedule(4, 2), Schedule(4, 4)]),
    "black_scholes": (
        black_scholes,
        [Schedule(1, 2), Schedule(16, 4), Schedule(1, 4, parallel=False)],
    ),
    "convolve3x3": (
        convolve3x3,
        [Schedule(16), Schedule(16, 1, "unrolled"), Schedule(32, 1, "sliding")],
    ),
    "blur": (blur, [Schedule(32, 1, "wide"), Schedule(64, 1, "wide"), Schedule(64, 1, "narrow")]),
    "fisheye": (fisheye, [Schedule(16), Schedule(16, 1, "staged"), Schedule(32, 2, "staged")]),
    "chain8": (chain8, POINTWISE),
    "harris": (
        harris,
        [Schedule(32, 1, "sliding"), Schedule(128, 1, "sliding"), Schedule(64, 1, "padded")],
    ),
    "histogram": (
        histogram,
        [Schedule(64, 2), Schedule(64, 2, "four_way"), Schedule(256, 2, parallel=False)],
    ),
    "dot": (dot, [Schedule(32, 4), Schedule(128, 8), Schedule(1, 4, parallel=False)]),
}


class RawBuffer(ctypes.Structure):
    """halide_buffer_t, describing a C-contiguous numpy array."""

    _fields_ = [
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),
        ("padding", ctypes.c_void_p),
    ]

    def __init__(self, array: Array) -> None:
        axes = zip(array.shape[::-1], array.strides[::-1])
        dim = [field for extent, step in axes for field in (0, extent, step // array.itemsize, 0)]
        super().__init__(
            host=array.ctypes.data,
            type_code=int(TYPES[array.dtype.name].code()),
            type_bits=32,
            type_lanes=1,
            dimensions=array.ndim,
            dim=(ctypes.c_int32 * len(dim))(*dim),
        )


def buffers(case: Case) -> list[Array]:
    return [packed(array) for array in (*case.inputs, case.out)]


def define(case: Case, schedule: Schedule) -> tuple[hl.Func, list[hl.Param | hl.ImageParam]]:
    params = [hl.Param(hl.Float(32)) for _ in case.params]
    inputs = [hl.ImageParam(TYPES[array.dtype.name], array.ndim) for array in buffers(case)[:-1]]
    out = PIPELINES[case.name][0](schedule, [hl.Expr(param) for param in params], *inputs)
    for buffer in (*inputs, out.output_buffer()):
        buffer.set_host_alignment(64)
        for axis in range(buffer.dimensions()):
            buffer.dim(axis).set_min(0)
    return out, [*params, *inputs]


def first_result(schedule: Schedule, case: Case) -> None:
    out, arguments = define(case, schedule)
    out.compile_to_callable(arguments, TARGET)(*map(float, case.params), *buffers(case))


@functools.cache
def runtime() -> str:
    """One runtime, hence one thread pool, for all the natively timed pipelines."""
    hl.compile_standalone_runtime(str(BUILD / "runtime.o"), TARGET)
    link("runtime", BUILD / "runtime.o")
    return str(BUILD / "runtime.so")


@functools.cache
def entry_point(workload: str, schedule: Schedule) -> Callable[..., int]:
    name = f"{workload}_{schedule}"
    out, arguments = define(load_case(workload, "small"), schedule)
    target = TARGET.with_feature(hl.TargetFeature.NoRuntime)
    out.compile_to_object(str(BUILD / f"{name}.o"), arguments, name, target)
    return link(name, BUILD / f"{name}.o", runtime())[f"{name}_argv"]


def native_repeat(case: Case, schedule: Schedule) -> Callable[[int], None]:
    values = [*map(ctypes.c_float, case.params), *map(RawBuffer, buffers(case))]
    pointers = [ctypes.cast(ctypes.pointer(value), ctypes.c_void_p) for value in values]
    argv = (ctypes.c_void_p * len(pointers))(*pointers)
    vars(argv)["keep_alive"] = values
    return functools.partial(driver().repeat_argv, entry_point(case.name, schedule), argv)


def version() -> str:
    return importlib.metadata.version("halide")


def warm_up() -> None:
    func([x, y], x + y).vectorize(x, LANES).parallel(y).realize([64, 64], TARGET)


def variants(case: Case) -> Iterator[Variant]:
    for schedule in PIPELINES[case.name][1]:
        if schedule.parallel or case.size == "small":
            jit = functools.partial(first_result, schedule)
            yield Variant(str(schedule), native_repeat(case, schedule), jit)
