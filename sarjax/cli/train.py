"""`sarjax train`."""

from argparse import Namespace

import sarjax
from sarjax.cli.output import Outcome
from sarjax.errors import InputError


def run(options: Namespace) -> Outcome:
    cluster = options.coordinator, options.processes, options.rank
    if cluster.count(None) not in (0, len(cluster)):
        raise InputError("--coordinator, --processes and --rank go together. Give all, or none.")
    if options.coordinator is not None:
        sarjax.join_hosts(*cluster)  # First, as importing the simulator starts JAX.
    config = sarjax.load_config(options.config, options.overrides)
    limits = {"time_limit_s": options.time_limit, "stage": options.stage}
    if (weights := sarjax.train(config, options.workdir, **limits)) is None:
        whole = "" if options.stage is None else ", without --stage,"
        return Outcome(f"The run is not finished. Run the command again{whole} to resume.")
    return Outcome(f"The weights are in {weights}")
