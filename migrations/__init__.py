"""Alembic migrations, which `namu serve` applies at start."""
