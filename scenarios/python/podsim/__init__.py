"""A discrete-event simulator of TPU pods.

    result = podsim.predict(jitted, *arguments, system="v5p-128")
    result = podsim.run("scenario.yaml", set={"system.slice": "v5p-256"})
    result.time_s, result.summary, result.warnings
"""

from podsim._calls import calibrate, compare, diff, plan, run, sweep, what_if
from podsim._core import version as __version__
from podsim._errors import Error, InputError, InternalError, MachineError, StuckError
from podsim._predict import predict
from podsim._predict_sweep import Step, predict_sweep
from podsim._results import Calibration, Comparison, Diff, Result, WhatIf
from podsim._timeline import Report, Timeline, open_timeline

__all__ = [
    "Calibration", "Comparison", "Diff", "Error", "InputError", "InternalError", "MachineError", "Report", "Result",
    "Step", "StuckError", "Timeline", "WhatIf", "__version__", "calibrate", "compare", "diff", "open_timeline", "plan",
    "predict", "predict_sweep", "run", "sweep", "what_if",
]
