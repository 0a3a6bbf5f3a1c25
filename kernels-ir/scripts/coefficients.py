"""Derives the polynomials and constants of the maths library.

    pip install 'mpmath>=1.4' numpy scipy
    python kernels-ir/scripts/coefficients.py > kernels-ir/src/library/math/coefficients.rs
    cargo fmt --all

Each polynomial minimises the maximum weighted error on a grid, starting from a Chebyshev
interpolant in high precision. The coefficients are rounded in order of ascending degree. After
each rounding, a linear program adjusts the remaining coefficients to compensate.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import mpmath as mp  # type: ignore[import-untyped]
import numpy as np
from scipy.optimize import linprog  # type: ignore[import-untyped]

mp.mp.prec = 300
SINGLE, DOUBLE = 24, 53
ACCURACIES = (("f64", DOUBLE), ("full", SINGLE), ("relaxed", SINGLE), ("native", SINGLE))
GRID = 600

Curve = Callable[[mp.mpf], mp.mpf]


@dataclass
class Polynomial:
    """A polynomial for `target` on `domain`, with `terms[i]` coefficients in `ACCURACIES[i]`.

    `weight` turns an error of the polynomial into the error of the function that uses it.
    Without one, the error is relative to `target`.
    """

    name: str
    doc: str
    target: Curve
    domain: tuple[mp.mpf, mp.mpf]
    terms: tuple[int, ...]
    weight: Curve | None = None


def round_to_bits(value: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return +value


def split_constant(value: mp.mpf, bits: int, count: int) -> list[mp.mpf]:
    """Floats of decreasing magnitude that sum to `value`."""
    parts: list[mp.mpf] = []
    for _ in range(count):
        parts.append(round_to_bits(value - sum(parts), bits))
    return parts


def solve_minimax_step(basis: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The `step` that minimises the maximum entry of `|residual - basis @ step|`."""
    q, r = np.linalg.qr(basis)
    scale, ones = np.abs(residual).max(), np.ones((len(residual), 1))
    solution = linprog(
        [0] * q.shape[1] + [1],
        A_ub=np.block([[q, -ones], [-q, -ones]]),
        b_ub=np.concatenate([residual, -residual]) / scale,
        bounds=(None, None),
    )
    return np.linalg.solve(r, solution.x[:-1] * scale)


def minimax(fit: Polynomial, terms: int, bits: int) -> tuple[list[mp.mpf], float]:
    """The coefficients, lowest first, and their maximum weighted error."""
    low, high = fit.domain
    angles = (mp.pi * (i + 0.5) / GRID for i in range(GRID))
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    values = [fit.target(x) for x in grid]
    weights = [fit.weight(x) if fit.weight else 1 / y for x, y in zip(grid, values)]
    basis = np.array([[float(w * x**k) for k in range(terms)] for x, w in zip(grid, weights)])
    # An even number of nodes keeps clear of the removable singularity in a symmetric domain.
    nodes = terms + terms % 2
    coefficients = mp.chebyfit(fit.target, [low, high], nodes, asc=True)[:terms]

    def residual() -> np.ndarray:
        errors = (y - mp.polyval(coefficients, x, asc=True) for x, y in zip(grid, values))
        return np.array([float(w * error) for w, error in zip(weights, errors)])

    for first in range(terms):
        for k, step in enumerate(solve_minimax_step(basis[:, first:], residual()), first):
            coefficients[k] += float(step)
        coefficients[first] = round_to_bits(coefficients[first], bits)
    return coefficients, float(np.abs(residual()).max())


def exponential_fits(
    name: str, base: mp.mpf, centred_terms: tuple[int, ...]
) -> Iterator[Polynomial]:
    step = mp.log(2, base)

    def target(r: mp.mpf) -> mp.mpf:
        return (base**r - 1) / r

    def weight(r: mp.mpf) -> mp.mpf:
        return r / base**r

    doc = f"`({name.lower()}(r) - 1) / r`"
    centred, positive = (-0.501 * step, 0.501 * step), (mp.mpf(0), step)
    yield Polynomial(name, f"{doc}, around zero.", target, centred, centred_terms, weight)
    yield Polynomial(
        f"{name}_FROM_ZERO", f"{doc}, from zero up.", target, positive, (0, 0, 5, 3), weight
    )


