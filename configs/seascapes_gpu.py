"""YOLOv8n on seascapes alone, for a GPU."""

from ml_collections import ConfigDict

from sarjax.configs import seascapes


def get_config() -> ConfigDict:
    config = seascapes.get_config()
    config.update(size=320, batch=64, checkpoint_every=3456)
    config.seascapes.update(land_fraction=0.75, harbour_fraction=0.7)
    config.schedule.steps = 6912
    return config
