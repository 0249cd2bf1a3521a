"""The other ways to write a level that the service accepts, for formats that cannot run its rule."""

import unicodedata

from engine.data.cells import Markers, level_key
from engine.data.columns import Feature


def respellings(feature: Feature, code: int) -> list[str]:
    """Of a level that is no number, with single spaces. They stand for it in any letter case and spacing."""
    level, spellings = feature.levels[code], feature.spellings
    key = level_key(level)
    if not isinstance(key, str) or not spellings.is_unambiguous(level):
        return []
    texts = [key]
    if not level.isascii():  # neither format folds every letter, or joins an accent to its letter
        own = " ".join(level.split()).removesuffix(".")
        texts += [own, *(case(own) for case in (str.lower, str.upper, str.capitalize, str.title))]
        texts += [unicodedata.normalize(form, text) for form in ("NFC", "NFD") for text in texts]
    if ":" in key:  # a time of day
        texts += [f"0{key}", f"{key}:00", f"0{key}:00"]
    texts += [f"{text}." for text in texts]
    return [text for text in dict.fromkeys(texts) if text.strip() and spellings.code(text) == code]


def lookalikes(feature: Feature, markers: Markers) -> list[str]:
    """The markers of a gap that would pass for a level, as NA would for na."""
    return [text for text in markers.texts if feature.spellings.code(text) is not None]
