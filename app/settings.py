"""Every setting, each read from the environment variable NAMU_<NAME>."""

from pydantic import Field, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NAMU_", env_ignore_empty=True, frozen=True)

    database_url: str = "sqlite:///namu.db"
    api_key: SecretStr | None = None
    # Two, so that a long job does not hold up every short one.
    job_workers: PositiveInt = 2
    job_attempts: PositiveInt = 3
    job_lease_seconds: float = Field(default=15, ge=2, le=30)
    model_cache_mb: PositiveInt = 512
    max_classes: PositiveInt = 1000
