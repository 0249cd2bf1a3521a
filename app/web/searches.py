"""/searches: the list, and a search's results."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response

from app.http.dependencies import IdOrName, Service
from app.searches import routes as api
from app.searches import service as searches
from app.searches.schemas import CandidateResult
from app.web import charts
from app.web.pages import Position, go_to, page_router, render, window
from app.web.wording import literal

router = page_router("/searches")


@dataclass(frozen=True)
class Sweep:
    """Every candidate's place along one parameter."""

    name: str
    axis: charts.Axis
    places: list[float]


@router.get("")
def searches_page(request: Request, service: Service, page: Position = 1) -> Response:
    found = searches.list_searches(service.database, *window(page))
    return render(request, "searches", searches=found, page=page)


@router.get("/{id}")
def search_page(request: Request, service: Service, id: IdOrName, page: Position = 1) -> Response:
    search = searches.get_search(service.database, id)
    results = []
    if search.status == "ready":
        results = searches.list_results(service.database, search.id, 0, search.n_candidates).items
    sweeps = [_sweep(name, results) for name in search.best_params or ()]
    return render(request, "search", search=search, results=results, sweeps=sweeps, page=page)


@router.post("/{id}/cancel")
def cancel_from_form(service: Service, id: IdOrName) -> Response:
    return go_to(f"/searches/{api.cancel_search(service, id).id}")


@router.post("/{id}/delete")
def delete_from_form(service: Service, id: IdOrName) -> Response:
    api.delete_search(service, id)
    return go_to("/searches")


def _sweep(name: str, results: list[CandidateResult]) -> Sweep:
    values = [result.params[name] for result in results]
    if all(map(_is_number, values)):
        return Sweep(name, charts.wide_axis(values), values)
    ordered = sorted(values, key=lambda value: (0, value) if _is_number(value) else (1, literal(value)))
    places = {text: float(place) for place, text in enumerate(dict.fromkeys(map(literal, ordered)))}
    return Sweep(name, charts.named_axis(list(places)), [places[literal(value)] for value in values])


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
