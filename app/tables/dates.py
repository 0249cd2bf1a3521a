"""Dates in their usual spellings. We name each spelling's format; Polars parses with it."""

import re
from functools import cached_property

import polars as pl

from app.tables.raw import are_within, filled, without
from app.tables.table import DateOrder
from engine.threads import run_each, thread_count

DATETIME = pl.Datetime("us")
_MOST_SPELLINGS = 200
_ROWS_A_PIECE = 50_000

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)"
_DAY = "[0-9]{1,2}"
_YEAR = "[0-9]{4}"
_ANY_YEAR = "[0-9]{4}|[0-9]{2}"
# A group named for a strftime letter stands for it; `a` and `b` are the day and month in either order.
_DATES = [
    rf"(?P<Y>{_YEAR})[-/.년年] ?(?P<m>{_DAY})[-/.월月] ?(?P<d>{_DAY})[.일日]?",
    rf"(?P<a>{_DAY})([-/]|\. ?)(?P<b>{_DAY})\2(?P<Y>{_YEAR})",
    rf"(?P<a>{_DAY})([-/])(?P<b>{_DAY})\2(?P<Y>[0-9]{{2}})",
    r"(?P<a>[0-9]{2})\.(?P<b>[0-9]{2})\.(?P<Y>[0-9]{2})",  # in full, as 1.2.10 is a version
    rf"(?P<d>{_DAY})\.?[-/ ]?(?P<B>{_MONTH})\.?,?[-/ ]?(?P<Y>{_ANY_YEAR})",
    rf"(?P<B>{_MONTH})\.?[-/ ](?P<d>{_DAY}),?[-/ ](?P<Y>{_ANY_YEAR})",
    rf"(?P<Y>{_YEAR})[-/ ](?P<B>{_MONTH})[-/ ](?P<d>{_DAY})",
    rf"(?P<B>{_MONTH})[- ](?P<Y>{_YEAR})$",
    rf"(?P<Y>{_YEAR})-(?P<m>[0-9]{{2}})$",
    rf"(?P<Y>{_YEAR})(?P<m>[0-9]{{2}})(?P<d>[0-9]{{2}})",
]
_TIME = (
    rf"(?:(?:T|,? +)(?P<H>{_DAY})[:.](?P<M>[0-9]{{2}})(?:[:.](?P<S>[0-9]{{2}}(?:\.[0-9]+)?))?"
    r"(?: ?(?P<p>[ap]m))?(?: ?(?P<z>Z|[-+][0-9]{2}(?::?[0-9]{2})?)| ?UTC| ?GMT)?)?"
)
_SPELLINGS = [re.compile(date + _TIME, re.IGNORECASE) for date in _DATES]
_RESPELLINGS = [
    # Weekdays, ordinal endings and the t of Sept add nothing to a date.
    (rf"(?i)^{_WEEKDAY}[a-z]*\.?,? |([0-9])(?:st|nd|rd|th)\b|\b(sep)t\b", r"\1\2"),
    # Korean, Japanese and Chinese put the half of the day before the time.
    (r"(?:오전|午前|上午) ?([0-9:.]+)$", r"\1 AM"),
    (r"(?:오후|午後|下午) ?([0-9:.]+)$", r"\1 PM"),
]
_START = re.compile(rf"[0-9]|{_MONTH}|{_WEEKDAY}", re.IGNORECASE)


def looks_like_date(cell: str) -> bool:
    if not _START.match(cell):  # which spares most words all the patterns below
        return False
    for pattern, replacement in _RESPELLINGS:
        cell = re.sub(pattern, replacement, cell)
    return _format_of(cell) is not None


def are_day_numbers(cells: pl.Series) -> bool:
    """Whether a column could be dates from 1990 to 2040 that lost their format in a spreadsheet."""

    def all_fit(part: pl.Series) -> bool:
        days = part.cast(pl.Float64, strict=False)
        return days.count() > 2 and are_within(days, 32874, 51501)

    return all_fit(cells.head(50)) and all_fit(cells)


