"""Pickles what no other format gives back exactly."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    return [Provider("pickle", "barca_pickle.serializer:PickleSerializer", ("*",), priority=-100)]
