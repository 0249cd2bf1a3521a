"""/v1/models: export and import."""

from app.http.routing import strict_router

router = strict_router("/v1/models", "exchange")
