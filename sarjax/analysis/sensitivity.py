"""Sensitivity studies: derivatives of measures of a ship's image by its scene's parameters."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from sarjax._backend.memory import require_memory
from sarjax.analysis import ranking
from sarjax.analysis.measures.coherent import DETECTOR_SCORE, MonteCarlo, Sampled, detector_score
from sarjax.analysis.measures.expectation import SHARPNESS, Expectation, ImageMeasure, sampling_for
from sarjax.analysis.measures.expected_image import MOMENTS, ExpectedImage
from sarjax.analysis.subject import INTEGRATION, Parameter, Subject, Values
from sarjax.errors import InputError
from sarjax.formats.documents import known, naming
from sarjax.formats.results.reports import Derivative
from sarjax.formats.scene_file import SceneFile, edited
from sarjax.formats.scenes.schema import SceneEntry
from sarjax.formats.weights import DEFAULT, read_cascade
from sarjax.imaging.image import Image

MEASURES = (*MOMENTS, *SHARPNESS)
"""Those of a default study."""

Measure = str | ImageMeasure | Sampled
Estimator = Expectation | MonteCarlo


class AtLeast(int):
    """A number of seas that a study raises until its ranking is settled."""

    def __repr__(self) -> str:
        return f"AtLeast({int(self)})"


SEAS, DRAWS, MOST_DRAWS = AtLeast(4), 16, 10_000
MOMENT_SEAS, IMAGE_SEAS = (16, 256), (8, 32)
"""The fewest and most seas behind a ranking. A measure of the image costs far more for each."""

USUAL_PARAMETERS = 24
"""With more, as the waves' own are, a ranking stops at fewer seas in proportion."""

SWEEP_POINTS, SWEEP_REACH = 9, 5
"""A default sweep runs so many typical changes each way."""

BYTES_PER_SAMPLE = 400
"""For a scatterer at one time, in the reverse pass through its range history."""


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A mean over draws, and its standard error, which is NaN after only one."""

    mean: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, draws: Iterable[Any]) -> "Estimate":
        samples = np.array(list(draws), float)
        if len(samples) == 1:
            return cls(np.asarray(samples[0]), np.full_like(samples[0], np.nan))
        error = samples.std(0, ddof=1) / math.sqrt(len(samples))
        return cls(np.asarray(samples.mean(0)), np.asarray(error))


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A measure and its gradient at each of a parameter's `settings`."""

    settings: Float[np.ndarray, " setting"]
    values: Estimate
    gradients: Estimate


