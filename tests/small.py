"""Changes to `short_cpi` that several files share, so that each simulator compiles once."""


def _keyed(extent_m, **scenes):
    changes = {f"regimes.short_cpi.scenes.{key}": value for key, value in scenes.items()}
    return changes | {"regimes.short_cpi.extent_m": extent_m}


def as_typed(changes):
    return {key: repr(value).replace(" ", "") for key, value in changes.items()}


AT_MOST_ONE_SHIP = _keyed(
    (400, 100),
    static_ships=(0, 0),
    moving_ships=(0, 1),
    scatterers=16,
    scr_db=(60, 60),
    wake_db=(6, 6),
)
TWO_BOATS = _keyed(
    (520, 200),
    static_ships=(1, 1),
    moving_ships=(1, 1),
    classes=("patrol",),
    scatterers=16,
    scr_db=(15, 15),
)
