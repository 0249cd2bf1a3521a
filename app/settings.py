"""Every setting, each read from the environment variable NAMU_<NAME>."""

import re
from functools import cache
from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NAMU_", env_ignore_empty=True, frozen=True)

    database_url: str = "sqlite:///namu.db"
    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    # Two, so that a long job does not hold up every short one.
    job_workers: NonNegativeInt = 2
    job_attempts: PositiveInt = 3
    job_lease_seconds: float = Field(default=15, ge=2, le=30)
    job_timeout_seconds: PositiveFloat = 86_400
    job_memory_mb: PositiveInt | None = None
    dask_scheduler: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    model_cache_mb: PositiveInt = 512
    max_body_mb: PositiveInt = 2048
    max_request_mb: PositiveInt = 2
    max_unpacked_mb: PositiveInt = 8192
    max_rows: PositiveInt = 100_000_000
    max_columns: PositiveInt = 20_000
    max_json_depth: PositiveInt = 32
    max_classes: PositiveInt = 1000
    max_trees: PositiveInt = 100_000
    max_candidates: int = Field(default=100_000, ge=1, le=100_000)
    max_queued_jobs: PositiveInt = 1000

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("allowed_hosts")
    @classmethod
    def _names_only(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if wrong := [host for host in hosts if not re.fullmatch(r"[a-z0-9_.*-]+", host)]:
            raise ValueError(f"{wrong[0]!r} is not a name; leave out the scheme and the port")
        return hosts

    @field_validator("api_key", "predict_key")
    @classmethod
    def _usable_key(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if key is None:
            return None
        key = SecretStr(key.get_secret_value().strip())  # one read from a file often ends in a line break
        if not key or not key.get_secret_value().isprintable():
            raise ValueError("a key must be one line of text, and not blank")
        if key == info.data.get("api_key"):
            raise ValueError("it must differ from NAMU_API_KEY")
        return key


@cache
def process_settings() -> Settings:
    """Read once, since parsing the environment takes some ten thousand calls."""
    return Settings()
