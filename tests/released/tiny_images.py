"""A user's config file for a labelled folder, which every release accepts.

It stops with half of an accumulated gradient, and then has steps both with and without mosaics.
"""

from sarjax.configs import images


def get_config():
    config = images.get_config()
    config.update(seed=3, size=64, batch=3, epochs=4, checkpoint_every=3)
    config.data.update(validation_fraction=0.25, records=False)
    config.augmentation.closing_epochs = 1
    config.model = {"size": "tiny", "neck": "none"}
    config.schedule.update(accumulate=2, warmup_fraction=0.0, learning_rate=0.03)
    return config
