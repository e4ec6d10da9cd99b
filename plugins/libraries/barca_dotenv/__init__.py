"""What barca knows about python-dotenv."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("dotenv", "barca_dotenv", ("dotenv",), priority=0)]
