"""Which of a file's columns is which of a model's."""

from itertools import compress

from app.tables.names import find_column, fitting_names, suggestion
from app.tables.needs import Needs
from app.tables.options import ReadOptions
from app.tables.raw import RawTable
from engine.data.cells import tidy
from engine.errors import InputError, Notice, listed
from engine.explain.spelling import counted


def match_columns(raw: RawTable, options: ReadOptions, needs: Needs) -> list[int]:
    """The position of each wanted column, and then of any id column. The table gets a notice of the rest."""
    if raw.format.header:
        names, positions = raw.names, _by_name(raw, needs)
    else:
        names = _names_by_position(raw, options, needs)
        positions = [names.index(name) for name in needs.wanted]
    if needs.id_column is not None:
        positions.append(names.index(find_column(tidy(needs.id_column), names)))
    taken = set(positions)
    if extra := [name for position, name in enumerate(names) if position not in taken]:
        message = f"Passed over {listed(extra)}, which the model does not use."
        raw.notices.append(Notice("extra_columns", message))
    return positions


def _by_name(raw: RawTable, needs: Needs) -> list[int]:
    sent = {name: position for position, name in enumerate(raw.names)}
    # A column that exactly names one of the model's never stands in for another.
    spare = [name for name in compress(raw.names, needs.may_read(raw.names)) if name not in needs.specs]
    found = {}
    for name in needs.wanted:
        if name in sent:
            found[name] = sent.pop(name)
        elif fitting_names(name, spare):
            spare.remove(match := find_column(name, spare))
            found[name] = sent.pop(match)
    if absent := [name for name in needs.wanted if name not in found]:
        advice = suggestion(absent[0], list(sent) or raw.names)
        if not found and raw.format.format in ("csv", "xlsx"):
            advice += " If the file has no header, pass header=false."
        raise InputError(
            "missing_column", f"The table lacks {listed(absent)}, which the model needs. {advice}"
        )
    return list(found.values())


def _names_by_position(raw: RawTable, options: ReadOptions, needs: Needs) -> list[str]:
    every, wanted = list(needs.specs), needs.wanted
    if needs.trained.header and options.header is None:
        raise InputError(
            "missing_column",
            f"The file has no header that names {listed(wanted)}. Add one, or pass header=false to take its "
            "columns in the order of the training file.",
        )
    layouts = [
        every,
        [name for name in every if name != needs.target],
        [name for name in every if name in wanted],
    ]
    layouts = [names for names in layouts if set(wanted) <= set(names)]
    width = len(raw.columns)
    while width > len(every) and raw.columns[width - 1].is_blank().all():
        width -= 1
    names = next((names for names in layouts if len(names) == width), None)
    if names is None:
        widths = " or ".join(str(each) for each in dict.fromkeys(map(len, layouts)))
        raise InputError(
            "missing_column",
            f"The file has no header and {counted(width, 'column')}, but the model takes {widths}. "
            f"Send that many, or add a header that names {listed(wanted)}.",
        )
    return names
