"""The one exception that sarjax raises for a mistake that its user can fix."""


class InputError(ValueError):
    """Bad input. The message names the file, the field and the fix, and is shown as it is.

    Example:
        >>> import sarjax
        >>> sarjax.load_config("short_cpi", {"sead": 1})
        Traceback (most recent call last):
        sarjax.errors.InputError: short_cpi: unknown key 'sead'. Did you mean seed?
    """
