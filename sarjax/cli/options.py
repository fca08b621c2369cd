"""Each command's options. Nothing here imports JAX, so that help is instant."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sarjax.detection import SPACINGS_M, THRESHOLD

SPLITS = ("train", "validation", "test")
CONFIG_HELP = (
    "a config's name, such as short_cpi, or the path of your own; "
    "change any of its fields with --config.a.b=value"
)


def number(kind: type, lowest: float, highest: float, wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if lowest <= (value := kind(text)) <= highest:
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


COUNT = number(int, 1, math.inf, "a whole number from 1 up")
SEED = number(int, 0, 2**31 - 1, f"a whole number from 0 to {2**31 - 1}")
INDEX = number(int, 0, math.inf, "a whole number from 0 up")
SCORE = number(float, 0, 1, "a number from 0 to 1")
SECONDS = number(float, 0, 1e9, "a number of seconds from 0 up")


def add_folder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to continue"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def add_source(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--config", help=CONFIG_HELP)
    source.add_argument("--scene", type=Path, metavar="FILE", help="a scene in YAML or JSON")


def add_threshold(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--threshold", type=SCORE, default=THRESHOLD, help=f"{meaning} (default: %(default)s)"
    )


def add_parts(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--parts", type=Path, metavar="FILE.py", help="run this first, to register your own code"
    )


def _demo(parser: ArgumentParser) -> None:
    """Train briefly on simulated scenes, then find and draw the ships of a new one."""
    add_folder(parser)


def _describe(parser: ArgumentParser) -> None:
    """Give a config's or a scene's figures, or a data set's counts and faults; run nothing."""
    add_source(parser)
    add_parts(parser)
    add_json(parser)


def _simulate(parser: ArgumentParser) -> None:
    """Write simulated scenes, chips or tiles, with COCO and YOLO labels."""
    add_source(parser)
    parser.add_argument("--seed", type=SEED, help="replaces the config's or the scene's seed")
    parser.add_argument("--count", type=COUNT, help="how many to draw from --config (default: 1)")
    parser.add_argument(
        "--kind",
        choices=("scenes", "chips", "tiles"),
        default="scenes",
        help="whole scenes, or the examples that networks train on (default: %(default)s)",
    )
    parser.add_argument(
        "--split",
        choices=SPLITS,
        help="splits share no scene (default: test for scenes, and train for chips and tiles)",
    )
    parser.add_argument("--raw", action="store_true", help="also write the ships' raw echoes")
    parser.add_argument("--tfds", action="store_true", help="also write a TFDS data set")
    parser.add_argument(
        "--export",
        action="extend",
        nargs="+",
        choices=("sicd", "geotiff"),
        default=[],
        help="also write each image as SICD, as complex GeoTIFF, or as both",
    )
    add_folder(parser)


def _focus(parser: ArgumentParser) -> None:
    """Focus raw echoes into a complex image, with a picture beside it."""
    add = parser.add_argument
    add("raw", type=Path, metavar="RAW", help="complex echoes, pulses by samples: .mat or .npy")
    add("--radar", type=Path, metavar="FILE", help="in YAML or JSON; simulated echoes need none")
    add("--out", type=Path, required=True, metavar="FILE.npz", help="the image to write")
    add("--variable", metavar="NAME", help="the matrix to read, if a .mat file has several")
    add("--as-given", action="store_true", help="do not check the echoes against the radar file")


def _train(parser: ArgumentParser) -> None:
    """Train a cascade or any network, on streamed scenes or labelled images, or resume a run."""
    add = parser.add_argument
    add("--config", required=True, help=CONFIG_HELP)
    add("--workdir", type=Path, required=True, metavar="DIR", help="a new folder, or a run's")
    add("--time-limit", type=SECONDS, metavar="SECONDS", help="save and stop after this long")
    add("--stage", choices=("screening", "classifying"), help="train only this one of the two")
    add_parts(parser)
    add = parser.add_argument_group("several processes, each given all three").add_argument
    add("--coordinator", metavar="HOST:PORT", help="where the process of rank 0 listens")
    add("--processes", type=COUNT, metavar="N", help="how many there are")
    add("--rank", type=SEED, metavar="K", help="which this is, from 0")


