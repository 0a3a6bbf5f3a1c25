"""The results as Markdown."""

from collections.abc import Iterable
from statistics import geometric_mean

from results import ROWFORGE, TITLES, Results, Row

# The time unit of each size's table, and the factor that converts milliseconds to it.
UNITS = {"large": ("ms", 1.0), "small": ("µs", 1e3)}


def format_number(value: float | None, scale: float = 1.0) -> str:
    if value is None:
        return ""
    value *= scale
    return f"{value:#.3g}" if value < 99.95 else f"{value:.0f}"


def format_table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heading, ["---"] + ["---:"] * (len(heading) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_mean_row(columns: int, ratios: Iterable[float | None]) -> list[str]:
    known = [ratio for ratio in ratios if ratio]
    mean = f"**{format_number(geometric_mean(known))}**" if known else ""
    return ["geometric mean", *[""] * (columns - 2), mean]


def format_run_times(rows: list[Row], names: list[str]) -> str:
    unit, scale = UNITS[rows[0].size]
    has_copies = any(row.copy_ms for row in rows)

    def line(row: Row) -> list[str]:
        cells = {name: format_number(time.ms, scale) for name, time in row.times.items()}
        fastest = min(row.times, key=lambda name: row.times[name].ms)
        cells[fastest] = f"**{cells[fastest]}**"
        times = [cells.get(name, "") for name in names]
        return [
            row.workload,
            *times,
            *[format_number(row.copy_ms)] * has_copies,
            format_number(row.speed_up),
        ]

    titles = [TITLES[name] for name in names]
    heading = [f"{rows[0].size}, {unit}", *titles, *["copy"] * has_copies, "speed-up"]
    return format_table(
        heading, [*map(line, rows), format_mean_row(len(heading), (r.speed_up for r in rows))]
    )


def format_load_times(rows: list[Row], names: list[str]) -> str:
    loads = [{name: time.load_ms or 0 for name, time in row.times.items()} for row in rows]
    jits = [name for name in names if any(load.get(name) for load in loads)]
    heading = ["load, ms", *(TITLES[name] for name in jits)]
    lines = [
        [row.workload, *(format_number(load.get(name) or None) for name in jits)]
        for row, load in zip(rows, loads)
    ]
    if "halide" not in jits:
        return format_table(heading, lines)
    ratios = [load["halide"] / load[ROWFORGE] for load in loads]
    lines = [[*line, format_number(ratio)] for line, ratio in zip(lines, ratios)]
    return format_table(
        [*heading, "Halide / Rowforge"], [*lines, format_mean_row(len(heading) + 1, ratios)]
    )


def format_markdown(results: Results) -> str:
    names, sizes = [ROWFORGE, *results.versions], list(results.by_size().values())
    widths = ", ".join(sorted({row.times[ROWFORGE].variant for row in results.rows}))
    versions = ", ".join(f"{TITLES[peer]} {version}" for peer, version in results.versions.items())
    setting = (
        f"{results.cpu}, {results.threads} threads, {results.copy_gb_s:.0f} GB/s read plus written "
        f"in a copy. Rowforge at {widths}, {versions}. "
        "The speed-up is the best peer's time over Rowforge's."
    )
    tables = [
        *(format_run_times(rows, names) for rows in sizes),
        format_load_times(sizes[0], names),
    ]
    return "\n\n".join([setting, *tables])
