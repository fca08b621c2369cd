"""`sarjax describe`."""

from argparse import Namespace

from sarjax.cli.output import Outcome, shown


def run(options: Namespace) -> Outcome:
    from sarjax.analysis.description import describe

    return shown(describe(options.config, options.scene, options.overrides), options)