def _evaluate(parser: ArgumentParser) -> None:
    """Score a run, weights or detections by COCO's rules, or detections against AIS."""
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--workdir", type=Path, metavar="DIR", help="score a training run")
    source("--weights", metavar="NAME_OR_PATH", help="score bundled weights or a weights file")
    source(
        "--predictions",
        type=Path,
        metavar="FILE",
        help="score a COCO results list, or against AIS a detections.csv or its folder",
    )
    add = parser.add_argument
    add(
        "--truth",
        type=Path,
        metavar="FILE",
        help="with --predictions: a COCO truth file, a FAIR-CSAR split, or an AIS table in CSV",
    )
    add("--time", help="with AIS: of images that do not state it, such as 2021-04-01T15:28:55Z")
    add("--config", help=f"with --weights, what to score on: {CONFIG_HELP}")
    add("--count", type=COUNT, help="how many scenes or images to score on")
    add("--split", choices=SPLITS, help="which of them (default: test)")
    add("--inshore", type=Path, metavar="FILE", help="with --predictions: images to score apart")
    add(
        "--label-offset",
        type=float,
        nargs=2,
        metavar=("X", "Y"),
        help="with --predictions: how far the truth's boxes lie from their ships, in pixels",
    )
    add("--figures", type=Path, metavar="DIR", help="a new folder for curves and Grad-CAM pictures")
    add_parts(parser)
    add_threshold(parser, "the lowest score counted in precision, recall and F1")
    add_json(parser)


def _detect(parser: ArgumentParser) -> None:
    """Find the ships in SAR products and, where there is phase, tell the moving from the static."""
    add = parser.add_argument
    add(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="products, rasters, pictures or folders of them",
    )
    add_folder(parser)
    add("--weights", metavar="NAME_OR_PATH", help="default: the bundled weights that suit an input")
    add_threshold(parser, "the lowest score kept")
    add(
        "--land",
        type=Path,
        metavar="FILE",
        help="a mask: GeoJSON, a shapefile, a GeoPackage or a raster",
    )
    add(
        "--land-is",
        choices=("marked", "unmarked"),
        help="which part of the mask is land (default: the marked, checked against the image)",
    )
    add(
        "--method",
        choices=("network", "cfar", "cfar-first"),
        default="network",
        help="the networks, CFAR alone, or CFAR as a cascade's first stage (default: %(default)s)",
    )
    add(
        "--false-alarm-rate",
        type=number(float, 1e-12, 1e-2, "a number from 1e-12 to 0.01"),
        metavar="RATE",
        help="CFAR's, for each pixel of sea (default: 1e-6)",
    )
    add_parts(parser)

    add = parser.add_argument_group("what an input does not say itself").add_argument
    add(
        "--values",
        type=str.lower,
        choices=("amplitude", "power", "db"),
        help="what real pixels are (default: as the file says, or as its speckle shows)",
    )
    add(
        "--db-step",
        type=number(float, 1e-6, 100, "a number of decibels above zero"),
        metavar="DB",
        help="decibels in one count of a stretched image (default: measured from the speckle)",
    )
    add("--band", help="a polarisation such as VH, or a band's name or number")
    add("--swath", help="one Sentinel-1 swath, such as IW2 (default: all)")
    add("--variable", metavar="NAME", help="the matrix to read from a .mat file")
    add("--radar", type=Path, metavar="FILE", help="a radar file, for complex pixels")
    add(
        "--set",
        type=_parameter,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one key of a radar file, such as near_range_m=850e3; repeat it for more",
    )
    add(
        "--incidence-deg",
        type=number(float, 1, 89, "an angle from 1 to 89"),
        metavar="ANGLE",
        help="for the lengths of ships in complex images that are not georeferenced",
    )
    add(
        "--spacing-m",
        type=_spacing,
        metavar="ROWS[,COLUMNS]",
        help="the pixel spacing, for the lengths of ships in images that are not georeferenced",
    )


