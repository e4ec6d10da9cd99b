"""The web UI."""

from collections.abc import Callable

from fastapi import APIRouter

from barca_core.service.session import Session


def router(open_session: Callable[[], Session]) -> APIRouter:
    return APIRouter()
