"""The times of one comparison."""

import json
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

ROWFORGE = "rowforge"
TITLES = {
    ROWFORGE: "Rowforge",
    "halide": "Halide",
    "ispc": "ISPC",
    "numba": "Numba",
    "opencv": "OpenCV",
}


def cpu_name() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


@dataclass(frozen=True)
class Time:
    """One implementation's run time and load time on one row, and its fastest variant."""

    ms: float
    load_ms: float | None
    variant: str
    variants_ms: dict[str, float] = field(default_factory=dict)


@dataclass
class Row:
    """One workload at one size. `copy_ms` is the time for copying its bytes."""

    workload: str
    size: str
    times: dict[str, Time] = field(default_factory=dict)
    copy_ms: float | None = None

    def add(self, implementation: str, time: Time) -> None:
        self.times[implementation] = min(
            self.times.get(implementation, time), time, key=lambda time: time.ms
        )

    @property
    def best_peer(self) -> str | None:
        peers = (implementation for implementation in self.times if implementation != ROWFORGE)
        return min(peers, key=lambda peer: self.times[peer].ms, default=None)

    @property
    def speed_up(self) -> float | None:
        peer = self.best_peer
        return self.times[peer].ms / self.times[ROWFORGE].ms if peer else None


@dataclass
class Results:
    threads: int
    cpu: str = field(default_factory=cpu_name)
    copy_gb_s: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)

    def row(self, workload: str, size: str) -> Row:
        """The row of a workload at a size, which is added if it is new."""
        for row in self.rows:
            if (row.workload, row.size) == (workload, size):
                return row
        self.rows.append(Row(workload, size))
        return self.rows[-1]

    def by_size(self) -> dict[str, list[Row]]:
        sizes = dict.fromkeys(row.size for row in self.rows)
        return {size: [row for row in self.rows if row.size == size] for size in sizes}

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"