def _sensitivity(parser: ArgumentParser) -> None:
    """Find how a ship's image and a detector's score change with its motion, hull and sea."""
    add = parser.add_argument
    add("--scene", type=Path, required=True, metavar="FILE", help="a scene in YAML or JSON")
    add_folder(parser)
    add("--ship", type=INDEX, metavar="N", help="only this ship, counted from 0")
    add(
        "--measure",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="azimuth_width_m, azimuth_shift_m, doppler_centroid_hz, doppler_bandwidth_hz, "
        "peak_loss_db, entropy and contrast (the default), detector_score, or your own "
        "FILE.py:FUNCTION; the first is swept and mapped",
    )
    add(
        "--sweep",
        type=_sweep,
        metavar="KEY[=LOW:HIGH]",
        help="the parameter to sweep and to draw the image's derivative by (default: the "
        "strongest)",
    )
    add("--no-map", action="store_true", help="leave out the map over heading and wind")
    add("--waves", action="store_true", help="also vary each wave's amplitude and phase")
    add(
        "--seas",
        type=COUNT,
        help="realisations of the waves; 1 is the scene's own "
        "(default: until the ranking is settled)",
    )
    add("--draws", type=COUNT, help="images to average for detector_score (default: 16)")
    add("--weights", metavar="NAME_OR_PATH", help="the cascade that scores (default: the bundled)")
    add("--seed", type=SEED, help="replaces the scene's seed")
    add(
        "--hardest",
        action="store_true",
        help="in place of a study, write the scene with the motion that most lowers detector_score",
    )
    add("--steps", type=COUNT, help="steps of the search by --hardest (default: 90)")


def _refocus(parser: ArgumentParser) -> None:
    """Sharpen one ship in a complex image, and report the motion that blurred it."""
    parser.add_argument("image", type=Path, metavar="FILE.npz", help="a complex image")
    parser.add_argument(
        "--box",
        type=_box,
        required=True,
        metavar="X0,Y0,X1,Y1",
        help="round one ship and its smear, in pixels; X is range and Y is azimuth",
    )
    add_folder(parser)


def _fit(parser: ArgumentParser) -> None:
    """Fit one oscillation of a known hull to an image, with Cramer-Rao bounds."""
    add = parser.add_argument
    add("image", type=Path, metavar="FILE.npz", help="a complex image")
    add("--scene", type=Path, required=True, metavar="FILE", help="the radar, hull and course")
    add(
        "--ship",
        type=INDEX,
        default=0,
        help="its place in the scene's list (default: %(default)s)",
    )
    add(
        "--motion",
        choices=("surge", "sway", "heave", "roll", "pitch", "yaw"),
        help="the axis, if it is known (default: the best of heave, roll, pitch and yaw)",
    )
    add(
        "--periods",
        type=number(float, 1e-3, 1e6, "a number of seconds above zero"),
        nargs=2,
        metavar=("SHORTEST", "LONGEST"),
        help="the periods to search, in seconds (default: 3 30)",
    )
    add("--seed", type=SEED, help="replaces the scene's seed, which draws a class's hull")
    add_folder(parser)


def _export(parser: ArgumentParser) -> None:
    """Write a network as ONNX, with its class names and preprocessing."""
    add = parser.add_argument
    add("--weights", default="ssdd", metavar="NAME_OR_PATH", help="(default: %(default)s)")
    add("--out", type=Path, required=True, metavar="FILE.onnx", help="the file to write")
    add("--stage", choices=("screening", "classifying"), help="which network of a cascade")
    add("--size", type=COUNT, help="the input's side (default: that of detect's tiles or chips)")
    add("--batch", type=COUNT, default=1, help="images in one call (default: %(default)s)")
    add_parts(parser)


def _benchmark(parser: ArgumentParser) -> None:
    """Time each stage beside its baseline or peer."""
    add_json(parser)


def _parameter(text: str) -> tuple[str, float | str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as near_range_m=850e3")
    try:
        return key, float(value)
    except ValueError:
        return key, value


def _spacing(text: str) -> tuple[float, float]:
    metres = number(float, *SPACINGS_M, "a spacing in metres, as in 10 or 13.9,2.3")
    rows, comma, columns = text.partition(",")
    return metres(rows), metres(columns if comma else rows)


def _sweep(text: str) -> tuple[str, tuple[float, float] | None]:
    name, equals, span = text.partition("=")
    try:
        low, high = map(float, span.split(":")) if equals else (0, 0)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not KEY or KEY=LOW:HIGH") from None
    return name, (low, high) if equals else None


def _box(text: str) -> tuple[float, ...]:
    try:
        left, top, right, bottom = map(float, text.strip("[]() ").split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not four numbers, as in 40,100,90,620") from None
    return left, top, right, bottom


COMMANDS = {
    "demo": _demo,
    "describe": _describe,
    "simulate": _simulate,
    "focus": _focus,
    "train": _train,
    "evaluate": _evaluate,
    "detect": _detect,
    "sensitivity": _sensitivity,
    "refocus": _refocus,
    "fit": _fit,
    "export": _export,
    "benchmark": _benchmark,
}
"""By name, what adds a command's options. Its docstring is the command's help."""
