"""/metrics"""

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app.http.dependencies import Service
from app.http.routing import strict_router

router = strict_router("", "health")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Service) -> Response:
    """Requests, latency, jobs, and each model's rows, missing values and unseen levels, for Prometheus."""
    return Response(generate_latest(service.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
