"""Numbers as people write them: either decimal mark, thousands separators, signs and units."""

import math
import re
from functools import cached_property

import polars as pl

from app.tables.raw import RawColumn, filled, without
from app.tables.table import DecimalMark

# Full-width forms, the typographic minus, thin spaces and the Swiss apostrophe.
_TO_ASCII = {chr(ord(char) + 0xFEE0): char for char in "0123456789.,+-%()$"} | {
    "\u2212": "-",
    "\u2013": "-",
    "\u2009": " ",
    "\u202f": " ",
    "\u2019": "'",
}
_TRANSLATION = str.maketrans(_TO_ASCII)
CURRENCY = r"(?:US|R|A|C|HK)?\$|[€£¥₩￦₹₽₺]|USD|EUR|GBP|JPY|KRW|CHF|CNY|INR|kr|zł|원|円|元"
# Bare letters that also end codes and sizes (3A, 5K, 1990s) are left out.
_MEASURE = r"%|‰|°[CF]?|℃|㎡|[kmµ]?g|[kcmµ]?m|m²|m[lL]|lbs?|oz|ft|km/h|mph|kWh?|ms|min|[KMG]B| [hslL]"
_NUMERAL = (
    rf"^(?P<open>\()?(?P<sign>[-+])?(?:(?P<prefix>{CURRENCY}) ?(?P<late_sign>[-+(])?)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?(?:\.|[eE][-+]?[0-9]+)?)"
    rf"(?: ?(?P<suffix>{CURRENCY}|{_MEASURE}))?(?P<close>[-)])?$"
)
# A spreadsheet's accounting format shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = rf"^(?:(?:{CURRENCY}) ?-|- ?(?:{CURRENCY}))$"
_GROUPED = {
    ".": r"^[-+]?[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*(?:,[0-9]{3})+|(?:[ '][0-9]{3})+)(?:\.[0-9]*)?$",
    ",": r"^[-+]?[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+|(?:[ '][0-9]{3})+)(?:,[0-9]+)?$",
}
OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
ZERO_PADDED = r"^0[0-9]+$"

_numeral = re.compile(_NUMERAL)
_plain = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def looks_like_number(cell: str) -> bool:
    match = _numeral.match(re.sub(_ACCOUNTING_ZERO, "0", cell.translate(_TRANSLATION)))
    if match is None:
        return False
    digits = match["digits"]
    return is_plain_number(digits.replace(",", ".")) or any(
        re.match(form, digits) for form in _GROUPED.values()
    )


def is_plain_number(cell: str) -> bool:
    return _plain.fullmatch(cell) is not None


def proves_decimal_point(cell: str) -> bool:
    """True of 1.5 and 0.123, but not of 1.234, whose point could separate thousands."""
    return "." in cell and is_plain_number(cell) and not re.match(_GROUPED[","], cell)


