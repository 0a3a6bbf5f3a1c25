"""Checks and times one peer in this process: measure.py PEER WORKLOAD:SIZE,... RESULT_FILE"""

import importlib
import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import Case, Variant, load_case
from workloads import WORKLOADS

SAMPLE_SECONDS = 0.001
PASS_SECONDS = 0.08
MIN_SAMPLES = 3
PASS_COUNT = 5
COMPILE_SAMPLE_COUNT = 2
MAX_CANDIDATE_RATIO = 1.5


@dataclass
class Timing:
    variant: Variant
    seconds: float = math.inf
    samples: int = 0

    def sample(self) -> None:
        """Add one pass of samples, each a batch of calls that lasts about SAMPLE_SECONDS."""
        deadline = time.perf_counter() + PASS_SECONDS
        min_samples = self.samples + MIN_SAMPLES
        while self.samples < min_samples or time.perf_counter() < deadline:
            count = max(1, int(SAMPLE_SECONDS / self.seconds))
            self.seconds = min(self.seconds, time_call(self.variant.repeat, count) / count)
            self.samples += 1

    @property
    def ms(self) -> float:
        return (self.seconds - self.variant.overhead) * 1e3


def time_call(function: Callable[[Any], object], argument: object) -> float:
    start = time.perf_counter()
    function(argument)
    return time.perf_counter() - start


def time_and_check(
    case: Case, label: str, function: Callable[[Any], object], argument: object
) -> float:
    """Time one call on a poisoned output, and exit unless the result matches the reference."""
    np.invert(case.reference.view(np.uint8), out=case.out.view(np.uint8))
    seconds = time_call(function, argument)
    if violation := WORKLOADS[case.name].tolerance.violation(case.out, case.reference):
        sys.exit(f"{case.name} {case.size} [{label}] does not match the reference: {violation}")
    return seconds


def main(peer_name: str, keys: str, result_file: str) -> None:
    peer = importlib.import_module(f"peer_{peer_name}")
    peer.warm_up()

    timings: dict[tuple[str, str], list[Timing]] = {}
    for name, size in (key.split(":") for key in keys.split(",")):
        case = load_case(name, size)
        for variant in peer.variants(case):
            time_and_check(case, variant.name, variant.repeat, 1)
            timings.setdefault((name, size), []).append(Timing(variant))

    # Each pass samples every case, so that a burst of noise cannot affect all samples of one case.
    for pass_index in range(PASS_COUNT):
        for candidates in timings.values():
            cutoff = MAX_CANDIDATE_RATIO * min(timing.seconds for timing in candidates)
            for timing in candidates:
                if pass_index < 2 or timing.seconds <= cutoff:
                    timing.sample()

    rows: dict[str, dict[str, Any]] = {}
    compile_ms: dict[tuple[str, str], float] = {}
    for (name, size), candidates in timings.items():
        best = min(candidates, key=lambda timing: timing.ms)
        label, first_result = best.variant.name, best.variant.first_result
        if first_result and (name, label) not in compile_ms:
            small = load_case(name, "small")
            seconds = min(
                time_and_check(small, label, first_result, small)
                for _ in range(COMPILE_SAMPLE_COUNT)
            )
            compile_ms[name, label] = seconds * 1e3
        rows[f"{name}:{size}"] = {
            "ms": best.ms,
            "variant": label,
            "compile_ms": compile_ms.get((name, label)),
            "variants_ms": {timing.variant.name: timing.ms for timing in candidates},
        }
    Path(result_file).write_text(json.dumps({"version": peer.version(), "rows": rows}))


if __name__ == "__main__":
    main(*sys.argv[1:])
