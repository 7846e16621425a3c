"""The fitter of `podsim calibrate`, on errors that Python computes. scenarios/studies/fit/robust_fit.h has its loss."""
import json
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]

PULL = 0.01  # Weaker than that of `calibrate`, since these fits start from round guesses.
LEAST_STEP_GAIN = 1e-5  # Smaller too, since the built-in constants are worth following a shallow valley for.


@dataclass(frozen=True)
class Parameter:
    """The logarithm of a constant."""

    raises_errors: bool
    start: float = 0
    width: float = 1
    floor: float | None = None
    ceiling: float | None = None


def robust_fit(podsim: str, parameters: list[Parameter], weights: Vector, errors: Callable[[Vector], Vector]) -> Vector:
    program = Path(podsim).resolve().with_name("robust_fit")
    if not program.exists():
        raise FileNotFoundError(f"{program} is not built; see docs/accuracy.md")
    given = [{name: value for name, value in asdict(one).items() if value is not None} for one in parameters]
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as fitter:
        assert fitter.stdin and fitter.stdout
        problem = {"parameters": given, "weights": weights.tolist(), "pull": PULL, "least_gain": LEAST_STEP_GAIN}
        print(json.dumps(problem), file=fitter.stdin, flush=True)
        for message in map(json.loads, fitter.stdout):
            if "best" in message:
                return np.array(message["best"])
            print(json.dumps(errors(np.array(message["at"])).tolist()), file=fitter.stdin, flush=True)
    raise RuntimeError(f"{program} failed with exit code {fitter.returncode}")