def odd_fit(name: str, function: Curve, limit: mp.mpf, terms: tuple[int, ...]) -> Polynomial:
    """For `function(x) = x + x^3 P(x^2)` up to `limit`."""
    return Polynomial(
        name,
        f"`({name.split('_')[0].lower()}(x) - x) / x^3` in `x^2`, up to {float(limit):.3f}.",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        (mp.mpf(0), limit**2),
        terms,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def reciprocal_gamma(f: mp.mpf) -> mp.mpf:
    return mp.rgamma(1 + f)


def list_fits() -> Iterator[Polynomial]:
    zero, half, one = mp.mpf(0), mp.mpf(0.5), mp.mpf(1)
    yield from exponential_fits("EXP", mp.e, (11, 6))
    yield from exponential_fits("EXP2", mp.mpf(2), (11, 6))
    yield from exponential_fits("EXP10", mp.mpf(10), (11, 6))
    yield Polynomial(
        "EXP2_FAST",
        "`(exp2(r) - 1) / r`, more accurate below zero, where the result's ULP is smaller.",
        lambda r: (2**r - 1) / r,
        (-half, half),
        (0, 0, 4),
        lambda r: r if r < 0 else r / 3,
    )
    yield Polynomial(
        "EXP_M1",
        "`(exp(r) - 1 - r) / r^2`.",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-0.501 * mp.ln2, 0.501 * mp.ln2),
        (11, 5, 4, 3),
        lambda r: r**2 / mp.expm1(r),
    )
    mantissa = (mp.sqrt(half) - 1, mp.sqrt(2) - 1)
    yield Polynomial(
        "LN",
        "`(ln(1 + f) - f) / f^2`.",
        lambda f: (mp.log1p(f) - f) / f**2,
        mantissa,
        (20, 8, 7, 3),
        lambda f: f**2 / mp.log1p(f),
    )

    def log2_ratio(f: mp.mpf) -> mp.mpf:
        return mp.log1p(f) / mp.ln2 / f

    doc = "`log2(1 + f) / f`"
    yield Polynomial("LOG2", f"{doc}.", log2_ratio, mantissa, (21, 9, 7, 4))
    doc += ", for the minimum absolute error of the logarithm."
    yield Polynomial("LOG2_ABSOLUTE", doc, log2_ratio, mantissa, (0, 0, 6, 4), lambda f: f)
    yield Polynomial(
        "ATANH_TAIL",
        "`(atanh(s) - s - s^3 / 3) / s^5` in `s^2`.",
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        (zero, (3 - mp.sqrt(8)) ** 2),
        (8, 3),
        lambda z: z**2,
    )
    eighth_turn = 1.002 * mp.pi / 4
    yield odd_fit("SIN", mp.sin, eighth_turn, (6, 3, 2))
    yield odd_fit("SIN_WIDE", mp.sin, 2 * eighth_turn, (0, 0, 3, 2))
    yield Polynomial(
        "COS",
        "`(cos(x) - 1) / x^2` in `x^2`.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        (zero, eighth_turn**2),
        (7, 4, 3, 2),
        lambda z: z / mp.cos(mp.sqrt(z)),
    )
    yield odd_fit("TAN", mp.tan, eighth_turn, (14, 6, 4, 3))
    yield odd_fit("ASIN", mp.asin, half, (12, 5, 3, 2))
    yield odd_fit("ATAN", mp.atan, one, (20, 8, 5, 3))
    yield odd_fit("SINH", mp.sinh, one, (7, 3))
    yield Polynomial(
        "ERF",
        "`erf(x) / x` in `x^2`, up to 1.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z),
        (zero, one),
        (12, 6, 5),
    )
    yield Polynomial(
        "ERFC",
        "`erfc(x) exp(x^2) / t` in `t - 1/2`, where `t = 2 / (2 + x)`.",
        lambda u: mp.erfc(x := 2 / (u + half) - 2) * mp.exp(x**2) / (u + half),
        (one / 15 - half, half),
        (23, 10, 8),
    )
    yield Polynomial(
        "LN_GAMMA",
        "`ln(gamma(2 + v)) / (v (v + 1))`, from -1 to 1.",
        lambda v: mp.loggamma(2 + v) / (v * (v + 1)),
        (-one, one),
        (27, 12, 10),
    )
    yield Polynomial(
        "STIRLING",
        "`x (ln(gamma(x)) - (x - 1/2) ln(x) + x - ln(2 pi) / 2)` in `1 / x^2`, from 3 up.",
        lambda z: (
            (x := 1 / mp.sqrt(z))
            * (mp.loggamma(x) - (x - half) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)
        ),
        (zero, one / 9),
        (11, 3),
        mp.sqrt,
    )
    yield Polynomial(
        "RECIPROCAL_GAMMA", "`1 / gamma(1 + f)`.", reciprocal_gamma, (-half, half), (16, 8)
    )


