"""The routes of every protocol."""

from fastapi import APIRouter

router = APIRouter()
