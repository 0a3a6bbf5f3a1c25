"""Times Rowforge, Halide, ISPC, Numba and OpenCV back to back, and prints a Markdown table."""

import argparse
import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from ctypes import c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from chart import draw_chart
from common import (
    BUILD,
    CACHE_LINE,
    DATA,
    HERE,
    HOME,
    Variant,
    aligned_copy,
    driver,
    get_data_directory,
)
from measure import PASS_COUNT, PASS_SECONDS, Timing
from results import ROWFORGE, Results, Time
from table import format_markdown
from workloads import WORKLOADS

PEERS = ("halide", "ispc", "numba", "opencv")
SIZES = ("large", "small")
THREAD_SETTINGS = (
    "HL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
COPY_BYTES = 64 << 20
# Rowforge is sampled for as long as each variant of a peer is.
SAMPLE_MS = str(round(PASS_COUNT * PASS_SECONDS * 1e3))

Json = dict[str, Any]
# Tuples of workload, size and measured time.
Measurements = Iterator[tuple[str, str, Time]]


def create_name_parser(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"unknown {unknown}; choose from {','.join(known)}")
        return [name for name in known if name in names]

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        type=create_name_parser(WORKLOADS),
        default=WORKLOADS,
        metavar="NAMES",
        help="a,b,...",
    )
    add("--size", choices=SIZES, help="default: both")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    add(
        "--peers",
        type=create_name_parser(PEERS),
        default=PEERS,
        metavar="NAMES",
        help=",".join(PEERS),
    )
    add("--intrinsics", action="store_true", help="compare the image operations with OpenCV's")
    add("--repeat", type=int, default=1, metavar="N", help="repeat N times, and keep minima")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--chart", type=Path, metavar="FILE", default=HOME / "chart.svg", help="%(default)s")
    add("--dump", type=Path, metavar="DIR", help="write inputs and references as .npy, and stop")
    options = parser.parse_args()
    options.sizes = [options.size] if options.size else SIZES
    if min(options.threads, options.repeat) < 1:
        parser.error("--threads and --repeat must be at least 1")
    for path in filter(None, (options.json, options.chart)):
        if not path.parent.is_dir():
            parser.error(f"the directory {path.parent} does not exist")
    if options.intrinsics:
        if options.only is not WORKLOADS or options.peers is not PEERS or options.dump:
            parser.error("--intrinsics cannot be combined with --only, --peers or --dump")
        options.peers = ["opencv"]
    if "ispc" in options.peers and not options.dump and not shutil.which("ispc"):
        parser.error("put ispc or micromamba on PATH, or leave ispc out with --peers")
    return options


def measure_copy_bandwidth(threads: int) -> float:
    """Bytes read plus bytes written per second, by the faster of memcpy and a plain loop."""
    buffers = [aligned_copy(np.ones(COPY_BYTES, np.uint8)) for _ in range(2)]
    pointers = [c_void_p(buffer.ctypes.data) for buffer in buffers]
    copy = functools.partial(driver().repeat_copy, *pointers, COPY_BYTES // CACHE_LINE, threads)
    timings = [Timing(Variant("copy", functools.partial(copy, flag))) for flag in (0, 1)]
    for timing in timings * 2:
        timing.sample()
    return 2 * COPY_BYTES / min(timing.seconds for timing in timings)


def run_process(implementation: str, threads: int, *command: str | Path) -> Json:
    """Runs `command` with a result file as its last argument, and returns the parsed JSON."""
    print(f"measuring {implementation}", file=sys.stderr)
    result_file = BUILD / f"{implementation}.json"
    environment = os.environ | dict.fromkeys(THREAD_SETTINGS, str(threads))
    environment["OPENBLAS_NUM_THREADS"] = "1"
    done = subprocess.run([*command, result_file], env=environment, stdout=sys.stderr, check=False)
    if done.returncode:
        sys.exit(f"{implementation} failed, so no times are reported")
    return json.loads(result_file.read_text())


def measure_rowforge(options: argparse.Namespace) -> Measurements:
    command = [os.environ["ROWFORGE_COMPARE"], f"--threads={options.threads}"]
    if options.intrinsics:
        command += ["--intrinsics"]
    else:
        command += [f"--data={DATA}", f"--only={','.join(options.only)}"]
    for size in options.sizes:
        arguments = [f"--size={size}", f"--sample-ms={SAMPLE_MS}", "--json"]
        for name, row in run_process(ROWFORGE, options.threads, *command, *arguments).items():
            yield name, size, Time(row["ms"], row["load_ms"], f"{row['vector_bits']} bits")


def measure_peer(peer: str, options: argparse.Namespace, results: Results) -> Measurements:
    run = functools.partial(run_process, peer, options.threads, sys.executable)
    if options.intrinsics:
        script: list[str | Path] = [HERE / "opencv_intrinsics.py", f"--sample-ms={SAMPLE_MS}"]
        runs = [run(*script, f"--size={size}", "--json") for size in options.sizes]
    else:
        keys = [f"{name}:{size}" for size in options.sizes for name in options.only]
        runs = [run(HERE / "measure.py", peer, ",".join(keys))]
    for found in runs:
        results.versions[peer] = found["version"]
        for key, row in found["rows"].items():
            name, size = key.split(":")
            variants = row["variants_ms"]
            yield name, size, Time(row["ms"], row.get("compile_ms"), row["variant"], variants)


def main() -> None:
    options = parse_options()
    cases = [(name, size) for size in options.sizes for name in options.only]
    directories = {} if options.intrinsics else {case: get_data_directory(*case) for case in cases}
    if options.dump:
        for (name, size), directory in directories.items():
            shutil.copytree(directory, options.dump / name / size, dirs_exist_ok=True)
        return

    results, bandwidth = Results(options.threads), 0.0
    for _ in range(options.repeat):
        for name, size, time in measure_rowforge(options):
            results.row(name, size).add(ROWFORGE, time)
        for peer in options.peers:
            for name, size, time in measure_peer(peer, options, results):
                results.row(name, size).add(peer, time)
            bandwidth = max(bandwidth, measure_copy_bandwidth(options.threads))
    results.copy_gb_s = bandwidth / 1e9
    for (name, size), directory in directories.items():
        if size == "large":
            moved = sum(np.load(path, "r").nbytes for path in directory.glob("*.npy"))
            results.row(name, size).copy_ms = moved / bandwidth * 1e3

    print(format_markdown(results))
    if options.json:
        options.json.write_text(results.to_json())
    draw_chart(results, options.chart)
    print(f"the chart is in {options.chart}", file=sys.stderr)


if __name__ == "__main__":
    main()
