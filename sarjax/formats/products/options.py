"""The user's options for reading a product."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from sarjax.errors import InputError

VALUES = ("amplitude", "power", "db")


@dataclass(frozen=True)
class ProductOptions:
    """Which part of a product to read, and what its metadata leave out.

    Attributes:
        values: What real pixels are: amplitude, power or db. By default, what the file says,
            or else what the pixels show.
        band: A polarisation such as VH, or a band's description or number, counted from 1.
        swath: One of a Sentinel-1 product's swaths, such as IW2.
        variable: The matrix to read, if a `.mat`, netCDF or HDF5 file has several.
        radar: A radar file. Its keys replace the product's.
        parameters: Single keys of a radar file, as `--set` gives. They replace those of `radar`.
        db_step: The decibels in one count of an image of stretched decibels, such as one in eight
            bits. By default it is measured from the speckle.

    Example:
        >>> import sarjax
        >>> sarjax.ProductOptions(swath="IW2", band="VH", parameters={"height_m": 35.0}).band
        'VH'
    """

    values: str | None = None
    band: str | None = None
    swath: str | None = None
    variable: str | None = None
    radar: str | os.PathLike[str] | None = None
    parameters: Mapping[str, float | str] = field(default_factory=dict)
    db_step: float | None = None

    def __post_init__(self) -> None:
        if self.values not in (None, *VALUES):
            raise InputError(f"values is {self.values!r}. Use one of {', '.join(VALUES)}.")
        if self.db_step is not None and not 0 < self.db_step < math.inf:
            raise InputError(f"db_step is {self.db_step}. Give a number above 0.")
        if self.db_step is not None and self.values not in (None, "db"):
            raise InputError(f"db_step is for decibels, and values is {self.values}. Keep one.")
        for name, value in self.parameters.items():
            if not isinstance(value, str) and not math.isfinite(value):
                raise InputError(f"{name} is {value}. Give a finite number.")
