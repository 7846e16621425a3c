"""Turns the published measurements into ordinary scenarios."""
import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]
Row = dict[str, str]

HERE = Path(__file__).resolve().parent
NETWORKS = HERE.parents[1] / "scenarios" / "examples" / "networks"
HOST_CALL_S = 110e-6  # What timing one blocking call from the host adds: 106 us on v5e, 119 us on v6e.


@dataclass(frozen=True)
class Case:
    """A measured figure of the summary; or, with `over`, the measured ratio of two scenarios' figures."""

    kind: str
    group: str
    chip: str
    scenario: Json
    measured: float
    overhead_s: float = 0
    over: Json | None = None
    minus: Json | None = None  # For the time of one more trip of a loop.
    key: str = "time_s"
    scale: float = 1  # The figure times this is what was measured.
    is_inverted: bool = False  # What was measured is one over that.
    name: str = ""  # Its `id`, if it is of measurements/runs/.

    @property
    def is_multislice(self) -> bool:
        return int(self.scenario["system"].get("slices", 1)) > 1

    @property
    def stack(self) -> str:
        return str(self.scenario.get("stack", "maxtext"))

    @property
    def is_fitted(self) -> bool:
        """Rows whose set-up is partly guessed are shown, but move no constant."""
        return not self.kind.startswith("partly known")


