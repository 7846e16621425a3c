"""Runs cases through podsim, with constants in place of the built-in ones."""
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cases import Case, Json

Values = dict[str, float]  # Constants of a chip or of a stack, by name.

STACK_CONSTANTS = ("dispatch_time", "dcn_message_time")
TIMES = ("program_launch", "op_launch", "collective_launch", "collective_step", "permute_launch", *STACK_CONSTANTS)
SERVER = "server."  # Begins the name of a constant of a stack's server.


def figure_of(summary: Json, key: str) -> float:
    name, _, rest = key.partition(".")
    return figure_of(summary[name], rest) if rest else float(summary[name])


def with_unit(name: str, value: float) -> str | float:
    if name.endswith("_bandwidth"):
        return f"{value} B/s"
    return f"{value} s" if name in TIMES or name.endswith("_time") else value


@dataclass(frozen=True)
class Prediction:
    case: Case
    value: float
    summary: Json

    @property
    def error(self) -> float:
        return self.value / self.case.measured - 1


class Runner:
    def __init__(self, podsim: str) -> None:
        self.podsim = podsim
        self.known: dict[str, Json] = {}

    def summary(self, scenario: Json, values: Values) -> Json:
        key = json.dumps([scenario, values], sort_keys=True)
        if key in self.known:
            return self.known[key]
        written: Json = {name: with_unit(name, value) for name, value in values.items()}
        if server := {name.removeprefix(SERVER): written.pop(name) for name in values if name.startswith(SERVER)}:
            scenario = scenario | {"workload": {"serving": scenario["workload"]["serving"] | {"server": server}}}
        of_stack = {name: written.pop(name) for name in STACK_CONSTANTS if name in written}
        with tempfile.TemporaryDirectory() as folder:
            if of_stack:
                Path(folder, "stack.yaml").write_text(json.dumps({"base": scenario.get("stack", "maxtext")} | of_stack))
                scenario = scenario | {"stack": "stack.yaml"}
            if written:
                scenario = scenario | {"system": scenario["system"] | {"override": written}}
            Path(folder, "s.yaml").write_text(json.dumps(scenario))
            command = [self.podsim, "run", f"{folder}/s.yaml", "--json", "--no-timeline"]
            done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{json.dumps(scenario)}\n{done.stderr}")
        self.known[key] = json.loads(done.stdout)
        return self.known[key]

    def predict(self, case: Case, values: Values) -> Prediction:
        summary = self.summary(case.scenario, values)
        less = self.summary(case.minus, values)[case.key] if case.minus else 0
        divisor = self.summary(case.over, values)[case.key] if case.over else 1
        value = (figure_of(summary, case.key) - less) * case.scale / divisor + case.overhead_s
        return Prediction(case, 1 / value if case.is_inverted else value, summary)

    def predict_all(self, runs: Iterable[tuple[Case, Values]]) -> list[Prediction]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda run: self.predict(*run), runs))