class Dates:
    """A column of tidy text, read as dates with the day or the month first."""

    def __init__(self, text: pl.Series) -> None:
        self._text = text
        self._readings: dict[DateOrder, pl.Series] = {}
        self.formats: set[str] = set()

    def under(self, order: DateOrder) -> pl.Series:
        """The moments in UTC, null wherever the cell is no date in that order."""
        if order not in self._readings:
            known = next(iter(self._readings.values()), None)
            self._readings[order] = self._parse(order) if known is None or self.needs_order else known
        return self._readings[order]

    @property
    def needs_order(self) -> bool:
        """Whether any cell is spelled like 01/02/2024."""
        if not self._readings:
            self.under("day_first")
        return any("{a}" in spelling for spelling in self.formats)

    @cached_property
    def evident_order(self) -> DateOrder | None:
        """The order under which more cells are dates."""
        lead = self.under("month_first").null_count() - self.under("day_first").null_count()
        return None if lead == 0 else "day_first" if lead > 0 else "month_first"

    @cached_property
    def doubtful(self) -> pl.Series:
        """A mask of the cells that the two orders read differently."""
        return self.under("day_first").ne_missing(self.under("month_first"))

    def _parse(self, order: DateOrder) -> pl.Series:
        # One spelling nearly always serves the whole column, so the others are sought only in what is left.
        first = self._text.drop_nulls().head(1).to_list()
        values = self._parse_as(self._text, first, order)
        left = (values.is_null() & self._text.is_not_null()).arg_true()
        if left.is_empty():
            return values
        text = self._text.gather(left)
        for pattern, replacement in _RESPELLINGS:
            text = text.str.replace_all(pattern, replacement.replace("\\", "$"))
        shapes = text.str.replace_all("[0-9]", "1").str.replace(f"(?i){_MONTH}", "Jan").alias("shape")
        common = shapes.value_counts().sort("count", "shape", descending=True)["shape"].head(_MOST_SPELLINGS)
        return filled(values, values.clone().scatter(left, self._parse_as(text, common.to_list(), order)))

    def _parse_as(self, text: pl.Series, examples: list[str], order: DateOrder) -> pl.Series:
        a, b = ("%d", "%m") if order == "day_first" else ("%m", "%d")
        values = pl.Series("", [], DATETIME).extend_constant(None, len(text))
        for spelling in dict.fromkeys(filter(None, map(_format_of, examples))):
            values = filled(values, _moments(text, spelling.format(a=a, b=b)))
            self.formats.add(spelling)
        return values


def _moments(text: pl.Series, spelling: str) -> pl.Series:
    """Polars parses a column on one thread, so a long one is given to it in pieces."""

    def parse(start: int) -> pl.Series:
        piece = text.slice(start, _ROWS_A_PIECE).str.to_datetime(
            spelling, time_unit="us", strict=False, cache=False
        )
        piece = piece.dt.replace_time_zone(None)
        # %Y also takes the 1 of 1/2/24.
        return without(piece, ~piece.dt.year().is_between(1000, 9999))

    return pl.concat(run_each(parse, range(0, len(text) or 1, _ROWS_A_PIECE), thread_count(None)))


def _format_of(cell: str) -> str | None:
    """The strftime format of a cell, with {a} and {b} for a day and month of unknown order."""
    match = next(filter(None, (spelling.fullmatch(cell) for spelling in _SPELLINGS)), None)
    if match is None:
        return None
    special = {"a": "{a}", "b": "{b}", "z": "%#z", "S": "%S%.f"}
    special["Y"] = "%Y" if len(match["Y"]) == 4 else "%y"
    special["H"] = "%I" if match["p"] else "%H"
    spelling = cell
    for name in sorted(filter(match.group, match.groupdict()), key=match.start, reverse=True):
        spelling = spelling[: match.start(name)] + special.get(name, f"%{name}") + spelling[match.end(name) :]
    return spelling
