"""/v1/datasets"""

from typing import Annotated, Any

from fastapi import Query, Response

from app.datasets import service as datasets
from app.datasets.schemas import Dataset, UploadOptions
from app.http.dependencies import DEFAULT_LIMIT, IdOrName, Limit, Offset, Service
from app.http.examples import LABELLED_ROWS
from app.http.routing import json_reply, strict_router
from app.http.uploads import TableUpload, table_body
from app.schemas import Page

router = strict_router("/v1/datasets", "datasets")


@router.post("", status_code=201, openapi_extra=table_body(LABELLED_ROWS))
def upload_dataset(
    service: Service, options: Annotated[UploadOptions, Query()], upload: TableUpload, response: Response
) -> Dataset:
    """Store a table. The reply profiles each column and says how the file was read."""
    dataset = datasets.create_dataset(service.database, upload, options)
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(service: Service, offset: Offset = 0, limit: Limit = DEFAULT_LIMIT) -> Page[Dataset]:
    """The newest first."""
    return datasets.list_datasets(service.database, offset, limit)


@router.get("/{id}")
def get_dataset(service: Service, id: IdOrName) -> Dataset:
    """The same reply as the upload gave."""
    return Dataset.model_validate(datasets.find_dataset(service.database, id))


@router.get("/{id}/rows", response_model=Page[dict[str, Any]])
def get_rows(service: Service, id: IdOrName, offset: Offset = 0, limit: Limit = DEFAULT_LIMIT) -> Response:
    """The values as read: dates in ISO form, and null where a value is missing."""
    return json_reply(datasets.read_rows(service.database, id, offset, limit))


@router.delete("/{id}", status_code=204)
def delete_dataset(service: Service, id: IdOrName) -> None:
    """Models trained on it keep serving. A name will do only when no other dataset has it."""
    datasets.delete_dataset(service.database, id)
