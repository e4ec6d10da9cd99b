"""The values of a random project, from calling its functions with no cache."""

import importlib
import json
import os
import pickle
import sys
from functools import partial

import random_sql
from random_project import module_of, nested

import barca


def print_values(meaning, style, target, params, tagged):
    """Prints the value of each step that the target needs, pickled, since JSON would lose its type."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.getcwd())
    barca.param = partial(_param, params)
    values = {}
    for step in meaning.needed_by(target):
        if step.is_sql:
            function = partial(random_sql.rows, step, barca.param)
        else:
            module = importlib.import_module(module_of(meaning, style, step.name))
            function = partial(_call, getattr(module, step.name))
        given = {
            name: list(values[name].values()) if meaning.step(name).has_keys else values[name] for name in step.inputs
        }
        given |= {"old": tagged[step.tagged]} if step.tagged else {}
        if step.source:
            items = sorted(values[step.source].items())
            # A query sees all of a table that has no dimension, also one that lists its keys.
            if step.is_sql and not meaning.step(step.source).has_keys:
                items = [(key, values[step.source]) for key, _ in items]
            values[step.name] = {key: function(**given, key=key, **{step.source: item}) for key, item in items}
        elif step.has_keys:
            keys = params.get("keys", step.keys) if step.keys_in_param else step.keys
            values[step.name] = {key: function(**given, key=key) for key in sorted(keys)}
        else:
            values[step.name] = function(**given)
    print(json.dumps(pickle.dumps(values).hex()))


def as_printed(step, value):
    labelled = {f"key={key}": item for key, item in value.items()} if step.has_keys else value
    return json.loads(json.dumps(labelled, default=list))


def _param(params, name, default=None):
    return default | nested(params)["t"] if name == "t" else params.get(name, default)


def _call(function, **arguments):
    """In a process of its own, which finds the modules as their import left them."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            os.write(writing, pickle.dumps(function(**arguments)))
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(pid, 0)
    with open(reading, "rb") as pipe:
        return pickle.load(pipe)
