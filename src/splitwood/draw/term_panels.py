"""A term's chart: a curve with its band above the rows' distribution, or a pair as a heat map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from splitwood.arrays import Floats
from splitwood.draw import palette
from splitwood.draw.rulers import CategoryRuler, NumberRuler, Ruler
from splitwood.draw.shapes import LINE, SMALL, TEXT, Box, Point, Polygon, Scene, Text
from splitwood.draw.text_metrics import shortened, width_of
from splitwood.draw.ticks import apart, plain, round_ticks
from splitwood.explain.layout import percent_text
from splitwood.explain.terms import Term, score_names
from splitwood.wording import counted, printable

WIDTH, HEIGHT = 320, 232
_TOP, _FLOOR, _BARS = 26, 172, 20  # the plot's top and bottom, and the height of the distribution beneath it
_RIGHT, _WIDEST_LABEL = WIDTH - 14, 112
_MOST_CATEGORIES, _MOST_ACROSS, _MOST_SCORES = 10, 5, 4
_NEGATIVE, _POSITIVE = palette.CLASSES[0], palette.CLASSES[5]


@dataclass(frozen=True)
class _Line:
    """Places the numbers from `low` to `high` between two coordinates, and any others at its ends."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return float(np.interp(value, [self.low, self.high], [self.start, self.end]))

    def ticks(self) -> dict[float, str]:
        ticks = round_ticks(self.low, self.high)
        return dict(zip(map(self, ticks), plain(ticks), strict=True))


def curve_limits(terms: Sequence[Term], least_rows: int = 1) -> tuple[float, float]:
    """Return one range for all the curves, or a slight effect would look as large as the greatest."""
    drawn = [np.zeros(1)]
    for term in (term for term in terms if len(term.features) == 1):
        ruler = _Panel(term, least_rows).ruler(0, _MOST_CATEGORIES)
        drawn += (step.values for step in term.steps if ruler.spans(step.regions[0]))
    low, high = (float(extreme(np.concatenate(drawn))) for extreme in (np.min, np.max))
    margin = 0.08 * (high - low) or 1
    return low - margin, high + margin


def make_panel(term: Term, limits: tuple[float, float], least_rows: int = 1) -> Scene:
    """Return the term's chart. It names no category, and draws no bar, of fewer than `least_rows`."""
    panel = _Panel(term, least_rows)
    if len(term.features) > 1:
        panel.add_heat_map()
    elif isinstance(ruler := panel.ruler(0, _MOST_CATEGORIES), NumberRuler):
        panel.add_curve(ruler, limits)
    else:
        panel.add_categories(ruler, limits)
    return panel.scene


