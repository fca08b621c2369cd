"""What simulation is worth on real data: SSDD with a tenth of its labels, from two starts."""

from _afn import CONFIGS, SEEDS

from sarjax import Table, Variant

COLUMNS = "precision", "recall", "map50", "map75", "map"
TENTH = {
    "cpu": {"epochs": 80, "schedule.accumulate": 1},
    "full": {"epochs": 1000, "schedule.accumulate": 1},
}
NOTE = (
    "YOLOv8n. With a tenth of the images it trains for {epochs} epochs, and updates at every step. "
    "The pretrained start is the bundled cascade's first stage, which has seen no real image."
)


def get_table(budget: str) -> Table:
    config, tenth = CONFIGS[budget], TENTH[budget] | {"data.train_fraction": 0.1}
    variants = [
        Variant("A tenth, from scratch", config, tenth, "ssdd"),
        Variant("A tenth, pretrained", config, tenth | {"initial_weights": "cascade"}, "ssdd"),
        Variant("All labels, from scratch", config, data="ssdd"),
    ]
    note = NOTE.format(epochs=tenth["epochs"])
    return Table("Simulated pretraining on SSDD", variants, SEEDS[budget], COLUMNS, note=note)
