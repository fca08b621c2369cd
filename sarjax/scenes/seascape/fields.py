"""Random patterns over a square of pixels, from which coasts, land and sea are made."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from sarjax.scenes.clutter import coloured

Map = Float[Array, "side side"]


@dataclass(frozen=True)
class Axes:
    """Each pixel's coordinates from the square's centre, in pixels."""

    u: Array
    v: Array

    @classmethod
    def of(cls, side: int) -> "Axes":
        line = jnp.arange(side) - (side - 1) / 2
        return cls(line[None], line[:, None])

    def turned(self, angle: Array) -> "Axes":
        cosine, sine = jnp.cos(angle), jnp.sin(angle)
        return Axes(cosine * self.u + sine * self.v, cosine * self.v - sine * self.u)

    def moved(self, u: ArrayLike, v: ArrayLike) -> "Axes":
        return Axes(self.u - u, self.v - v)


def fractals(
    key: PRNGKeyArray,
    side: int,
    size_px: ArrayLike,
    slope: Array | float,
    stretch: ArrayLike = 1.0,
    angle: ArrayLike = 0.0,
    shrink: int = 2,
) -> tuple[Map, Map]:
    """Two standard normal fields, whose amplitude spectrum falls as `k^-slope` below `size_px`.

    Their features are `stretch` times as long along `angle`. They are drawn `shrink` times coarser.
    """
    line = jnp.fft.fftfreq(side // shrink, shrink)
    k = Axes(line[None], line[:, None]).turned(jnp.asarray(angle))
    gain = ((k.u * stretch) ** 2 + k.v**2 + 1 / jnp.square(size_px)) ** (-slope / 2)
    field = jnp.sqrt(2.0) * coloured(key, gain)
    first, second = (jax.image.resize(f, (side, side), "cubic") for f in (field.real, field.imag))
    return first, second


def cells(u: Array, v: Array, seed: Array) -> Array:
    """A uniform variate for each unit square, as a hash of its corner and `seed`, from 0 to 1."""
    a, b, salt = (jnp.floor(n).astype(jnp.int32).view(jnp.uint32) for n in (u, v, seed * 2**22))
    bits = a * jnp.uint32(0x9E3779B1) + b * jnp.uint32(0x85EBCA77) + salt
    for shift, factor in (15, 0x2C1B3C6D), (12, 0x297A2D39), (15, 0x9E3779B1):
        bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
    return ((bits >> 9).astype(float) + 0.5) / 2**23


def stripes(place: Array, pitch: ArrayLike, width: ArrayLike) -> Array:
    """The share of each pixel that lies in lines of `width`, one in each `pitch`."""
    off = jnp.abs(place / pitch - jnp.round(place / pitch)) * pitch
    return jnp.clip(width / 2 + 0.5 - off, 0, jnp.minimum(width, 1))


def slopes(field: Map) -> tuple[Map, Map]:
    """The gradient along columns and along rows."""
    down, across = jnp.gradient(field)
    return across, down


def blurred(field: Map, share: ArrayLike = 0.25) -> Map:
    """Each pixel gives `share` of itself to each neighbour, along one axis and then the other."""
    for axis in 0, 1:
        field = (1 - 2 * share) * field + share * (
            jnp.roll(field, 1, axis) + jnp.roll(field, -1, axis)
        )
    return field
