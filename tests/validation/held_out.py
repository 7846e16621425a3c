"""held_out.csv: each measurement, as predicted with constants that were fitted without its group."""
import csv
from dataclasses import astuple, dataclass, fields

from cases import HERE, Case, Json

PATH = HERE / "held_out.csv"


@dataclass(frozen=True)
class HeldOut:
    kind: str
    group: str
    chip: str
    name: str
    measured_s: float  # Of a server's throughput, this and the next are rates.
    predicted_s: float
    ici_s: float  # The exposed parts of the prediction.
    dcn_s: float
    host_s: float

    def exposed_s(self, part: str) -> float:
        return {"ICI": self.ici_s, "DCN": self.dcn_s, "HOST": self.host_s}[part]


def row_of(case: Case, predicted: float, breakdown: Json | None = None) -> HeldOut:
    exposed = [(breakdown or {}).get(part, 0) for part in ("ici_s", "dcn_s", "host_s")]
    times = (float(f"{seconds:.5g}") for seconds in (case.measured, predicted, *exposed))
    return HeldOut(case.kind, case.group, case.chip, case.name, *times)


def load() -> list[HeldOut]:
    with open(PATH, encoding="utf-8") as table:
        lines = list(csv.reader(table))[1:]
    return [HeldOut(kind, group, chip, name, *map(float, times)) for kind, group, chip, name, *times in lines]


def store(rows: list[HeldOut]) -> None:
    """Replaces the rows of these kinds on these chips, and keeps the rest."""
    replaced = {(row.kind, row.chip) for row in rows}
    kept = [row for row in load() if (row.kind, row.chip) not in replaced]
    with open(PATH, "w", encoding="utf-8") as table:
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(field.name for field in fields(HeldOut))
        writer.writerows(map(astuple, sorted(kept + rows, key=lambda row: (row.kind, row.group))))
