"""The first paper's Table 4: the second stage with and without its TFD and RID."""

from _fusion import SCORES, second_stages

from sarjax import Table

# The channels that a variant ignores, then the paper's figures for each aperture.
ROWS = {
    "SAR": (
        (1, 2),
        (0.911, 0.905, 0.908, 0.922, 0.635, 0.502),
        (0.855, 0.842, 0.848, 0.866, 0.524, 0.415),
        (0.931, 0.933, 0.932, 0.957, 0.654, 0.523),
    ),
    "SAR + TFD": (
        (2,),
        (0.945, 0.938, 0.941, 0.951, 0.748, 0.615),
        (0.868, 0.855, 0.861, 0.879, 0.558, 0.448),
        (0.935, 0.938, 0.936, 0.960, 0.682, 0.556),
    ),
    "SAR + RID": (
        (1,),
        (0.918, 0.912, 0.915, 0.928, 0.685, 0.552),
        (0.921, 0.945, 0.933, 0.952, 0.785, 0.652),
        (0.942, 0.945, 0.943, 0.961, 0.745, 0.621),
    ),
    "SAR + TFD + RID": (
        (),
        (0.956, 0.955, 0.955, 0.964, 0.852, 0.728),
        (0.931, 0.958, 0.944, 0.961, 0.845, 0.715),
        (0.958, 0.952, 0.955, 0.964, 0.861, 0.732),
    ),
}


def get_table(budget: str) -> Table:
    return second_stages("The second stage's inputs", "ignored_channels", ROWS, SCORES, budget)
