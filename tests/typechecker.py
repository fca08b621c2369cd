"""Checks the types and shapes of every call of a function of sarjax, as its annotations state them.

It takes the place of `jaxtyped` in jaxtyping's import hook. That builds two checkers whenever a
function is defined, a closure too, and binds the arguments in Python at every call, which was a
fifth of the suite's time. This builds one for each piece of code, when it is first called.
"""

import functools
import inspect
import threading
import types
from typing import Self

import jaxtyping
from beartype import BeartypeConf, beartype
from jaxtyping import jaxtyped

# As in mypy, an int may stand for a float.
_beartype = beartype(conf=BeartypeConf(is_pep484_tower=True))
_checkers = {}


class _Calls(threading.local):
    def __init__(self):
        self.functions = []


_calls = _Calls()


def install():
    jaxtyping.jaxtyped = lambda typechecker: checked
    jaxtyping.install_import_hook("sarjax", None)


def checked(function):
    """Enforces annotations, except a constructor's.

    JAX rebuilds a pytree through its constructor with placeholders or batched leaves, and
    settings must refuse bad values themselves, as they do outside the tests.
    """
    if inspect.isclass(function) or function.__name__ == "__init__":
        return function

    @functools.wraps(function)
    def call(*arguments, **keywords):
        __tracebackhide__ = True
        if (checker := _checkers.get(function.__code__)) is None:
            checker = _checkers[function.__code__] = _checker_like(function)
        _calls.functions.append(function)
        try:
            with jaxtyped("context"):
                return checker(*arguments, **keywords)
        finally:
            _calls.functions.pop()

    return call


def _checker_like(function):
    """It checks a call of whichever function is current, so that closures can share it."""

    def current(*arguments, **keywords):
        __tracebackhide__ = True
        return _calls.functions[-1](*arguments, **keywords)

    # A copy without the closure's values, which would otherwise be kept for ever.
    cells = tuple(types.CellType() for _ in function.__closure__ or ())
    signature = types.FunctionType(function.__code__, function.__globals__, closure=cells)
    # beartype can read `Self` only on a whole class, and the hook gives it one method at a time.
    hints = function.__annotations__
    signature.__annotations__ = {name: hint for name, hint in hints.items() if hint is not Self}
    return _beartype(functools.wraps(signature)(current))
