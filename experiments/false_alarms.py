"""CFAR's false-alarm rate on the simulator's K clutter, over the rate that was asked for.

python experiments/false_alarms.py --tiles 40
"""

import argparse
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from sarjax.detection.cfar import TILE, Cfar
from sarjax.imaging.detected import multilook_amplitude
from sarjax.physics.presets import PRESETS
from sarjax.runtime import tune_process
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import sea_and_noise
from sarjax.scenes.scene import Clutter

RATES = (1e-4, 1e-6)
RADARS = (("radarsat1", 1), ("short_cpi", 1), ("radarsat1", 2))
"""With the looks that are averaged along each axis."""

SEAS = ((0.5, 20.0), (2.0, 20.0), (10.0, 20.0), (1.0, 0.0))
"""The K shape, and clutter over noise in decibels."""

SLOPE_DB = 6.0
"""The sea brightens by so much across a tile."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=40, help="of 1,024 x 1,024 pixels, each case")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tune_process()
    draw = jax.jit(sea_and_noise, static_argnums=1)
    slope = np.logspace(0, SLOPE_DB / 20, TILE, dtype=np.float32)[None]
    print("radar       looks  shape  CNR, dB", *(f"{rate:>18g}" for rate in RATES))
    for case, ((name, looks), (shape, cnr_db)) in enumerate(itertools.product(RADARS, SEAS)):
        sensor = PRESETS[name]
        steps = sensor.radar.azimuth_step_m, sensor.radar.range_step_m
        acquisition = Acquisition(sensor, (looks * TILE * steps[0], looks * TILE * steps[1]))
        clutter, counts = Clutter(jnp.float32(shape), jnp.float32(cnr_db)), np.zeros(len(RATES))
        keys = jax.random.fold_in(jax.random.key(options.seed), case)
        for key in jax.random.split(keys, options.tiles):
            sea = np.abs(draw(key, acquisition, clutter, jnp.float32(0)))
            amplitude = multilook_amplitude(sea, (looks, looks)) * slope
            counts += [np.count_nonzero(Cfar(rate).excess(amplitude) > 0) for rate in RATES]
        ratios = counts / (options.tiles * TILE**2 * np.array(RATES))
        cells = (f"{r:.2f} ({n:,.0f} px)".rjust(18) for r, n in zip(ratios, counts, strict=True))
        print(f"{name:<12}{looks**2:>5}{shape:>7g}{cnr_db:>9g}", *cells, flush=True)


if __name__ == "__main__":
    main()