def rows(name: str) -> list[Row]:
    with open(HERE / "measurements" / f"{name}.csv", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def system(row: Row, shape: str = "") -> Json:
    return {"chip": row["chip"], "shape": shape or row["topology"].split()[0], "slices": int(row.get("slices") or 1)}


def mesh(row: Row, **columns: str) -> str:
    return ",".join(f"{axis}={row[column]}" for axis, column in columns.items() if int(row[column] or 1) > 1)


def case(kind: str, row: Row, scenario: Json, seconds: float, over: Json | None = None) -> Case:
    overhead = HOST_CALL_S if row.get("timing") == "host" else 0
    chip = "tpu7x" if row["chip"] == "v7" else row["chip"]
    return Case(
        kind, row["group"], chip, {key: value for key, value in scenario.items() if value}, seconds, overhead, over
    )


def training() -> Iterator[Case]:
    for row in rows("training"):
        if not row["derived_step_s"] or not row["topology"]:
            continue
        extra = row["extra"]
        work: Json = {
            "model": row["model"],
            "phase": "train",
            "batch": int(row["global_batch_seqs"]),
            "sequence": int(row["seq_len"]),
            "precision": row["precision"],
            "microbatches": int(row["grad_accum"]),
            "optimizer": row["optimizer"] or "adam",
            "remat": row["remat"] or "full",
            "weights": "bf16" if "bf16 master" in extra else "f32",
            "flash_attention": "no flash" not in extra,
        }
        for key, column in [("keep", "kept_on_device"), ("offload", "offloaded_to_host")]:
            if row[column]:
                work[key] = row[column].replace("attention projections", "q+k+v+out_proj").split("+")
        if "capacity factor" in extra:
            work["capacity_factor"] = float(extra.split("capacity factor ")[1].split(";")[0])
        is_known = row["config_complete"] == "yes" and row["trust"] != "C"
        scenario = {
            "system": system(row),
            "workload": {"transformer": work},
            "mesh": mesh(row, data="ici_dp", fsdp="ici_fsdp", context="ici_cp", expert="ici_ep", tensor="ici_tp"),
            "dcn_mesh": mesh(row, data="dcn_dp", fsdp="dcn_fsdp"),
        }
        yield case("training" if is_known else "partly known", row, scenario, float(row["derived_step_s"]))


def network(name: str, batch: int | None = None) -> Json:
    work: Json = yaml.safe_load((NETWORKS / f"{name}.yaml").read_text())["workload"]["network"]
    return {"network": work | ({"batch": batch} if batch else {})}


def palm(row: Row, work: Json) -> Json:
    """The paper's 2D layout is not a mesh of podsim's. Its 540B model is padded to 64 heads, as the paper did."""
    chips = int(row["chips"])
    shape = {8: "2x2x2", 16: "2x2x4", 32: "2x4x4", 64: "4x4x4"}[chips]
    if row["model"] == "palm-540b":
        work["override"] = {"heads": 64}
    if "weights gathered" in row["layout"]:
        work["microbatches"] = int(row["batch"]) // chips
    return {
        "system": system(row, shape),
        "workload": {"transformer": work},
        "mesh": "fsdp=-1" if "microbatches" in work else "tensor=-1",
    }


def inference() -> Iterator[Case]:
    for row in rows("inference"):
        group, batch = row["group"], int(row["batch"])
        seconds = float(row["derived_step_ms"] or 0) / 1e3
        work: Json = {
            "model": row["model"],
            "phase": row["phase"],
            "batch": batch,
            "weights": row["weights"],
            "sequence": int(row["context_len"] or row["input_len"] or 0),
        }
        if group == "sdxl-jax":
            scenario: Json = {"system": system(row), "workload": {"diffusion": {"batch": batch}}}
            yield case("inference", row, scenario, float(row["value"]))
        elif group.startswith("v5e-llama70b"):
            scenario = {
                "system": system(row),
                "mesh": mesh(row, data="dp", tensor="tp"),
                "workload": {"transformer": work | {"kv_cache": row["kv_dtype"]}},
            }
            yield case("inference", row, scenario, seconds)
        elif group == "v5e-decode-layer":  # A vocabulary of one leaves the layer alone.
            work |= {"phase": "decode", "override": {"layers": 1, "vocab": 1}}
            yield case("inference", row, {"system": system(row), "workload": {"transformer": work}}, seconds)
        elif group == "t4-bert":
            scenario = {"system": system(row), "workload": {"transformer": work | {"flash_attention": False}}}
            yield case("GPU inference", row, scenario | {"stack": "tensorflow"}, seconds)
        elif group == "t4-resnet50":
            scenario = {"system": system(row), "workload": network("resnet50", batch), "stack": "pytorch"}
            yield case("GPU inference", row, scenario, seconds)
        elif group == "v4-palm-inference":
            yield case("partly known", row, palm(row, work), seconds)


def kernels() -> Iterator[Case]:
    for row in rows("kernels"):
        if row["trust"] == "C" or row["scope"] == "slice" or not row["derived_time_us"] or float(row["copy_us"] or 0):
            continue
        if row["op"] == "matmul":
            op: Json = {"matmul": {key: row[key] for key in ("m", "k", "n", "dtype", "out_dtype") if row[key]}}
        elif row["op"] in ("copy", "read"):
            op = {"compute": {"bytes": int(row["bytes"]) * (2 if row["op"] == "copy" else 1)}}
        else:
            continue
        kind = "partly known" if row["config_complete"] != "yes" else "matmuls" if "matmul" in op else "memory"
        once, twice = ({"system": system(row), "workload": {"program": {"ops": [op] * times}}} for times in (1, 2))
        alone = case(kind, row, once, float(row["derived_time_us"]) / 1e6)
        yield replace(alone, scenario=twice, minus=once) if row["timing"] == "loop_slope" else alone


def lone_ops(kind: str, row: Row, ops: list[Json]) -> Case:
    machine = system(row, "1") | ({"clock_state": row["clock_state"]} if row.get("clock_state") else {})
    scenario = {"system": machine, "workload": {"program": {"ops": ops}}}
    return case(kind, row, scenario, float(row["derived_time_us"]) / 1e6)


def attention_kernels() -> Iterator[Case]:
    for row in rows("attention"):
        if row["timing"] == "host":  # The best rows of splash_blocks.csv.
            continue
        columns = {"batch": "batch", "heads": "heads", "kv_heads": "kv_heads", "keys": "seq", "queries": "seq"}
        op: Json = {key: row[column] for key, column in columns.items()}
        op |= {"head_dim": row["qk_dim"], "value_dim": row["v_dim"], "causal": row["causal"] == "yes"}
        if row["pass"] == "decode":
            yield lone_ops("partly known", row, [{"attention": op | {"queries": 1, "paged": True, "kv_dtype": "fp8"}}])
        else:
            yield lone_ops("attention", row, [{"attention": op | {"pass": row["pass"]}}])
    for row in rows("splash_blocks"):
        op = {key: row[key] for key in ("batch", "heads", "head_dim")}
        op |= {"queries": row["seq"], "block_queries": row["block_q"], "block_keys": row["block_kv"]}
        op |= {"causal": True, "heads_first": True, "static_grid": True}
        yield lone_ops("attention", row, [{"attention": op}])


def grouped_matmuls() -> Iterator[Case]:
    for row in rows("grouped_matmul"):
        op = {key: row[key] for key in ("rows", "groups", "active_groups", "k", "n")}
        yield lone_ops("grouped matmuls", row, [{"grouped_matmul": op | {"pass": row["form"].replace(" ", "_")}}])


def profiled_kernels() -> Iterator[Case]:
    for row in rows("profiled_kernels"):
        yield lone_ops(row["kind"], row, [yaml.safe_load(op) for op in row["ops"].split(";")])


def kernel_cases() -> list[Case]:
    """The cases whose scenarios are a few ops on one device."""
    return [one for source in (kernels, attention_kernels, grouped_matmuls, profiled_kernels) for one in source()]


def collective_axes(row: Row) -> list[str] | None:
    """None where the source does not say which devices form a group."""
    if row["op"] == "permute" or row["group"] == "v5e-allgather-line":
        return ["x"]
    if row["concurrent_groups"] == "1":
        return []
    if row["network"] == "dcn":
        return ["slice"]
    by_group = {
        "v7-allgather": ["x", "y"],
        "v2-reducescatter": ["x"],
        "v7-allreduce-4gib": ["x", "y", "z"] if row["topology"] == "2x2x2" else None,
    }
    return by_group.get(row["group"])


def collectives() -> Iterator[Case]:
    for row in rows("collectives"):
        axes = collective_axes(row)
        if not row["derived_time_us"] or axes is None:
            continue
        size = int(row["input_bytes_per_device"]) * (int(row["group_size"]) if row["op"] == "all_gather" else 1)
        is_odd = row["trust"] == "C" or "cause unknown" in row["notes"] or row["engine"] == "tensorcore"
        work: Json = {"kind": row["op"], "size": size} | ({"axes": axes} if axes else {})
        scenario = {"system": system(row), "workload": {"collective": work}}
        yield case("partly known" if is_odd else "collectives", row, scenario, float(row["derived_time_us"]) / 1e6)


def all_to_all_ratios() -> Iterator[Case]:
    """The sources give no sizes, so only ratios can be held against them."""

    def scenario(row: Row, **changes: Any) -> Json:
        return {
            "system": system(row) | {"twisted": "twisted" in row["topology"]} | changes,
            "workload": {"collective": {"kind": "all_to_all", "size": "1 GiB"}},
        }

    healthy = 0.0
    for row in rows("collectives"):
        if row["group"] == "v4-twist-gain":
            yield case("partly known", row, scenario(row), float(row["value"]), scenario(row, twisted=True))
        elif row["group"] == "v4-alltoall-nsdi" and "healthy" in row["group_layout"]:
            healthy = float(row["value"])
        elif row["group"] == "v4-alltoall-nsdi":
            degraded = scenario(row, faults=[{"optical_switch": 0, "factor": 0}])
            yield case("partly known", row, degraded, healthy / float(row["value"]), scenario(row))


def v1_applications() -> Iterator[Case]:
    for row in rows("other"):
        if row["group"] == "v1-apps":
            config = dict(pair.split("=") for pair in row["config"].split("; "))
            ops = 2 * float(config["weights_millions"]) * 1e6 * float(config["ops_per_weight_byte"])
            scenario = {"system": system(row), "workload": network(f"v1-{row['workload'].lower()}")}
            yield case("partly known", row, scenario, ops / (float(row["value"]) * 1e12))


def profiled_ops() -> Iterator[Case]:
    """The vector work, copies and fused matmuls of the profiles. Each is timed as one more op of a program."""
    for row in rows("profiled_ops"):
        op = yaml.safe_load(row["op"])
        twice, once = (lone_ops("profiled ops", row, [op] * times) for times in (2, 1))
        yield replace(twice, minus=once.scenario)


def profiled_transfers() -> Iterator[Case]:
    for row in rows("profiled_transfers"):
        scenario = {"system": system(row), "workload": {"program": {"ops": [yaml.safe_load(row["ops"])]}}}
        yield case(row["kind"], row, scenario, float(row["derived_time_us"]) / 1e6)


def restated_runs(kinds: dict[str, str]) -> Iterator[Case]:
    """The runs of measurements/runs/ come with their scenarios. `kinds` picks some, and renames their kinds."""
    for line in (HERE / "measurements" / "runs" / "cases.jsonl").read_text().splitlines():
        run = json.loads(line)
        if run["kind"] in kinds:
            kind = "partly known" if "unscored" in run else kinds[run["kind"]]
            system = run["scenario"]["system"]
            chip = system.get("chip") or system["slice"].split("-")[0]
            one = case(kind, run | {"chip": chip}, run["scenario"], run["measured"])
            yield replace(one, key=run["key"], scale=run.get("scale", 1), name=run["id"])


def memory_verdicts() -> Iterator[Case]:
    """Runs near the limit of HBM, each with whether it compiled."""
    return (one for one in restated_runs({"fits": "fits"}) if one.is_fitted)


def all_cases() -> list[Case]:
    kinds = {"training": "training", "memory": "peak HBM", "collective": "collectives", "matmul": "matmuls"}
    kinds |= {"diffusion": "diffusion transformers", "host_copy": "host copies"}
    sources = (training, inference, kernel_cases, collectives, profiled_transfers, all_to_all_ratios, v1_applications)
    return [*(one for source in sources for one in source()), *profiled_ops(), *restated_runs(kinds)]
