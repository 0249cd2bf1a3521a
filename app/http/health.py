"""Probes for an orchestrator."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from app.errors import UnavailableError
from app.http.dependencies import Service
from app.http.problems import PROBLEM_RESPONSES
from app.models.references import catalogue_revision

router = APIRouter(prefix="/health", tags=["health"], responses=PROBLEM_RESPONSES)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/ready")
def ready(service: Service) -> Health:
    """The database answers and a worker, if this server has any, has warmed up; 503 otherwise."""
    catalogue_revision(service.database)
    if not service.runner.warmed_up.is_set():
        raise UnavailableError("warming_up", "The first worker process is still starting. Try again shortly.")
    return Health()
