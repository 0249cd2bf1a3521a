"""A search is one job that both ranks the candidates and trains the winner, as an ordinary model."""

from app.errors import ConflictError
from app.jobs import service as jobs
from app.models.planning import plan_training
from app.models.service import delete_model, queue_model
from app.schemas import Page
from app.searches.schemas import CandidateResult, SearchReply, SearchRequest
from app.settings import Settings
from app.storage.database import Database
from app.storage.queries import find_named, newest_first
from app.storage.tables import SearchRow
from engine.errors import InputError, Notice, listed
from engine.selection.metrics import check_scoring
from engine.selection.space import candidates


def start_search(database: Database, settings: Settings, request: SearchRequest) -> SearchRow:
    space = request.model_dump(include={"strategy", "space", "n_iter", "seed"})
    drawn = candidates(**space)
    if len(drawn) > settings.max_candidates:
        raise InputError(
            "too_many_candidates",
            f"The search has {len(drawn):,} candidates, and the limit is {settings.max_candidates:,}. "
            "Narrow the space, draw fewer at random, or raise NAMU_MAX_CANDIDATES.",
        )
    plan = plan_training(database, settings, request, drawn)
    if overridden := sorted(request.params.keys() & request.space.keys()):
        message = f"The values in space were tried for {listed(overridden)}, in place of the one in params."
        plan.notices.append(Notice("params_overridden", message))
    with database.writing() as session:
        model = queue_model(session, request.name, plan, "search", space=space)
        search = SearchRow(
            name=model.name,
            job=model.job,
            model_id=model.id,
            strategy=request.strategy,
            scoring=check_scoring(request.cv.scoring, plan.recipe.task),
            n_candidates=len(drawn),
        )
        session.add(search)
    return search


def get_search(database: Database, key: str) -> SearchReply:
    with database.reading() as session:
        return _describe(find_named(session, SearchRow, "search", key))


def list_searches(database: Database, offset: int, limit: int) -> Page[SearchReply]:
    with database.reading() as session:
        rows, total = newest_first(session, SearchRow, offset, limit)
    return Page(items=[_describe(row) for row in rows], total=total)


def list_results(database: Database, key: str, offset: int, limit: int) -> Page[CandidateResult]:
    with database.reading() as session:
        search = find_named(session, SearchRow, "search", key)
        results = search.results
    if results is None:
        raise ConflictError("search_not_ready", f"The search has no results: it is {search.job.status}.")
    return Page[CandidateResult](items=results[offset : offset + limit], total=len(results))


def cancel_search(database: Database, key: str) -> SearchReply:
    with database.writing() as session:
        search = find_named(session, SearchRow, "search", key)
        jobs.cancel(session, search.job_id)
        return _describe(search)


def delete_search(database: Database, key: str) -> None:
    with database.writing() as session:
        search = find_named(session, SearchRow, "search", key, only=True)
        jobs.cancel(session, search.job_id)
        session.delete(search)


def discard_search(database: Database, search: SearchRow) -> None:
    """Removes a search that was refused, and the model that it never trained."""
    delete_search(database, search.id)
    delete_model(database, search.job.payload["model_id"])


def _describe(search: SearchRow) -> SearchReply:
    stored = {name: getattr(search, name) for name in SearchReply.model_fields if hasattr(search, name)}
    return SearchReply(**stored, **jobs.state_of(search.job))
