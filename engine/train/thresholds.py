"""Where between two neighbouring values a threshold goes."""

import numpy as np

from engine.arrays import Floats
from engine.data.columns import MICROSECONDS_A_DAY

_DIGITS = 15  # every decimal of this many digits survives the trip through a float64
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all that a float64 holds exactly


def midpoints(below: Floats, above: Floats) -> Floats:
    """Halfway, at or above `below` and under `above`, as a person would write it.

    The midpoint of two short decimals is a short decimal, but their float64 midpoint may be a last
    bit away from it: 16.795000000000002. A decimal that close is taken in its place.
    """
    middle = below / 2 + above / 2  # their sum could overflow
    size = np.maximum(np.abs(below), np.abs(above))
    places = _DIGITS - 1 - np.floor(np.log10(size)).astype(np.intp)
    usual = np.abs(places) < len(_POWERS_OF_TEN)
    up, down = (_POWERS_OF_TEN[np.maximum(power, 0) * usual] for power in (places, -places))
    short = np.rint(middle * up / down) * down / up  # one of the two is 1, so each step rounds once
    for position in (~usual & (size < 1e308)).nonzero()[0].tolist():
        short[position] = round(float(middle[position]), int(places[position]))
    fits = (np.abs(short - middle) <= size * 2**-51) & (below <= short) & (short < above)
    # Between adjacent doubles, the midpoint may round onto the upper one.
    return np.where(fits, short, np.where((below <= middle) & (middle < above), middle, below)) + 0.0


def date_unit(moments: Floats) -> int:
    """A day or a second where every moment is that round, and otherwise a microsecond."""
    whole = moments[~np.isnan(moments)].astype(np.int64)
    return next(unit for unit in (MICROSECONDS_A_DAY, 1_000_000, 1) if not (whole % unit).any())
