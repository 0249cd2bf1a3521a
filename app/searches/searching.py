"""The search job. Only worker processes import this module."""

from sqlalchemy import update

from app.jobs.service import Attempt
from app.jobs.worker import Progress
from app.models.training import fit, publish
from app.storage.blobs import writing_with_blob
from app.storage.database import Database
from app.storage.tables import SearchRow
from engine.selection.space import candidates


def search(database: Database, attempt: Attempt, report: Progress) -> None:
    drawn = candidates(**attempt.payload["space"])
    trained = fit(database, attempt, report, drawn)
    ranking = trained.outcome.search
    assert ranking is not None
    with writing_with_blob(database, trained.file) as (session, blob_id):
        publish(session, attempt, trained, blob_id)
        session.execute(
            update(SearchRow)
            .filter_by(job_id=attempt.job_id)
            .values(best_params=ranking.best_params, best_score=ranking.best_score, results=ranking.results)
        )
