"""The checker that jaxtyping's import hook applies to every function of sarjax."""

from beartype import BeartypeConf, beartype

# As in mypy, an int may stand for a float.
_beartype = beartype(conf=BeartypeConf(is_pep484_tower=True))


def check(function):
    """Enforces annotations, except a constructor's.

    JAX rebuilds a pytree through its constructor with placeholders or batched leaves, and
    settings must refuse bad values themselves, as they do outside the tests.
    """
    return function if function.__name__ == "__init__" else _beartype(function)
