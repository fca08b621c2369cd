"""Writes the mean of a detector's weights and those that were fine-tuned from them.

    python experiments/average.py runs/ssdd_seascapes_gpu runs/ssdd_solid ssdd.npz

It keeps much of what each run learnt (Wortsman and others, 2022).
"""

import argparse

import jax
from flax import nnx

import sarjax
from sarjax.formats.weights import write_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "first", "tuned", "out":
        parser.add_argument(name)
    options = parser.parse_args()
    (first, record), (tuned, later) = map(sarjax.read_detector, (options.first, options.tuned))
    states = jax.device_get([nnx.state(each.network) for each in (first, tuned)])
    nnx.update(first.network, jax.device_put(jax.tree.map(lambda a, b: (a + b) / 2, *states)))
    write_model(options.out, first, [first.network.architecture], record | {"averaged_with": later})


if __name__ == "__main__":
    main()
