"""Answering together the small requests that arrive in one turn of the event loop.

Each step from cells to a reply costs about as much for many rows as for one. No request waits for others to
come, and no batch changes a row's answer.
"""

import asyncio
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Any

from app.predictions.answering import answer
from app.predictions.binding import Bound
from app.predictions.cache import ServedModel
from app.predictions.replies import divided_json
from app.predictions.schemas import PredictOptions
from engine.errors import Notice

Reply = asyncio.Future[bytes | None]
_Waiting = list[tuple[list[Any], Sequence[Notice], Reply]]


class Gathering:
    def __init__(self) -> None:
        self._waiting: dict[tuple[ServedModel, int], _Waiting] = {}

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()  # each call makes a system call

    def reply(
        self, served: ServedModel, options: PredictOptions, cells: list[Any], notices: Sequence[Notice]
    ) -> Reply:
        """The JSON reply to cells that `served.plain` has lined up, or None if one of them is not plain."""
        if (waiting := self._waiting.get((served, id(options)))) is None:
            waiting = self._waiting[served, id(options)] = []
            self._loop.call_soon(self._close, served, options)  # the call keeps the id from being reused
        waiting.append((cells, notices, reply := self._loop.create_future()))
        return reply

    def _close(self, served: ServedModel, options: PredictOptions) -> None:
        waiting = [each for each in self._waiting.pop((served, id(options))) if not each[-1].cancelled()]
        try:
            _answer_all(served, options, waiting)
        except Exception as error:
            for *_, reply in waiting:
                if not reply.done():
                    reply.set_exception(error)


def _answer_all(served: ServedModel, options: PredictOptions, waiting: _Waiting) -> None:
    if not waiting:
        return
    cells, notices, replies = zip(*waiting, strict=True)
    values = served.plain.encode(reduce(iadd, cells, []))
    if values is not None:
        answered = answer(served, Bound(values), options.threshold, options.interval)
        width = values.shape[1]
        parts = divided_json(served, answered, [len(each) // width for each in cells], notices)
        for reply, part in zip(replies, parts, strict=True):
            reply.set_result(part)
    elif len(waiting) == 1:
        replies[0].set_result(None)
    else:  # halving finds the odd ones, and leaves the others in company
        _answer_all(served, options, waiting[::2])
        _answer_all(served, options, waiting[1::2])
