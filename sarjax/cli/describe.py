"""`sarjax describe`."""

from argparse import Namespace

from sarjax.analysis.description import describe
from sarjax.cli.output import Outcome, shown


def run(options: Namespace) -> Outcome:
    return shown(describe(options.config, options.scene, options.overrides), options)
