"""YOLOv8n on seascapes alone, for two cores.

sarjax train --config seascapes --workdir runs/seascapes

Score: mAP50 0.860 on SSDD's test split and 0.776 on a sample of HRSID's, from one seed.
Time: 29 minutes on two cores of an AMD EPYC.
"""

import dataclasses

from ml_collections import ConfigDict

from sarjax.scenes.seascape.distribution import Seascapes


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "size": 224,
            "batch": 16,
            "seascapes": dataclasses.asdict(Seascapes()),
            "reuse": True,
            "model": {"preset": "yolov8", "size": "n"},
            "initial_weights": "",
            "schedule": {
                "steps": 2112,
                "optimiser": "muon",
                "learning_rate": 0.005,
                "weight_decay": 0.1,
                "warmup_fraction": 0.02,
                "decay": "linear",
            },
            "checkpoint_every": 384,
        }
    )
