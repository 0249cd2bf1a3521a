"""Answering together the small requests that arrive in one turn of the event loop.

A call to a model costs about as much as a row does. No request waits for others to come, and no batch
changes a row's answer.
"""

import asyncio

import numpy as np

from app.predictions.answering import Answer, answer
from app.predictions.binding import Bound
from app.predictions.cache import ServedModel
from app.predictions.schemas import PredictOptions
from engine.arrays import Floats

_Waiting = list[tuple[Floats, asyncio.Future[Answer]]]


class Gathering:
    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], _Waiting] = {}

    def answer(self, served: ServedModel, values: Floats, options: PredictOptions) -> asyncio.Future[Answer]:
        """`values` come from no unseen level."""
        loop, key = asyncio.get_running_loop(), (id(served), id(options))
        if key not in self._waiting:
            self._waiting[key] = []
            # The call holds both, so that their ids stay theirs.
            loop.call_soon(self._answer_all, key, served, options)
        self._waiting[key].append((values, future := loop.create_future()))
        return future

    def _answer_all(self, key: tuple[int, int], served: ServedModel, options: PredictOptions) -> None:
        waiting = [(values, future) for values, future in self._waiting.pop(key) if not future.cancelled()]
        if not waiting:
            return
        try:
            bound = Bound(np.concatenate([values for values, _ in waiting]))
            outputs, predictions, intervals = answer(served, bound, options.threshold, options.interval)
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        end = 0
        for values, future in waiting:
            rows = slice(end, end := end + len(values))
            future.set_result(
                Answer(outputs[rows], predictions[rows], None if intervals is None else intervals[rows])
            )
