"""`sarjax evaluate`. It imports only the kind of scoring that is asked for, which saves seconds."""

from argparse import Namespace

from sarjax.cli.output import Outcome, shown
from sarjax.errors import InputError
from sarjax.formats.rows import SUFFIXES


def run(options: Namespace) -> Outcome:
    if (options.predictions is None) != (options.truth is None):
        raise InputError("--predictions and --truth go together. Give both, or neither.")
    if options.config is not None and options.weights is None:
        raise InputError("--config goes with --weights only. Leave it out.")
    if options.predictions is not None and (options.count or options.split):
        raise InputError("--count and --split do not apply to --predictions. Leave them out.")
    if options.predictions is None and (options.inshore or options.label_offset):
        raise InputError("--inshore and --label-offset go with --predictions only.")

    if options.truth is not None and options.truth.suffix.lower() in SUFFIXES:
        if options.inshore or options.label_offset or options.figures:
            raise InputError("--inshore, --label-offset and --figures do not apply to AIS.")
        from sarjax.cli.evaluate_ais import ais_table, evaluate_ais

        chosen = {"threshold": options.threshold, "time": options.time}
        return shown(evaluate_ais(options.predictions, options.truth, **chosen), options, ais_table)
    if options.time is not None:
        raise InputError("--time goes with an AIS table in CSV as --truth. Leave it out.")

    chosen = {"threshold": options.threshold, "figures": options.figures}
    if options.predictions is not None:
        from sarjax.cli.evaluate_predictions import evaluate_predictions

        files = options.predictions, options.truth
        chosen |= {"inshore": options.inshore, "label_offset_px": options.label_offset or (0, 0)}
        return shown(evaluate_predictions(*files, **chosen), options)
    from sarjax.cli.evaluate_model import evaluate_run, evaluate_weights

    chosen |= {"count": options.count, "split": options.split or "test"}
    if options.workdir is not None:
        return shown(evaluate_run(options.workdir, options.overrides, **chosen), options)
    scores = evaluate_weights(options.weights, options.config, options.overrides, **chosen)
    return shown(scores, options)
