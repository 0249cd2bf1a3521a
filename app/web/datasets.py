"""/datasets: uploading a table, and looking at what was read."""

from importlib.resources import files

from fastapi import Request, Response
from starlette.datastructures import UploadFile

from app.datasets import routes as api
from app.datasets import service as datasets
from app.datasets.schemas import UploadOptions
from app.http.dependencies import IdOrName, Service
from app.tables import Upload
from app.web.forms import Form, filled
from app.web.pages import Position, go_to, page_router, render, window
from engine.errors import InputError

router = page_router("/datasets")

COLUMNS_A_PAGE = 50
ROWS_SHOWN = 10
EXAMPLE = files("app.web") / "example" / "iris.csv"
_ONE_A_LINE = ("missing", "type")


@router.get("")
def datasets_page(request: Request, service: Service, page: Position = 1) -> Response:
    found = datasets.list_datasets(service.database, *window(page))
    return render(request, "datasets", datasets=found, page=page)


@router.post("")
def upload_from_form(service: Service, form: Form) -> Response:
    file = form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InputError("invalid_form", "Choose a file to upload.")
    given = filled(form)
    lists = {name: list(filter(None, given.get(name, "").splitlines())) for name in _ONE_A_LINE}
    options = UploadOptions.model_validate(given | lists)
    upload = Upload(file.file.read(), file.content_type, file.filename)
    return go_to(f"/datasets/{api.upload_dataset(service, options, upload, Response()).id}")


@router.post("/example")
def upload_example(service: Service) -> Response:
    upload = Upload(EXAMPLE.read_bytes(), filename=EXAMPLE.name)
    return go_to(f"/datasets/{api.upload_dataset(service, UploadOptions(), upload, Response()).id}")


@router.get("/{id}")
def dataset_page(request: Request, service: Service, id: IdOrName, page: Position = 1) -> Response:
    dataset = api.get_dataset(service, id)
    return render(request, "dataset", dataset=dataset, page=page, size=COLUMNS_A_PAGE)


@router.get("/{id}/rows")
def rows_part(request: Request, service: Service, id: IdOrName, page: Position = 1) -> Response:
    dataset = api.get_dataset(service, id)
    offset, limit = window(page, COLUMNS_A_PAGE)
    rows = datasets.read_rows(service.database, dataset.id, 0, ROWS_SHOWN)["items"]
    return render(request, "parts/rows", columns=dataset.format.columns[offset : offset + limit], rows=rows)


@router.post("/{id}/delete")
def delete_from_form(service: Service, id: IdOrName) -> Response:
    api.delete_dataset(service, id)
    return go_to("/datasets")
