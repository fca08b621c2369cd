"""The parts that all configs for labelled images share."""

import dataclasses

from ml_collections import ConfigDict

from sarjax.data.augmentation import Augmentation
from sarjax.data.folder import DataSettings
from sarjax.detection.losses import LossSettings

SSDD_TEST_NAMES = "*[19]"
SSDD_LABEL_OFFSET_PX = -1.4, -1.9
"""Over the training images, the middle of a box lies this far from that of its bright pixels."""


def recipe(preset: str = "yolov8") -> ConfigDict:
    """YOLOv8's usual recipe for a short run, on any folder of labelled images."""
    loss = (
        LossSettings() if preset == "yolov8" else LossSettings(box="giou", classification="focal")
    )
    return ConfigDict(
        {
            "seed": 0,
            "size": 320,
            "batch": 16,
            "epochs": 30,
            "data": dataclasses.asdict(DataSettings()),
            "augmentation": dataclasses.asdict(Augmentation()),
            "model": {"preset": preset, "size": "n"},
            "initial_weights": "",
            "schedule": {
                "optimiser": "adamw",
                "learning_rate": 0.002,
                "weight_decay": 0.0005,
                "warmup_fraction": 0.1,
                "decay": "linear",
                "accumulate": 4,
            },
            "loss": dataclasses.asdict(loss),
            "checkpoint_every": 300,
        }
    )


def short_ssdd(preset: str) -> ConfigDict:
    """The budget for two cores: all 928 training images, and the last checkpoint."""
    config = recipe(preset)
    config.data.update(test_names=SSDD_TEST_NAMES, validation_fraction=0.0)
    return config


def paper(preset: str) -> ConfigDict:
    """The AFN-YOLO paper's recipe. What it leaves unsaid is as YOLOv8's trainer has it."""
    config = recipe(preset)
    config.update(size=640, epochs=300, checkpoint_every=2000)
    config.data.validation_fraction = 0.0
    config.schedule.update(
        optimiser="sgd",
        momentum=0.937,
        learning_rate=0.01 if preset == "yolov8" else 0.005,
        weight_decay=0.005,
        warmup_fraction=0.01,
    )
    return config
