"""Keeps the garbage collector from walking a large value again and again while it is decoded."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def born_old() -> Iterator[None]:
    """What is made meanwhile goes straight to the oldest generation, so that it is not walked afterwards either."""
    if not gc.isenabled():
        yield
        return
    # Or an earlier step's garbage would be promoted with it.
    gc.collect(1)
    with paused():
        yield
        gc.freeze()
        gc.unfreeze()