def plain_numbers(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """The cells as numbers, or None if any may be a word, an infinity or a zero-padded code."""
    values = cells if cells.dtype == dtype else cells.cast(dtype, strict=False)
    n_failed = 0 if values is cells else values.null_count() - cells.null_count()
    if n_failed and n_failed != (cells == "").sum():
        return None
    if dtype == pl.Float64:
        return values if math.isfinite(values.sum()) else None
    # These sort as a zero and then a digit, which is far cheaper to ask than a pattern.
    return None if ((cells >= "00") & (cells < "0:")).any() else values


def finite_floats(text: pl.Series) -> pl.Series:
    values = text.cast(pl.Float64, strict=False)
    return without(values, ~values.is_finite())


class Numerals:
    """A column of tidy text, read as numbers under either decimal mark."""

    def __init__(self, text: pl.Series, stored: pl.Series | None = None) -> None:
        self._stored = stored
        self._digits = text if stored is None else without(text, stored.is_not_null())
        self._readings: dict[DecimalMark, tuple[pl.Series, pl.Series, bool]] = {}
        self.units: list[str] = []
        plain = finite_floats(self._digits)
        odd = (plain.is_null() & self._digits.is_not_null()).arg_true()
        cells = self._digits.gather(odd)
        self.is_plain = not cells.str.contains(rf"\d|{_ACCOUNTING_ZERO}").any()
        if self.is_plain:
            self._readings["."] = (plain, self._digits, False)
            return
        dressed = ~cells.str.contains(r"^-?[0-9]+,[0-9]+$")
        if dressed.any():
            digits, self.units = _undress(cells.filter(dressed))
            self._digits = self._digits.clone().scatter(odd.filter(dressed), digits)

    def under(self, mark: DecimalMark) -> pl.Series:
        """Float64 values, null wherever the cell is no number with that decimal mark."""
        return self._reading(mark)[0]

    def has_thousands(self, mark: DecimalMark) -> bool:
        return self._reading(mark)[2]

    @cached_property
    def is_marked(self) -> bool:
        """Whether any number holds a point or a comma."""
        digits = self._digits.filter(self.under(".").is_not_null()) if self.is_plain else self._digits
        return digits.head(100).str.contains("[.,]").any() or digits.str.contains("[.,]").any()

    @cached_property
    def evident_mark(self) -> DecimalMark | None:
        """The decimal mark that more of the cells insist on."""
        if not self.is_marked:
            return None
        if self.is_plain and any(map(proves_decimal_point, self._digits.head(100).drop_nulls())):
            return "."
        lead = self.under(",").null_count() - self.under(".").null_count()
        return None if lead == 0 else "." if lead > 0 else ","

    @cached_property
    def doubtful(self) -> pl.Series:
        """A mask of the cells, such as 1,234, whose value depends on the decimal mark."""
        return (self.under(".") != self.under(",")).fill_null(False)

    def holds(self, sign: DecimalMark) -> pl.Series:
        """A mask of the numbers written with this sign."""
        return self._digits.str.contains(sign, literal=True).fill_null(False)

    def shows(self, mark: DecimalMark) -> bool:
        """Whether some cell is a number only under this mark."""
        return (self.under(mark).is_not_null() & self.under(OTHER_MARK[mark]).is_null()).any()

    def _may_mix(self, mark: DecimalMark) -> bool:
        """Whether some cell is no number under this mark, and might be one under the other."""
        is_settled = self.is_plain and mark == "."
        return not is_settled and self.under(mark).null_count() > self._digits.null_count()

    def read(self, mark: DecimalMark, *, strict: bool = False) -> pl.Series:
        """The values, as Int64 if all are written whole.

        Unless `strict`, a cell with the other mark is read too, so long as that casts doubt on no cell.
        """
        values, canonical, _ = self._reading(mark)
        if not strict and self._may_mix(mark) and not self.doubtful.any():
            values = filled(values, self.under(OTHER_MARK[mark]))
        whole = canonical.cast(pl.Int64, strict=False)
        if whole.null_count() == values.null_count() < len(values):
            values = whole
        if self._stored is None:
            return values
        return whole_if_possible(filled(self._stored, values.cast(pl.Float64)))

    def _reading(self, mark: DecimalMark) -> tuple[pl.Series, pl.Series, bool]:
        """The values, the text they were parsed from, and whether any had thousands separators."""
        if mark not in self._readings:
            digits = self._digits
            grouped = digits.str.contains(_GROUPED[mark]).fill_null(False)
            if grouped.any():
                digits = digits.str.replace_all(f"[{OTHER_MARK[mark]} ']", "").zip_with(grouped, digits)
            if mark == ",":
                digits = without(digits, digits.str.contains(".", literal=True))
                digits = digits.str.replace(",", ".", literal=True)
            self._readings[mark] = (finite_floats(digits), digits, grouped.any())
        return self._readings[mark]


def whole_if_possible(values: pl.Series) -> pl.Series:
    """For cells stored as floats, which do not tell 7 from 7.0."""
    is_whole = (values == values.floor()) & (values.abs() <= 2**53)
    return values.cast(pl.Int64) if is_whole.all() else values


def blank_out(column: RawColumn, markers: list[str]) -> RawColumn:
    """Null the caller's markers of a missing value. A number among them matches in any spelling."""
    if not markers:
        return column
    codes = [float(marker) for marker in markers if is_plain_number(marker) or marker in ("inf", "-inf")]
    if column.values.dtype.is_numeric():
        hit = column.values.cast(pl.Float64).is_in(codes)
    else:
        text = column.text()
        hit = text.is_in(markers)
        if codes:
            spelled_out = text.str.replace(r"[.,]0{1,2}$", "").str.replace(
                r"^(-?[0-9]+),([0-9]{1,2})$", "$1.$2"
            )
            hit = hit | finite_floats(without(spelled_out, text.str.contains(ZERO_PADDED))).is_in(codes)
    return RawColumn(
        without(column.values, hit), None if column.stored is None else without(column.stored, hit)
    )


def _undress(cells: pl.Series) -> tuple[pl.Series, list[str]]:
    """Each cell as a sign and digits (null if it is no number), and the units that were beside them."""
    parts = (
        cells.str.replace_many(_TO_ASCII)
        .str.replace(_ACCOUNTING_ZERO, "0")
        .str.extract_groups(_NUMERAL)
        .struct.unnest()
    )
    signs = pl.concat_str("open", "sign", "late_sign", "close", ignore_nulls=True)
    sign = signs.replace_strict({"": "", "+": "", "-": "-", "()": "-"}, default=None, return_dtype=pl.String)
    numbers = parts.select(digits=sign + pl.col("digits"), unit=pl.coalesce("suffix", "prefix"))
    units = numbers.drop_nulls()["unit"].str.strip_chars().unique()
    return numbers["digits"], sorted(units)
