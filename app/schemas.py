"""Shapes that several features' requests and replies share."""

from collections.abc import Iterable
from typing import Annotated, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ModelWrapValidatorHandler, ValidationError, model_validator

from engine.errors import Notice

Item = TypeVar("Item")
# Control characters have no place in a log or a header, and PostgreSQL cannot store a NUL.
Key = Annotated[str, Field(min_length=1, max_length=300, pattern=r"^[^\x00-\x1f\x7f]*$")]
MAX_FAULTS = 25_000  # to describe one takes a kilobyte, and a body can hold a million


class Body(BaseModel):
    """A request body: an unknown field is refused, and `true` or "3" is not a number."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="wrap")
    @classmethod
    def _few_faults(cls, given: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:
            if (n_faults := error.error_count()) > MAX_FAULTS:
                raise ValueError(f"{n_faults:,} values are unknown or of the wrong type; see /docs") from None
            raise


class Message(BaseModel):
    """A warning or an error."""

    code: str = Field(description="Stable, for programs.")
    message: str


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    total: int = Field(description="How many there are on all pages together.")


def as_messages(notices: Iterable[Notice]) -> list[dict[str, str]]:
    """Notices as JSON, each once."""
    return [notice._asdict() for notice in dict.fromkeys(notices)]
