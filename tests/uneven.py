"""Ways to make the sea of a 512 x 512 image uneven, and places that lie clear of all the edges."""

import numpy as np

CLEAR = [(100, 60), (330, 110), (90, 420), (350, 400)]
"""As x and y."""

_Y, _X = np.indices((512, 512))
_SLICKS = (np.abs(_Y - 250 - 30 * np.sin(_X / 40)) < 35) | (np.hypot(_X - 220, _Y - 440) < 50)
_NOISE = np.random.default_rng(1).normal(size=(512, 512, 2)) @ [1, 1j]

UNEVEN = {
    "dark quarter": lambda pixels: pixels * np.where((_X < 230) & (_Y < 270), 0.1, 1),
    "slicks": lambda pixels: pixels * np.where(_SLICKS, 0.2, 1),
    "wind front": lambda pixels: pixels * np.where(_X + 0.2 * _Y > 260, 3, 1),
    "noisy edge": lambda pixels: pixels + 2 * _NOISE * np.clip((_X - 450) / 30, 0, 1),
    "border": lambda pixels: pixels * (_X > 10 + 0.1 * _Y),
}
