"""The benchmark's scenarios: ideal v5p chips whose links carry 50 GB/s each way, with 1 us a hop."""
import math
import random
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Shape = tuple[int, int, int]

EXAMPLES = Path(__file__).resolve().parents[2] / "scenarios" / "examples"
DEAD_LINK = {"link": {"from": [0, 0, 0], "to": [1, 0, 0]}, "factor": 0}
STRAGGLER = {"chip": [5, 7, 11], "factor": 0.5}


def scenario(shape: Shape, workload: Json, *faults: Json) -> Json:
    system = {"chip": "v5p", "shape": list(shape), "wrap": True, "ideal": True, "faults": list(faults),
              "override": {"ici_bandwidth": "50 GB/s", "ici_latency": "1 us"}}
    return {"system": system, "workload": workload}


def collective(kind: str, size: int) -> Json:
    return {"collective": {"kind": kind, "size": size}}


def step() -> Json:
    """80 layers of 1,728 MiB: each stage's all-gather overlaps the stage before it. 240 collectives."""
    ops = [collective("all_gather", 1728 << 20) | {"name": "gather0", "async": True}]
    for stage in range(160):
        ops.append({"delay": "0 s", "after": [f"gather{stage}"]})
        if stage < 159:
            ops.append(collective("all_gather", 1728 << 20) | {"name": f"gather{stage + 1}", "async": True})
        ops.append({"compute": {"flops": 459e12 * (0.03 if stage < 80 else 0.06)}})
        if stage >= 80:
            ops.append(collective("reduce_scatter", 1728 << 20) | {"async": True})
    return {"program": {"ops": ops}}


def random_traffic(path: Path, shape: Shape, window_s: float, count: int = 20_000) -> Json:
    """Transfers of 64 KiB to 4 MiB between random chips, starting within the window."""
    draw = random.Random(1)
    rows = ["src,dst,bytes,start_s"]
    for _ in range(count):
        source, target = draw.sample(range(math.prod(shape)), 2)
        rows.append(f"{source},{target},{draw.randint(64 << 10, 4 << 20)},{draw.uniform(0, window_s):.9f}")
    path.write_text("\n".join(rows) + "\n")
    return scenario(shape, {"traffic": {"path": str(path)}}) | {"options": {"routing": "dimension_order"}}


def llama_hlo() -> Json:
    return {"system": {"slice": "v5p-8192"},
            "workload": {"hlo": {"path": str(EXAMPLES / "data" / "llama3-70b-step-4096.hlo.gz")}}}


def llama_405b() -> Json:
    model = {"model": "llama3.1-405b", "phase": "train", "batch": 2304, "sequence": 8192}
    return {"system": {"slice": "tpu7x-18432"}, "mesh": "fsdp=-1,tensor=8", "workload": {"transformer": model}}
