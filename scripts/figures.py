#!/usr/bin/env python3
"""Writes the table of docs/benchmarks.md and its plot, from the files that `roost bench --json` printed."""

import json
import math
import re
import sys
from html import escape
from pathlib import Path
from typing import Any

Row = dict[str, Any]
DOCS = Path(__file__).parent.parent / "docs"
HEADER = "| Benchmark | Median | 99th | Peer | Ratio | Target | Rounds | What is timed | Against |"
LINE, LEFT, WIDTH = 15, 200, 560
LEAST, MOST = 1 / 8, 64


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def is_missed(row: Row) -> bool:
    return bool(row["ratio"] and row["target"] and row["ratio"] < row["target"])


def table_line(row: Row) -> str:
    figures = [f"{number(row[key])} {row['unit']}" for key in ("roost", "roost_p99", "peer_value")]
    ratio = f"**{number(row['ratio'])}**" if is_missed(row) else number(row["ratio"])
    cells = [f"`{row['name']}`", *figures, ratio, number(row["target"]), row["rounds"], row["timed"]]
    return f"| {' | '.join(map(str, cells))} | {row['missing'] or row['against']} |"


def across(ratio: float) -> int:
    return round(LEFT + WIDTH * math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST))


def plot(rows: list[Row]) -> str:
    """Each ratio is a bar from 1 on a logarithmic scale, with a tick at its target."""
    height = LINE * (len(rows) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + WIDTH + 30} {height}"'
        ' font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="#fff"/>'
    ]
    for ratio in (1 / 4, 1, 4, 16, 64):
        parts.append(f'<path d="M{across(ratio)} {LINE}V{height}" stroke="#ddd"/>')
        parts.append(f'<text x="{across(ratio)}" y="11" text-anchor="middle">{ratio:g}×</text>')
    for place, row in enumerate(rows, 2):
        y, colour = LINE * place - 4, "#c60" if is_missed(row) else "#27a"
        parts.append(f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{escape(row["name"])}</text>')
        bar = f"M{across(1)} {y}H{across(row['ratio'])}"
        parts.append(f'<path d="{bar}" stroke="{colour}" stroke-width="9"/>')
        if row["target"]:
            parts.append(f'<path d="M{across(row["target"])} {y - 6}v12" stroke="#000" stroke-width="2"/>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    runs = [json.loads(Path(path).read_text()) for path in sys.argv[1:]]
    rows = list({row["name"]: row for run in runs for row in run}.values())
    table = "\n".join([HEADER, re.sub("[^|]+", " --- ", HEADER), *map(table_line, rows), ""])
    page = DOCS / "benchmarks.md"
    page.write_text(re.sub(r"^\| Benchmark \|.*\n(\|.*\n)*", lambda _: table, page.read_text(), 1, re.M))
    (DOCS / "images/benchmarks.svg").write_text(plot([row for row in rows if row["ratio"]]))


main()
