"""Adds `data` to tables, `chart` to figures and `json` to lists and dicts, and shows saved images."""

import datetime
import functools
import importlib.machinery
import math
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

# Beyond this, a result has only its text and its picture.
MAX_VALUES = 1_000_000


def plain(value: Any, room: Iterator[int], other: Callable[[Any], Any]) -> Any:
    """The value as JSON can hold it. `other` is given what has no such form."""
    if next(room, None) is None:
        raise OverflowError
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, dict):
        return {str(key): plain(item, room, other) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, room, other) for item in value]
    if type(value).__module__ == "numpy" and hasattr(value, "tolist") and value.size <= MAX_VALUES:
        return plain(value.tolist(), room, other)
    return other(value)


def refuse(value: object) -> None:
    raise TypeError


def formatter(describe: Callable[[Any], Any], other: Callable[[Any], Any] = str) -> Callable[[Any], Any]:
    def format_or_omit(value: Any) -> Any:
        try:
            return plain(describe(value), iter(range(MAX_VALUES)), other)
        except Exception:
            # An extra format is not worth failing the user's code for.
            return None

    return format_or_omit


def table(frame: Any) -> dict[str, Any] | None:
    if frame.size > MAX_VALUES:
        return None
    return {"e2b/data": {name: column.tolist() for name, column in frame.items()}}


def figure(shown: Any) -> dict[str, Any]:
    from . import charts

    return {"e2b/chart": charts.describe(shown)}


def show_saved_images(module: ModuleType) -> None:
    from IPython.display import display

    save = module.Image.save

    @functools.wraps(save)
    def save_and_show(image: Any, fp: Any, *rest: Any, **options: Any) -> None:
        save(image, fp, *rest, **options)
        if isinstance(fp, str):
            display(image)

    module.Image.save = save_and_show


def remember_boxes(module: ModuleType) -> None:
    """Once drawn, a box plot is only lines."""
    draw = module.Axes.bxp

    @functools.wraps(draw)
    def draw_and_remember(axes: Any, bxpstats: Any, *rest: Any, **options: Any) -> Any:
        artists = draw(axes, bxpstats, *rest, **options)
        for median, numbers in zip(artists["medians"], bxpstats):
            median.box_numbers = numbers
        return artists

    module.Axes.bxp = draw_and_remember


class AfterImport:
    """A finder that changes some modules as they are loaded."""

    changes = {"PIL.Image": show_saved_images, "matplotlib.axes": remember_boxes}

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in self.changes else None
        if spec:
            load = spec.loader.exec_module

            def load_and_change(module: ModuleType) -> None:
                load(module)
                self.changes[name](module)

            spec.loader.exec_module = load_and_change
        return spec


def install(shell: Any) -> None:
    bundles = shell.display_formatter.mimebundle_formatter
    # pandas 3 gives the class another module.
    for module in ("pandas", "pandas.core.frame"):
        bundles.for_type_by_name(module, "DataFrame", formatter(table))
    bundles.for_type_by_name("matplotlib.figure", "Figure", formatter(figure))
    as_json = shell.display_formatter.formatters["application/json"]
    for kind in (dict, list):
        as_json.for_type(kind, formatter(lambda value: value, refuse))
    sys.meta_path.insert(0, AfterImport())
