"""The geometry of a stacked bar chart. A template draws it as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from toolmend.audit.figures import duration, short
from toolmend.audit.search import clock, iso
from toolmend.audit.totals import DAY, Counts
from toolmend.audit.window import Series

WIDTH, HEIGHT = 560, 180
LEFT, TOP, BOTTOM = 40, 8, 158
_FEWEST_SLOTS = 12
_LABELS = 5


class Layer(NamedTuple):
    label: str
    tone: str  # a class of the style sheet
    value: Callable[[Counts], int]


class Bar(NamedTuple):
    x: float
    width: float
    parts: list[tuple[str, float, float]]  # tone, y and height
    tip: str
    since: str
    until: str


class Chart(NamedTuple):
    title: str
    step: str
    layers: list[Layer]
    bars: list[Bar]
    levels: list[tuple[float, str]]
    times: list[tuple[float, str]]


EXCHANGES = [
    Layer("Clean", "calm", lambda each: each.count - each.repaired - each.denied - each.failed),
    Layer("Repaired", "good", lambda each: each.repaired),
    Layer("Denied", "warn", lambda each: each.denied),
    Layer("Failed", "bad", lambda each: each.failed),
]
TOKENS = [
    Layer("Read from cache", "good", lambda each: each.cache_read_tokens),
    Layer("New", "calm", lambda each: each.input_tokens + each.cache_write_tokens - each.lost_tokens),
    Layer("Lost to a miss", "bad", lambda each: each.lost_tokens),
]
RESULTS = [
    Layer("Succeeded", "calm", lambda each: each.results - each.failed),
    Layer("Failed", "bad", lambda each: each.failed),
]
CALLS = [
    Layer("Valid", "calm", lambda each: max(0, each.count - each.invalid - each.denied)),
    Layer("Denied", "warn", lambda each: each.denied),
    Layer("Invalid arguments", "bad", lambda each: each.invalid),
]


def _round_up(number: int) -> int:
    """To a round number whose half is whole."""
    unit = 10 ** int(math.log10(max(number, 1)))
    choices = (unit * tenths // 10 for tenths in (10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100))
    return int(next(each for each in choices if each >= number and each % 2 == 0))


def _time_form(step: float, span: float) -> str:
    if step >= DAY:
        return "%d %b"
    if span > DAY:
        return "%d %b %H:%M"
    return "%H:%M" if step >= 60 else "%H:%M:%S"


def draw(title: str, series: Series, layers: list[Layer]) -> Chart:
    stacks = [[layer.value(counts) for layer in layers] for _, counts in series.points]
    ceiling = _round_up(max(map(sum, stacks), default=0))
    scale = (BOTTOM - TOP) / ceiling
    slot = (WIDTH - LEFT) / max(len(stacks), _FEWEST_SLOTS)
    step = series.step
    form = _time_form(step, step * len(stacks))
    every = math.ceil(max(len(stacks), _FEWEST_SLOTS) / _LABELS)
    next_label = 0
    bars, times = [], []
    for place, ((start, _), values) in enumerate(zip(series.points, stacks, strict=True)):
        x, y, parts = LEFT + place * slot, float(BOTTOM), []
        for layer, value in zip(layers, values, strict=True):
            if value > 0:
                y -= value * scale
                parts.append((layer.tone, round(y, 1), round(max(value * scale, 1), 1)))
        told = ", ".join(
            f"{each.label.lower()} {value:,}" for each, value in zip(layers, values, strict=True)
        )
        tip = f"{clock(start)} UTC: {told}"
        bars.append(
            Bar(round(x + slot * 0.1, 1), round(slot * 0.8, 1), parts, tip, iso(start), iso(start + step))
        )
        if place >= next_label and start % 1 == 0 and x < WIDTH - 70:
            next_label = place + every
            times.append((round(x + slot * 0.1, 1), clock(start, form)))
    levels = [(BOTTOM - value * scale, short(value)) for value in (0, ceiling // 2, ceiling)]
    every_so = f"{step // DAY:.0f} d" if step >= DAY else duration(step * 1000).replace(".0", "")
    return Chart(title, every_so, layers, bars, levels, times)
