"""`sarjax benchmark`."""

from argparse import Namespace

from sarjax.cli.output import Outcome, shown


def run(options: Namespace) -> Outcome:
    from sarjax.analysis.benchmark import benchmark, format_table

    return shown(benchmark(), options, format_table)
