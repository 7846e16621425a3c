"""The table of a plan. It needs pandas, so it is imported only once a plan is made."""

import json

import pandas

from podsim import _core
from podsim._errors import InputError
from podsim._results import launch_of
from podsim._scenario import Path
from podsim._timeline import Inputs


class Plan(pandas.DataFrame):  # type: ignore[misc]
    """The best choices, as a DataFrame. It stays a plan when it is sorted or filtered."""

    _metadata = ["_inputs"]
    _inputs: Inputs = ((), "")

    @property
    def _constructor(self) -> type["Plan"]:
        return Plan

    def launch(self, path: Path | None = None) -> str:
        """Returns the script that launches the choice in the first row, and saves it at `path` if that is given."""
        if self.empty or "scenario" not in self:
            raise InputError("error: this table has no choice to launch\n"
                             "  hint: keep a row and its `scenario`; if nothing fits, read attrs['advice']")
        return launch_of(_core.Source("<plan>", self["scenario"].iloc[0], []), path, self._inputs)


def table_of(output: _core.Output) -> Plan:
    report = json.loads(output.json)
    table = pandas.json_normalize(report.pop("candidates"))
    plan = Plan(table.reindex(columns=list(dict.fromkeys(["choices", "time_s", "cost_usd", "why", *table.columns]))))
    plan.attrs.update(report)
    plan._inputs = output.inputs
    return plan