class _Panel:
    def __init__(self, term: Term, least_rows: int) -> None:
        self._term, self._least_rows, self._names = term, least_rows, score_names(term.model)
        self.scene = Scene(WIDTH, HEIGHT, f"What {printable(term.name)} adds to the {term.units}")
        self._values = np.array([step.values for step in term.steps])
        variances = (
            np.array([step.weight for step in term.steps]) @ (self._values / np.abs(self._values).max()) ** 2
        )
        self._by_size = np.argsort(-variances, kind="stable").tolist()  # the scores that it moves most, first
        share = percent_text(term.importance)
        title = shortened(printable(term.name), WIDTH - width_of(share, SMALL) - 24, TEXT, bold=True)
        self.scene.texts.append(Text(0, 13, [title], TEXT, bold=True))
        self._label(share, _RIGHT, 13, "end")

    def ruler(self, axis: int, most: int) -> Ruler:
        term, least = self._term, self._least_rows
        model, feature = term.model, term.features[axis]
        column = model.schema.columns[feature]
        assert model.term_details is not None
        missing = model.term_details.missing_rows[feature]
        if not column.has_categories:
            return NumberRuler(column, model.term_details.histograms[feature], missing * (missing >= least))
        rows = model.category_rows.get(feature, np.zeros(len(column.categories), dtype=int))
        codes = [code for code in np.argsort(-rows, kind="stable").tolist() if rows[code] >= least]
        is_by_value = column.kind == "category" and len(term.features) == 1 and not column.derivation
        if is_by_value:  # in turn the commonest, and those that explain most of the term
            values = {code: self._values[self._step_at(code), self._by_size[0]] for code in codes}
            by_effect = sorted(codes, key=lambda code: -math.sqrt(rows[code]) * abs(values[code]))
            codes = [*dict.fromkeys(chain(*zip(codes, by_effect, strict=True)))]
        shown: list[float] = [
            *sorted(
                codes[: most - (missing >= least)], key=lambda code: -values[code] if is_by_value else code
            )
        ]
        counts, others = [int(rows[int(code)]) for code in shown], np.count_nonzero(rows) - len(shown)
        if missing >= least:
            shown, counts = [*shown, math.nan], [*counts, missing]
        return CategoryRuler(column, shown, counts, int(others))

    def _step_at(self, code: float) -> int:
        column = self._term.model.schema.columns[self._term.features[0]]
        return next(at for at, step in enumerate(self._term.steps) if step.regions[0].holds(code, column))

    def _label(self, text: str, x: float, y: float, anchor: str = "start", widest: float = WIDTH) -> None:
        self.scene.texts.append(Text(x, y, [shortened(text, widest, SMALL)], SMALL, palette.MUTED, anchor))

    def _rule(self, start: Point, end: Point, colour: str = palette.TRACK) -> None:
        self.scene.polygons.append(Polygon((start, end), colour, 1))

    def _left_labels(self, ticks: dict[float, str]) -> float:
        """Write the labels that have room, by their heights, and return where the plot may start."""
        left = min(max((width_of(text, SMALL) for text in ticks.values()), default=0), _WIDEST_LABEL) + 8
        heights = sorted(ticks)
        for at in apart(heights, [SMALL] * len(heights), 1):
            self._label(ticks[heights[at]], left - 6, heights[at] + 4, "end", _WIDEST_LABEL)
        return left

    def _bottom_labels(self, ticks: dict[float, str], y: float, widest: float = WIDTH) -> None:
        widths = [min(width_of(text, SMALL), widest) for text in ticks.values()]
        centres = [min(max(x, width / 2), WIDTH - width / 2) for x, width in zip(ticks, widths, strict=True)]
        for at in apart(centres, widths, 3):
            self._rule((x := [*ticks][at], y), (x, y + 3), palette.MUTED)
            self._label(ticks[x], centres[at], y + LINE, "middle", widest)

    def _across(self, ruler: Ruler, x_of: _Line, y: float) -> None:
        """Label a ruler beneath the plot."""
        missing = {x_of(at): text for at, text in ruler.missing_ticks().items()}
        end = min(missing, default=math.inf) - width_of("missing", SMALL) / 2
        known = {
            x_of(at): text for at, text in ruler.ticks().items() if x_of(at) + width_of(text, SMALL) / 2 < end
        }
        is_listed = isinstance(ruler, CategoryRuler)
        self._bottom_labels(
            known, y, (x_of.end - x_of.start) / max(len(known), 1) - 4 if is_listed else WIDTH
        )
        self._bottom_labels(missing, y)

    def _scores(self) -> list[tuple[int, str]]:
        """Return the scores to draw with their colours, and add a key if there are several."""
        shown = sorted(self._by_size[:_MOST_SCORES])
        colours = [*map(palette.class_colour, shown)]
        for at, (score, colour) in enumerate(
            zip(shown, colours, strict=True) if len(self._names) > 1 else ()
        ):
            x = at * (room := WIDTH / len(shown))
            self.scene.boxes.append(Box(x, HEIGHT - 13, 9, 9, colour, radius=2))
            self._label(printable(self._names[score]), x + 12, HEIGHT - 5, widest=room - 16)
        return [*zip(shown, colours, strict=True)]

    def _bar_lengths(self, ruler: Ruler, longest: float) -> Floats:
        rows = np.array([count * (count >= self._least_rows) for _, count in ruler.bars()])
        # Beside a histogram's narrow bars, that of the missing values is cut short.
        most = rows[: -1 if ruler.missing_ticks() else None].max(initial=1)
        return np.where(rows > 0, np.clip(rows / most * longest, 1, longest), 0)

    def add_curve(self, ruler: NumberRuler, limits: tuple[float, float]) -> None:
        y_of = _Line(*limits, _FLOOR, _TOP)
        x_of = _Line(0, 1, self._left_labels(y_of.ticks()), _RIGHT)
        for y in y_of.ticks():
            self._rule((x_of.start, y), (_RIGHT, y), palette.LINE if y == y_of(0) else palette.TRACK)
        ground = _FLOOR + _BARS + 4
        for ((start, end), _), height in zip(ruler.bars(), self._bar_lengths(ruler, _BARS), strict=True):
            width = max(x_of(end) - x_of(start) - 0.6, 0.6)
            self.scene.boxes.append(Box(x_of(start), ground - height, width, height, palette.BRANCH))
        self._rule((x_of.start, ground), (_RIGHT, ground), palette.MUTED)
        self._across(ruler, x_of, ground)

        pieces = sorted(
            (span, at) for at, step in enumerate(self._term.steps) for span in ruler.spans(step.regions[0])
        )
        # The missing values' slot is apart from the rest.
        runs = [pieces[:-1], pieces[-1:]] if ruler.has_missing else [pieces]
        for score, colour in self._scores():
            for run in filter(None, runs):
                steps = [(x_of(x), self._term.steps[at]) for span, at in run for x in span]
                line, lower, upper = (
                    tuple(
                        (x, y_of(step.values[score] + side * np.nan_to_num(step.half_widths[score])))
                        for x, step in steps
                    )
                    for side in (0, -1, 1)
                )
                self.scene.polygons += (
                    Polygon(lower + upper[::-1], colour, opacity=0.2),
                    Polygon(line, colour, 1.8),
                )

    def add_categories(self, ruler: CategoryRuler, limits: tuple[float, float]) -> None:
        ground = _FLOOR + _BARS + 4 - LINE * bool(ruler.others and len(self._names) > 1)
        y_of = _Line(0, 1, _TOP, min(ground, _TOP + 34 * max(len(ruler.codes), 1)))
        left = self._left_labels({y_of(at): text for at, text in ruler.ticks().items()})
        x_of = _Line(*limits, left + 2 * _BARS + 6, _RIGHT)
        for x in x_of.ticks():
            self._rule((x, _TOP), (x, y_of.end), palette.LINE if x == x_of(0) else palette.TRACK)
        self._bottom_labels(x_of.ticks(), y_of.end)
        self._label("rows", left, y_of.end + LINE)
        scores, lengths = self._scores(), self._bar_lengths(ruler, 2 * _BARS - 4)
        for code, at, length in zip(ruler.codes, ruler.ticks(), lengths, strict=True):
            step = self._term.steps[self._step_at(code)]
            self.scene.boxes.append(Box(left, y_of(at) - 4, length, 8, palette.BRANCH))
            for place, (score, colour) in enumerate(scores):
                y = y_of(at) + 3 * (
                    place - (len(scores) - 1) / 2
                )  # so that equal values don't hide each other
                value, half_width = step.values[score], np.nan_to_num(step.half_widths[score])
                x, band = x_of(value), ((x_of(value - half_width), y), (x_of(value + half_width), y))
                mark = ((x - 3.5, y), (x, y - 3.5), (x + 3.5, y), (x, y + 3.5))
                self.scene.polygons += Polygon(band, colour, 7 / len(scores), 0.25), Polygon(mark, colour)
        if ruler.others:
            self._add_unshown(ruler.others, y_of.end + 2 * LINE - 2)

    def add_heat_map(self) -> None:
        # Only the side has room for names, so it gets the column of most categories.
        columns = [self._term.model.schema.columns[feature] for feature in self._term.features]
        up = int(len(columns[1].categories) >= len(columns[0].categories))
        side, bottom = self.ruler(up, _MOST_CATEGORIES), self.ruler(1 - up, _MOST_ACROSS)
        top, floor = _TOP + LINE - 2, _FLOOR + 12
        y_of = _Line(0, 1, floor, top) if isinstance(side, NumberRuler) else _Line(0, 1, top, floor)
        ticks = side.ticks()
        ticks = {
            at: text for at, text in ticks.items() if not side.missing_ticks() or at < 0.84
        } | side.missing_ticks()
        x_of = _Line(0, 1, self._left_labels({y_of(at): text for at, text in ticks.items()}), _RIGHT)
        self._label(printable(columns[up].name), 0, top - 6, widest=WIDTH / 2)
        self._across(bottom, x_of, floor)
        self._label(printable(columns[1 - up].name), _RIGHT, floor + 2 * LINE, "end", WIDTH / 2)

        score = self._by_size[0]
        cells = [
            (*sorted(map(x_of, across)), *sorted(map(y_of, down)), step.values[score])
            for step in self._term.steps
            for across in bottom.spans(step.regions[1 - up])
            for down in side.spans(step.regions[up])
        ]
        largest = max((abs(cell[-1]) for cell in cells), default=0) or 1
        for left, right, high, low, value in cells:  # they overlap a little, or seams would show
            self.scene.boxes.append(
                Box(left, high, right - left + 0.4, low - high + 0.4, _shade(value / largest))
            )
        frame = (x_of.start, top), (_RIGHT, top), (_RIGHT, floor), (x_of.start, floor), (x_of.start, top)
        self.scene.polygons.append(Polygon(frame, palette.LINE, 1))
        self._add_key(largest, floor + 2 * LINE)
        if len(self._names) > 1:
            self._label(f"for {printable(self._names[score])}", _RIGHT, top - 6, "end", WIDTH / 2 - 20)
        if others := sum(ruler.others for ruler in (side, bottom) if isinstance(ruler, CategoryRuler)):
            self._add_unshown(others, HEIGHT - 4)

    def _add_unshown(self, categories: int, y: float) -> None:
        self._label(f"Not shown: {counted(categories, 'category')}", 0, y)

    def _add_key(self, largest: float, y: float) -> None:
        (text,) = plain([float(f"{largest:.2g}")])
        self._label(f"-{text}", 0, y)
        x = width_of(f"-{text}", SMALL) + 4
        for place, share in enumerate(np.linspace(-1, 1, 11).tolist()):
            self.scene.boxes.append(Box(x + 4 * place, y - 8, 4.4, 8, _shade(share)))
        self._label(f"+{text}", x + 48, y)


def _shade(share: float) -> str:
    return palette.mix(palette.PAPER, _POSITIVE if share > 0 else _NEGATIVE, abs(share))
