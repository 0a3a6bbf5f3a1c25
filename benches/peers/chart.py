"""The results as a chart: each row's speed-up over its best peer."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullLocator
from results import TITLES, Results

FASTER_COLOR, SLOWER_COLOR = "#2a6fb0", "#d1622b"
# Keep text as SVG text, and make the output reproducible.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "rowforge", "font.size": 9}


def draw_chart(results: Results, path: Path) -> None:
    sizes = results.by_size()
    ratios = [row.speed_up or 1 for row in results.rows]
    with mpl.rc_context(STYLE):
        height = 1.1 + 0.26 * len(results.rows) / len(sizes)
        figure = Figure(figsize=(4.6 * len(sizes), height), layout="constrained")
        figure.supxlabel("Rowforge's speed over that of the best peer, which is named", size=9)
        panels = figure.subplots(ncols=len(sizes), squeeze=False)[0]
        for panel, (size, rows) in zip(panels, sizes.items()):
            bars = [
                (r.workload, r.speed_up, r.best_peer) for r in rows if r.speed_up and r.best_peer
            ]
            # Bars start at 1, and the log scale gives reciprocal ratios equal lengths.
            for name, ratio, peer in bars:
                panel.barh(
                    name, ratio - 1, left=1, color=FASTER_COLOR if ratio >= 1 else SLOWER_COLOR
                )
                panel.text(1.03 * max(ratio, 1), name, f"{ratio:.2f}× {TITLES[peer]}", va="center")
            mean = f": geometric mean {geometric_mean(bar[1] for bar in bars):.2f}×" if bars else ""
            panel.set_title(f"{size.capitalize()}{mean}", loc="left")
            panel.set_xscale("log", base=2)
            panel.set_xlim(min(*ratios, 1) / 1.2, max(*ratios, 1.5) ** 1.3 * 1.3)
            panel.xaxis.set_major_formatter(FormatStrFormatter("%g×"))
            panel.xaxis.set_minor_locator(NullLocator())
            panel.axvline(1, color="black", linewidth=0.8)
            panel.invert_yaxis()
            panel.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
