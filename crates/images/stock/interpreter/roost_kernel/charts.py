"""Reads the data back out of a matplotlib figure, in the shapes of the SDK's `Chart` classes."""

import re
import sys
from collections.abc import Callable
from typing import Any

from matplotlib.category import StrCategoryLocator
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.dates import DateLocator, num2date
from matplotlib.patches import Wedge
from matplotlib.ticker import FixedLocator

Chart = dict[str, Any]

UNIT = re.compile(r"\s\((.*?)\)|\[(.*?)\]")
BOX = {"min": "whislo", "first_quartile": "q1", "median": "med", "third_quartile": "q3", "max": "whishi"}


def describe(figure: Any) -> Chart:
    charts = [chart_of(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or None
    if len(charts) == 1:
        return charts[0] | {"title": charts[0]["title"] or title}
    return {"type": "superchart" if charts else "unknown", "title": title, "elements": charts}


def chart_of(axes: Any) -> Chart:
    found = pie(axes) or boxes(axes) or bars(axes) or scatter(axes) or lines(axes)
    return (found or {"type": "unknown", "elements": []}) | {"title": axes.get_title() or None}


def pie(axes: Any) -> Chart | None:
    slices = [
        # matplotlib finds the angles in single precision.
        {"label": patch.get_label(), "angle": round(abs(patch.theta2 - patch.theta1), 4), "radius": patch.r}
        for patch in axes.patches
        if isinstance(patch, Wedge)
    ]
    return {"type": "pie", "elements": slices} if slices else None


def boxes(axes: Any) -> Chart | None:
    medians = [line for line in axes.lines if hasattr(line, "box_numbers")]
    if not medians:
        return None
    along = int(medians[0].get_xdata()[0] == medians[0].get_xdata()[-1])
    name = namer((axes.xaxis, axes.yaxis)[along])
    elements = [
        {"label": name(median.get_xydata()[:, along].mean()), "outliers": median.box_numbers.get("fliers")}
        | {ours: median.box_numbers[theirs] for ours, theirs in BOX.items()}
        for median in medians
    ]
    return {"type": "box_and_whisker", "elements": elements} | captions(axes, along)


def bars(axes: Any) -> Chart | None:
    groups = [group for group in axes.containers if isinstance(group, BarContainer) and len(group)]
    if not groups:
        return None
    along = int(groups[0].orientation == "horizontal")
    name = namer((axes.xaxis, axes.yaxis)[along])
    elements = [
        {"label": name(bar.get_center()[along]), "value": value, "group": label_of(group, f"Group {number}")}
        for number, group in enumerate(groups)
        for bar, value in zip(group, group.datavalues)
    ]
    return {"type": "bar", "elements": elements} | captions(axes, along)


def scatter(axes: Any) -> Chart | None:
    clouds = [cloud for cloud in axes.collections if isinstance(cloud, PathCollection)]
    return points(axes, "scatter", "Group", [(cloud, cloud.get_offsets()) for cloud in clouds])


def lines(axes: Any) -> Chart | None:
    # The others are rules across the whole plot.
    drawn = [line for line in axes.lines if line.get_transform() == axes.transData]
    return points(axes, "line", "Line", [(line, line.get_xydata()) for line in drawn])


def points(axes: Any, kind: str, unnamed: str, series: list[tuple[Any, Any]]) -> Chart | None:
    # Empty ones stand in for entries of a legend.
    series = [(artist, data) for artist, data in series if len(data)]
    if not series:
        return None
    chart: Chart = {"type": kind, **captions(axes)}
    readers = []
    for letter, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        scale, read = scale_of(axis)
        readers.append(read)
        chart[f"{letter}_scale"] = scale
        chart[f"{letter}_ticks"] = [read(tick) for tick in axis.get_ticklocs()]
        chart[f"{letter}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    chart["elements"] = [
        {
            "label": label_of(artist, f"{unnamed} {number}"),
            "points": [(readers[0](x), readers[1](y)) for x, y in data.tolist() if None not in (x, y)],
        }
        for number, (artist, data) in enumerate(series)
    ]
    return chart


def scale_of(axis: Any) -> tuple[str, Callable[[float], Any]]:
    """The scale, and what turns a position on it into the user's value."""
    locator = axis.get_major_locator()
    if isinstance(locator, DateLocator):
        return "datetime", num2date
    # pandas plots a regular series by the numbers of its periods.
    if hasattr(locator, "freq"):
        period = sys.modules["pandas"].Period
        return "datetime", lambda at: period(ordinal=int(at), freq=locator.freq).start_time
    if isinstance(locator, StrCategoryLocator):
        return "categorical", namer(axis)
    return axis.get_scale(), float


def namer(axis: Any) -> Callable[[float], str]:
    """Names a position by the nearest tick if the ticks are names, and else by its value."""
    ticks = list(zip(axis.get_ticklocs(), axis.get_ticklabels()))
    if ticks and isinstance(axis.get_major_locator(), (FixedLocator, StrCategoryLocator)):
        return lambda at: str(min(ticks, key=lambda tick: abs(tick[0] - at))[1].get_text())
    if isinstance(axis.get_major_locator(), DateLocator):
        return lambda at: str(num2date(at).isoformat())
    return lambda at: f"{at:.12g}"


def captions(axes: Any, along: int = 0) -> Chart:
    """Categories count as x, whichever way they are drawn."""
    texts = (axes.get_xlabel(), axes.get_ylabel())
    found: Chart = {}
    for letter, text in (("x", texts[along]), ("y", texts[1 - along])):
        unit = UNIT.search(text)
        found |= {f"{letter}_label": text or None, f"{letter}_unit": unit and (unit[1] or unit[2])}
    return found


def label_of(artist: Any, otherwise: str) -> str:
    label = artist.get_label()
    return str(label) if label and not label.startswith("_") else otherwise