class Study:
    """A sensitivity study of one ship: measures of its image, and their derivatives.

    Parameters go by their scene-file keys, such as `sea.wind_mps`, and are in those keys' units.

    Args:
        scene: From `read_scene`.
        ship: The ship's index in it.
        measures: Names from `MEASURES` or `detector_score`; or a mapping from names to those, to
            functions of an `ExpectedImage`, or to `Sampled` functions of an SLC.
        seas: Realisations of the waves to average, the scene's own first. By default,
            `derivatives` draws them until each measure's leading parameter is known, or is a tie.
        draws: SLCs to average for a sampled measure.
        weights: The cascade behind `detector_score`.
        watch: Wraps each long list of work, as a progress bar does.

    Example:
        >>> import sarjax
        >>> from pathlib import Path
        >>> _ = Path("point.yaml").write_text(
        ...     "{radar: long_cpi, extent_m: [600, 30], ships: [{scatterers: [[0, 0, 0, 1]],"
        ...     " position_m: [0, 0], motion: {heave: [{amplitude_m: 0.05, period_s: 7}]}}]}"
        ... )
        >>> file = sarjax.read_scene("point.yaml")
        >>> study = sarjax.Study(file, measures=["azimuth_width_m"])
        >>> (row,) = study.derivatives(["motion.heave.0.amplitude_m"])
        >>> round(row.gradient / row.finite_difference, 3)
        1.0
    """

    def __init__(
        self,
        scene: SceneFile,
        ship: int = 0,
        measures: Sequence[str] | Mapping[str, Measure] = MEASURES,
        *,
        seas: int = SEAS,
        draws: int = DRAWS,
        weights: str | os.PathLike[str] = DEFAULT,
        watch: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    ) -> None:
        for name, count in {"seas": seas, "draws": draws}.items():
            if not 1 <= count <= MOST_DRAWS:
                raise InputError(f"{name} is {count}. Give a number from 1 to {MOST_DRAWS:,}.")
        self.subject, self.seas, self.draws = Subject(scene, ship), seas, draws
        self.watch = watch
        self.measures: dict[str, Measure] = {}
        for name in measures:
            measure = measures[name] if isinstance(measures, Mapping) else name
            if isinstance(measure, str):
                name = measure = known(measure, (*MEASURES, DETECTOR_SCORE), "measure")
            else:
                _try_out(name, measure, scene)
            if measure == DETECTOR_SCORE:
                measure = detector_score(read_cascade(weights)[0], scene.acquisition)
            self.measures[name] = measure
        if not self.measures:
            raise InputError(f"there is no measure. Give some of {', '.join(MEASURES)}.")

    def derivatives(self, names: Iterable[str] | None = None) -> list[Derivative]:
        """The gradient of every measure by these parameters, or by all of the ship's."""
        subject, rows = self.subject, list[Derivative]()
        parameters = [subject.parameter(name) for name in names or subject.parameters]
        for estimator, fewest in self._rankers(len(parameters)):
            if not (varied := [p for p in parameters if _varies(estimator, p)]):
                continue
            secants, drawn = self._secants(estimator, varied), list[np.ndarray]()
            checked = self.seas if isinstance(estimator, Expectation) else estimator.draws
            for draw in self.watch(range(estimator.draws)):
                earlier = drawn[:checked] if draw >= checked else []
                drawn.append(_drawn(estimator, varied, draw, earlier))
                if len(drawn) in (fewest, estimator.draws):
                    fewest *= 2
                    found, settled = self._tabled(estimator.names, varied, np.array(drawn), secants)
                    if settled:
                        break
            rows += found
        return sorted(rows, key=lambda row: list(self.measures).index(row.measure))

    def values(self, measure: str, changes: Sequence[Mapping[str, float]]) -> Estimate:
        """A measure after each set of changes, such as `{"speed_mps": 8}`."""
        found = [
            [estimator.measure(values, draw)[0] for draw in range(estimator.draws)]
            for estimator, values in self._at(measure, changes)
        ]
        return Estimate.of(np.transpose(found))

    def sweep(self, measure: str, name: str, span: tuple[float, float] | None = None) -> Sweep:
        """A measure and its gradient over `span`, by default five typical changes each way."""
        parameter = self.subject.parameter(name)
        if span is None:
            reach = SWEEP_REACH * parameter.typical
            low = parameter.value - reach if parameter.value or parameter.is_angle else 0.0
            span = low, low + 2 * reach
        settings = np.linspace(*span, SWEEP_POINTS)
        changes = [{name: setting} for setting in settings]
        slopes = [
            [_pick(estimator.gradients(values, d)[0], parameter) for d in range(estimator.draws)]
            for estimator, values in self._at(measure, changes)
        ]
        return Sweep(settings, self.values(measure, changes), Estimate.of(np.transpose(slopes)))

    def map(
        self, measure: str, headings_deg: Sequence[float], winds_mps: Sequence[float]
    ) -> Estimate:
        """A measure by wind, down the rows, and heading."""
        changes = [{"sea.wind_mps": w, "heading_deg": h} for w in winds_mps for h in headings_deg]
        found, shape = self.values(measure, changes), (len(winds_mps), len(headings_deg))
        return Estimate(found.mean.reshape(shape), found.error.reshape(shape))

    def image_derivative(self, name: str) -> tuple[ExpectedImage, ExpectedImage]:
        """The expected image in the scene's own waves, and its change per unit of a parameter.

        That is a central difference in float64, which needs no program of its own.
        """
        subject, parameter = self.subject, self.subject.parameter(name)
        exact = {key: what for key, what in self.measures.items() if not isinstance(what, Sampled)}
        estimator = Expectation(subject, exact, self.seas, subject.values)
        step = estimator.step * parameter.typical
        image, after, before = (
            estimator.image(subject.changed({name: parameter.value + side * step}))
            for side in (0, 1, -1)
        )
        return image, image.replace(intensity=(after.intensity - before.intensity) / (2 * step))

    def estimators(self, names: Iterable[str], values: Values) -> Iterator[Estimator]:
        """The estimators of those measures, at or near `values`."""
        exact = {}
        for name in names:
            if isinstance(measure := self.measures[known(name, self.measures, "measure")], Sampled):
                yield MonteCarlo(self.subject, name, measure, self.draws)
            else:
                exact[name] = measure
        if exact:
            yield Expectation(self.subject, exact, self.seas, values)

    def has(self, name: str) -> bool:
        """Whether the ship has a parameter of this name."""
        return name in self.subject.parameters or name in self.subject.wave_components

    def check_sweep(self, name: str, span: tuple[float, float] | None) -> None:
        """Refuses a sweep of the first measure that a scene file could not hold."""
        subject = self.subject
        self._require_free(next(iter(self.measures)), [subject.parameter(name).name])
        if span is not None and not -np.inf < span[0] < span[1] < np.inf:
            raise InputError(f"the sweep runs from {span[0]:g} to {span[1]:g}. Give a rising pair.")
        for end in span if span and name in subject.parameters else ():
            with naming(f"at the sweep's end of {end:g}"):
                SceneEntry.checked(edited(subject.written.document, subject.index, {name: end}))

    def check_memory(self) -> None:
        """Refuses a study whose reverse pass would not fit."""
        times = sampling_for(self.subject, self.subject.values).count
        points = self.subject.ship.scatterers.amplitude.size
        require_memory(
            BYTES_PER_SAMPLE * times * points,
            f"The study follows {points:,} scatterers through {times:,} instants. Give fewer "
            "scatterers, a longer period_s or a shorter integration_s.",
        )

    def _rankers(self, parameters: int) -> Iterator[tuple[Estimator, int]]:
        """Estimators with the most draws that a ranking may take, and the fewest that it needs."""
        subject, left = self.subject, dict(self.measures)
        if isinstance(self.seas, AtLeast) and subject.rides:
            for of_moments, (fewest, most) in (True, MOMENT_SEAS), (False, IMAGE_SEAS):
                fewest = max(fewest, self.seas)
                most = max(most * USUAL_PARAMETERS // max(parameters, USUAL_PARAMETERS), fewest)
                exact = {
                    name: measure
                    for name, measure in self.measures.items()
                    if not isinstance(measure, Sampled) and (name in MOMENTS) == of_moments
                }
                left = {name: measure for name, measure in left.items() if name not in exact}
                if exact:
                    yield Expectation(subject, exact, most, subject.values), fewest
        for estimator in self.estimators(left, subject.values):
            yield estimator, estimator.draws

    def _tabled(
        self,
        measures: Sequence[str],
        parameters: list[Parameter],
        drawn: Float[np.ndarray, "draw 3 parameter measure"],
        secants: Mapping[tuple[str, str], float],
    ) -> tuple[list[Derivative], bool]:
        """The ranked rows of what `_drawn` gave, and whether every measure's leader is settled."""
        found, table, settled = Estimate.of(drawn), list[Derivative](), True
        for column, measure in enumerate(measures):
            rows, slopes = [], []
            for place, parameter in enumerate(parameters):
                errors = found.error[:, place, column].tolist()
                numbers: list[Any] = [
                    *found.mean[:, place, column].tolist(),
                    *(None if math.isnan(error) else error for error in errors),
                    *(parameter.value, parameter.typical),
                    *(secants.get((measure, parameter.name)), len(drawn)),
                ]
                names = parameter.name, parameter.unit, measure
                rows.append(row := Derivative(self.subject.index, *names, *numbers))
                each = drawn[:, 1 if row.slope[0] == row.gradient else 2, place, column]
                slopes.append(each if row.secant is None else np.array([row.secant]))
            effects = np.transpose(slopes) * [parameter.typical for parameter in parameters]
            table += ranking.with_ranks(rows, effects)
            settled &= ranking.settled(effects, ranking.negligible(rows[0].value))
        return table, settled

    def _require_free(self, measure: str, names: Iterable[str]) -> None:
        """Refuses a parameter that the measure cannot follow."""
        if INTEGRATION in names and isinstance(self.measures.get(measure), Sampled):
            raise InputError(
                f"{measure} comes from the full simulation, in which {INTEGRATION} is fixed. "
                "Vary another parameter, or take another measure."
            )

    def _at(
        self, measure: str, changes: Sequence[Mapping[str, float]]
    ) -> Iterator[tuple[Estimator, Values]]:
        for change in self.watch(changes):
            self._require_free(measure, change)
            values = self.subject.changed(change)
            (estimator,) = self.estimators([measure], values)
            yield estimator, values

    def _secants(
        self, estimator: Estimator, parameters: list[Parameter]
    ) -> dict[tuple[str, str], float]:
        """Slopes over a typical change to each side, by measure of the image and by parameter.

        A smear has fringes where two instants land together. They put a ripple on those measures,
        whose tangent can be several times the trend. Over many seas, the error bar shows that.
        """
        if not (isinstance(estimator, Expectation) and estimator.of_image and estimator.draws == 1):
            return {}
        ends = [
            self.subject.changed({parameter.name: parameter.value + side * parameter.typical})
            for parameter in parameters
            for side in (1, -1)
        ]
        # One frame for all, since a change of frame would show as a slope.
        wider = Expectation(self.subject, estimator.of_image, 1, *ends)
        found = np.array([wider.measure(values, 0) for values in self.watch(ends)])
        return {
            (measure, parameter.name): rise / (2 * parameter.typical)
            for parameter, rises in zip(parameters, found[::2] - found[1::2], strict=True)
            for measure, rise in zip(wider.names, rises.tolist(), strict=True)
        }


def ships_with_echo(scene: SceneFile) -> list[int]:
    """Their indices. With none it is `[0]`, for which `Study` raises the fitting error."""
    echoing = np.asarray(scene.scene.ships.scatterers.amplitude).any(-1)
    return np.flatnonzero(echoing).tolist() or [0]


def ranked(derivatives: Sequence[Derivative], measure: str) -> list[Derivative]:
    """A measure's derivatives, from the greatest effect to the least."""
    own = (row for row in derivatives if row.measure == measure)
    return sorted(own, key=lambda row: -abs(row.effect))


def _drawn(
    estimator: Estimator, parameters: list[Parameter], draw: int, earlier: list[np.ndarray]
) -> np.ndarray:
    """Values, gradients and central differences, each by parameter and measure.

    The differences are most of the cost. Given `earlier` draws, the gradient stands in for them as
    a control variate, with the mean gap between the two in those draws.
    """
    values = estimator.subject.values
    gradients = estimator.gradients(values, draw)
    slopes = np.array([[_pick(gradient, p) for gradient in gradients] for p in parameters])
    if earlier:
        differences = slopes + np.mean([each[2] - each[1] for each in earlier], axis=0)
    else:
        differences = np.array([_central_difference(estimator, p, draw) for p in parameters])
    return np.stack(np.broadcast_arrays(estimator.measure(values, draw), slopes, differences))


def _central_difference(estimator: Estimator, parameter: Parameter, draw: int) -> np.ndarray:
    step = estimator.step * parameter.typical
    after, before = (
        estimator.measure(estimator.subject.changed({parameter.name: parameter.value + by}), draw)
        for by in (step, -step)
    )
    return (after - before) / (2 * step)


def _try_out(name: str, measure: Any, scene: SceneFile) -> None:
    """Traces a user's function, so that its faults show before any work is done."""
    if name in MEASURES:
        raise InputError(f"{name} is one of sarjax's measures. Give yours another name.")
    image: Any = ExpectedImage(jnp.ones((256, 32)), (1.0, 1.0))
    if isinstance(measure, Sampled):
        grid = dataclasses.replace(scene.acquisition.grid, shape=measure.shape)
        image = Image(jnp.ones(grid.shape, complex), grid, scene.acquisition.sensor.radar)
        measure = measure.function
    try:
        jax.eval_shape(jax.grad(measure), image)
    except Exception as error:  # The user's own program can fail in any way.
        raise InputError(
            f"the measure {name} fails with {type(error).__name__}: "
            f"{str(error).partition(chr(10))[0]} Write it in jax.numpy, to return one real number."
        ) from error


def _pick(gradient: Values, parameter: Parameter) -> float:
    return float(gradient[parameter.group][parameter.index])


def _varies(estimator: Estimator, parameter: Parameter) -> bool:
    """The full simulation's window is compiled in."""
    return parameter.name != INTEGRATION or isinstance(estimator, Expectation)
