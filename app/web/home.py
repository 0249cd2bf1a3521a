"""The first page, and the one that asks for the key."""

from fastapi import Request, Response

from app.datasets.service import list_datasets
from app.http.dependencies import Service
from app.models.service import list_models
from app.web.pages import page_router, render

router = page_router()

RECENT = 5


@router.get("/")
def home_page(request: Request, service: Service) -> Response:
    datasets = list_datasets(service.database, 0, RECENT)
    return render(request, "home", datasets=datasets, models=list_models(service.database, None, 0, RECENT))


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/", failed: bool = False) -> Response:
    return render(request, "sign_in", next=next, failed=failed)
