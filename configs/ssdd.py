"""A long schedule for SSDD: YOLOv8n at 640 px, for a GPU.

sarjax train --config ssdd --config.data.root=SSDD --workdir runs/ssdd

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    config = _images.recipe()
    config.update(size=640, batch=32, epochs=400, checkpoint_every=2000)
    config.data.update(test_names=_images.SSDD_TEST_NAMES, validation_fraction=0.07)
    config.augmentation.label_offset_px = _images.SSDD_LABEL_OFFSET_PX
    config.augmentation.update(flip_y=0.5, transpose=0.5, closing_epochs=40)
    config.schedule.update(accumulate=1, weight_decay=0.05, warmup_fraction=0.02)
    return config
