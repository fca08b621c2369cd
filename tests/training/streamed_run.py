"""A tiny network on simulated tiles. As a program: `streamed_run.py DIR LAST [HOST RANK]`."""

import contextlib
import sys


class Paused(Exception):
    pass


def run(workdir, last=None):
    """Trains up to step `last`, or to the end. Three scenes suit neither two devices nor four."""
    import tiny_run

    import sarjax
    from sarjax.training.optimiser import Schedule

    changes = {
        "extent_m": "(130, 60)",
        "scenes.classes": "('patrol',)",
        "scenes.scatterers": "16",
        "training_scenes": "{'static_ships': (1, 1), 'moving_ships': (0, 1)}",
        "screening": "{'scenes': 3, 'examples': 2, 'reuse': 2, 'pool': 2}",
    }
    changes = {f"regimes.short_cpi.{key}": value for key, value in changes.items()}
    data = sarjax.dataset("short_cpi", "tiles", size=64, reuse=True, overrides=changes)

    def source(step):
        if step == last:
            raise Paused
        return data[step]

    with contextlib.suppress(Paused):
        schedule = Schedule(steps=8, learning_rate=0.02)
        tiny_run.run(workdir, source, schedule=schedule, checkpoint_every=2, log_every=1)


if __name__ == "__main__":
    workdir, last, *cluster = sys.argv[1:]
    if cluster:
        from sarjax import join_hosts

        join_hosts(cluster[0], 2, int(cluster[1]))
    run(workdir, int(last))
