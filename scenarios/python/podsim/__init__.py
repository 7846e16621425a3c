"""A discrete-event simulator of TPU pods.

    result = podsim.predict(jitted, *arguments, system="v5p-128")
    result = podsim.run("scenario.yaml", set={"system.slice": "v5p-256"})
    result.time_s, result.summary, result.warnings
"""

from podsim._calls import compare, plan, run, sweep
from podsim._core import version as __version__
from podsim._errors import Error, InputError, InternalError, MachineError, StuckError
from podsim._predict import predict
from podsim._results import Comparison, Result
from podsim._timeline import Report, Timeline, open_timeline

__all__ = [
    "Comparison", "Error", "InputError", "InternalError", "MachineError", "Report", "Result", "StuckError", "Timeline",
    "__version__", "compare", "open_timeline", "plan", "predict", "run", "sweep",
]
