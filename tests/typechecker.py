"""The checker that jaxtyping's import hook applies to every function of sarjax."""

from typing import Self

from beartype import BeartypeConf, beartype

# As in mypy, an int may stand for a float.
_beartype = beartype(conf=BeartypeConf(is_pep484_tower=True))


def check(function):
    """Enforces annotations, except a constructor's.

    JAX rebuilds a pytree through its constructor with placeholders or batched leaves, and
    settings must refuse bad values themselves, as they do outside the tests.
    """
    if function.__name__ == "__init__":
        return function
    # beartype can read `Self` only on a whole class, and the hook gives it one method at a time.
    hints = function.__annotations__
    function.__annotations__ = {name: hint for name, hint in hints.items() if hint is not Self}
    return _beartype(function)