def format_floats(values: list[mp.mpf]) -> str:
    return "[" + ", ".join(repr(float(value)) for value in values) + "]"


def print_fit(fit: Polynomial) -> None:
    print(f"\n/// {fit.doc}\npub const {fit.name}: Polynomial = Polynomial(&[")
    for (accuracy, bits), terms in zip(ACCURACIES, fit.terms):
        coefficients: list[mp.mpf] = []
        if terms:
            coefficients, error = minimax(fit, terms, bits)
            print(f"// {accuracy}: error {error * 2**bits:.2g} * 2^-{bits}")
        print(f"&{format_floats(coefficients)},")
    print("]);")


def print_constants() -> None:
    for name, doc, value in (
        ("LN_2", "ln(2)", mp.ln2),
        ("LOG10_2", "log10(2)", mp.log10(2)),
        ("TWO_LOG2_E", "2 / ln(2)", 2 / mp.ln2),
        ("THIRD", "1 / 3", mp.mpf(1) / 3),
        ("HALF_PI", "pi / 2", mp.pi / 2),
    ):
        single, double = (
            format_floats(split_constant(value, bits, 3)) for bits in (SINGLE, DOUBLE)
        )
        print(f"\n/// `{doc}`.")
        fields = f"single: {single}, double: {double}"
        print(f"pub const {name}: SplitConstant = SplitConstant {{ {fields} }};")
    for name, bits, terms in (("SINGLE", SINGLE, 16), ("DOUBLE", DOUBLE, 28)):
        highest_first = mp.chebyfit(reciprocal_gamma, [-0.5, 0.5], terms, asc=True)[::-1]
        pairs = [part for value in highest_first for part in split_constant(value, bits, 2)]
        print("\n/// `1 / gamma(1 + f)`, highest term first, each coefficient as two floats.")
        print(f"pub const RECIPROCAL_GAMMA_{name}_PAIRS: &[f64] = &{format_floats(pairs)};")
    count = 152
    with mp.workprec(8 * count + 64):
        digits = int(2 / mp.pi * 256**count).to_bytes(count, "big")
    print("\n/// The bits of `2 / pi` after the point.")
    print(f"pub const TWO_OVER_PI: &[u8] = &{list(digits)};")


def main() -> None:
    print("//! Generated by `scripts/coefficients.py`; do not edit.\n")
    print('#![allow(clippy::approx_constant, reason = "fits come close to known constants")]\n')
    print("use super::num::{Polynomial, SplitConstant};")
    for fit in list_fits():
        print_fit(fit)
    print_constants()


if __name__ == "__main__":
    main()
