"""Draw the README's batch: the SAR, TFD and RID of each ship, with the static ones first.

python docs/make_batch.py
"""

from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

import sarjax

PICTURE = Path(__file__).resolve().parent / "images" / "batch.png"
ROWS = "SAR\nazimuth, range", "TFD\nDoppler, time", "RID\nDoppler, range"


def draw(batch: dict[str, jax.Array], path: Path) -> None:
    ships = jax.device_get(batch)
    order = np.argsort(ships["moving"], kind="stable")
    figure = Figure(figsize=(1.3 * len(order) + 0.5, 4.4), layout="compressed")
    for column, ship in zip(figure.subplots(3, len(order)).T, order, strict=True):
        for channel, axes in enumerate(column):
            axes.imshow(ships["image"][ship, :, :, channel], cmap="magma", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[])
            if ship == order[0]:
                axes.set_ylabel(ROWS[channel], fontsize=9)
        state = f"moving, {ships['speed_mps'][ship]:.0f} m/s" if ships["moving"][ship] else "static"
        column[0].set_title(f"{state}\n{ships['length_m'][ship]:.0f} m long", fontsize=9)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    draw(sarjax.dataset("long_cpi", kind="chips", batch=8, seed=0)[0], PICTURE)
