"""The `simulated` weights, trained on with SSDD and seascapes together, for a GPU."""

from ml_collections import ConfigDict

from sarjax.configs import seascapes_gpu, ssdd_seascapes


def get_config() -> ConfigDict:
    config = ssdd_seascapes.get_config()
    config.update(size=512, batch=64, epochs=300, simulated_fraction=0.5, checkpoint_every=4000)
    config.seascapes = seascapes_gpu.get_config().seascapes
    config.augmentation.update(crop=320, mosaic=0.7, scale=0.45)
    return config
