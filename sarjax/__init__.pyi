from .analysis.benchmark import benchmark
from .analysis.description import describe
from .analysis.fit import fit_oscillation
from .analysis.fit_bounds import fit_parameters
from .analysis.hardest_motion import MotionBounds
from .analysis.measures.coherent import Sampled
from .analysis.refocus import refocus
from .analysis.sensitivity import Study
from .boxes import Boxes
from .cli.demo import demo
from .cli.detect import detect_files
from .cli.evaluate_ais import evaluate_ais
from .cli.evaluate_model import evaluate_run, evaluate_weights
from .cli.evaluate_predictions import evaluate_predictions
from .cli.export import export_onnx
from .cli.fit import fit_file
from .cli.focus import focus_file
from .cli.refocus import refocus_file
from .cli.sensitivity import find_hardest_motion, study_scene
from .data.batches import Dataset
from .data.datasets import dataset
from .data.export import export_dataset
from .data.scene_export import simulate_scene, simulate_scenes
from .data.stream import Stream
from .detection.cascade import Cascade
from .detection.cfar import Cfar
from .detection.detector import Detector
from .detection.raster import Raster, ShipDetector
from .detection.tiling import TileDetector
from .errors import InputError
from .formats.grey_image import read_grey
from .formats.image_file import read_image, write_image
from .formats.products.opening import open_product, products_in
from .formats.products.options import ProductOptions
from .formats.products.product import Product
from .formats.scene_file import read_scene
from .formats.weights import read_cascade, read_detector, read_model
from .imaging.features import ChipSettings, chip
from .imaging.image import Image
from .inference import detect
from .models.yolo import Architecture, Yolo
from .physics.presets import PRESETS
from .physics.radar import Radar, Sensor
from .physics.sea import Sea
from .physics.ship import Oscillations, Scatterers, Ship
from .runtime import join_hosts, tune_process
from .scenes.acquisition import Acquisition
from .scenes.distribution import Distribution
from .scenes.scene import Clutter, Scene
from .scenes.seascape.distribution import Seascapes
from .scenes.simulation import simulate
from .training.config import Config, load_config, load_experiment
from .training.evaluation import evaluate
from .training.runs import train
from .training.sweeps.launch import launch
from .training.sweeps.plan import Table, Variant

__all__ = [
    "PRESETS",
    "Acquisition",
    "Architecture",
    "Boxes",
    "Cascade",
    "Cfar",
    "ChipSettings",
    "Clutter",
    "Config",
    "Dataset",
    "Detector",
    "Distribution",
    "Image",
    "InputError",
    "MotionBounds",
    "Oscillations",
    "Product",
    "ProductOptions",
    "Radar",
    "Raster",
    "Sampled",
    "Scatterers",
    "Scene",
    "Sea",
    "Seascapes",
    "Sensor",
    "Ship",
    "ShipDetector",
    "Stream",
    "Study",
    "Table",
    "TileDetector",
    "Variant",
    "Yolo",
    "benchmark",
    "chip",
    "dataset",
    "demo",
    "describe",
    "detect",
    "detect_files",
    "evaluate",
    "evaluate_ais",
    "evaluate_predictions",
    "evaluate_run",
    "evaluate_weights",
    "export_dataset",
    "export_onnx",
    "find_hardest_motion",
    "fit_file",
    "fit_oscillation",
    "fit_parameters",
    "focus_file",
    "join_hosts",
    "launch",
    "load_config",
    "load_experiment",
    "open_product",
    "products_in",
    "read_cascade",
    "read_detector",
    "read_grey",
    "read_image",
    "read_model",
    "read_scene",
    "refocus",
    "refocus_file",
    "simulate",
    "simulate_scene",
    "simulate_scenes",
    "study_scene",
    "train",
    "tune_process",
    "write_image",
]
