"""The colours that every picture shares."""

import colorsys

INK, MUTED, LINE, FAINT = "#1f2933", "#52606d", "#9aa5b1", "#e4e7eb"
# The first are Okabe and Ito's, which stay apart under colour blindness.
_CLASSES = ("#e69f00", "#3d9bd9", "#009e73", "#cc79a7", "#d55e00", "#8b7fd6", "#c9bd1f", "#7f8c8d")
NEGATIVE, POSITIVE = _CLASSES[:2]
_GOLDEN_TURN = 0.381966


def class_colour(position: int) -> str:
    if position < len(_CLASSES):
        return _CLASSES[position]
    return _hex(colorsys.hls_to_rgb(position * _GOLDEN_TURN % 1, 0.5 + position % 3 * 0.06, 0.55))


def tint(colour: str, strength: float) -> str:
    """From white at 0 to the colour itself at 1."""
    red, green, blue = (1 - strength * (1 - channel / 255) for channel in bytes.fromhex(colour[1:]))
    return _hex((red, green, blue))


def _hex(channels: tuple[float, float, float]) -> str:
    return "#" + bytes(round(channel * 255) for channel in channels).hex()
