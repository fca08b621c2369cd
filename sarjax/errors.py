"""The one exception that sarjax raises for a mistake that its user can fix."""


class InputError(ValueError):
    """Bad input. The message names the file, the field and the fix, and is shown as it is."""
