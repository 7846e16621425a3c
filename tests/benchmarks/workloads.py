"""The benchmark's scenarios: ideal v5p chips whose links carry 50 GB/s each way, with 1 us a hop."""
import functools
import gzip
import math
import random
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Shape = tuple[int, int, int]

EXAMPLES = Path(__file__).resolve().parents[2] / "scenarios" / "examples"
DEAD_LINK = {"link": {"from": [0, 0, 0], "to": [1, 0, 0]}, "factor": 0}
STRAGGLER = {"chip": [5, 7, 11], "factor": 0.5}


def scenario(shape: Shape, workload: Json, *faults: Json) -> Json:
    system = {
        "chip": "v5p",
        "shape": list(shape),
        "wrap": True,
        "ideal": True,
        "faults": list(faults),
        "override": {"ici_bandwidth": "50 GB/s", "ici_latency": "1 us"},
    }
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


def random_traffic(path: Path, shape: Shape, window_s: float, count: int = 20_000, **options: Any) -> Json:
    """Transfers of 64 KiB to 4 MiB between random chips, starting within the window."""
    draw = random.Random(1)
    with path.open("w") as file:
        print("src,dst,bytes,start_s", file=file)
        for _ in range(count):
            source, target = draw.sample(range(math.prod(shape)), 2)
            print(f"{source},{target},{draw.randint(64 << 10, 4 << 20)},{draw.uniform(0, window_s):.9f}", file=file)
    return scenario(shape, {"traffic": {"path": str(path)}}) | {"options": {"routing": "dimension_order"} | options}


def concurrent_collectives(shape: Shape, count: int) -> Json:
    ops = [collective("all_reduce", (1 << 20) + 4096 * i) | {"async": True} for i in range(count)]
    return scenario(shape, {"program": {"ops": ops}})


def llama_hlo() -> Json:
    return {
        "system": {"slice": "v5p-8192"},
        "workload": {"hlo": {"path": str(EXAMPLES / "data" / "llama3-70b-step-4096.hlo.gz")}},
    }


def llama_405b() -> Json:
    model = {"model": "llama3.1-405b", "phase": "train", "batch": 2304, "sequence": 8192}
    return {"system": {"slice": "tpu7x-18432"}, "mesh": "fsdp=-1,tensor=8", "workload": {"transformer": model}}


def large_hlo(path: Path, megabytes: int, is_run: bool = True) -> Json:
    """The corpus's unrolled Llama, called over and over, each time from a copy of its text; or called just once."""
    corpus = EXAMPLES.parents[1] / "tests/models/workloads/hlo/hlo_corpus"
    text = gzip.decompress((corpus / "llama_unrolled_8layers.hlo.gz").read_bytes())
    head, entry = text.decode().split("\nENTRY %", 1)
    body = " (" + entry.split(" (", 1)[1]
    parameters = re.findall(r"^  (%\S+) = (\S+) (parameter\(\d+\))", body, re.MULTILINE)
    parameters.sort(key=lambda parameter: int(parameter[2][10:-1]))
    root = re.findall(r"ROOT \S+ = (.*) tuple\(", body)[0]
    names = ", ".join(name for name, _, _ in parameters)
    copies = range(round(megabytes * 1e6 / len(body)))
    with path.open("w") as file:
        file.write("HloModule large, num_partitions=16\n" + head.split("\n", 1)[1])
        file.writelines(f"\n%copy{i}{body}" for i in copies)
        file.write("\nENTRY %main_spmd {\n")
        file.writelines(f"  {name} = {shape} {opcode}\n" for name, shape, opcode in parameters)
        for i in copies if is_run else [0]:
            file.write(f"  %call{i} = {root} call({names}), to_apply=%copy{i}\n")
        file.write("}\n")
    return {"system": {"slice": "v5p-32"}, "workload": {"hlo": {"path": str(path)}}}


def large_profile(path: Path, megabytes: int) -> Json:
    subprocess.run([sys.executable, Path(__file__).with_name("large_profile.py"), path, str(megabytes)], check=True)
    return {"system": {"slice": "v6e-8"}, "workload": {"profile": {"path": str(path)}}}


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    return (
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
    )


def chakra_step(folder: Path, shape: Shape, differ: bool = False) -> Json:
    """The same step as a file for each rank. Each node's start time differs by rank, as in a recorded trace. With
    `differ`, so do the durations, and no two ranks are alike."""
    ranks = math.prod(shape)

    def node(number: int, after: list[int], microseconds: int = 0, **attributes: int) -> bytes:
        body = field(1, number) + field(3, 4 if microseconds else 7) + field(7, microseconds)
        body += b"".join(field(5, need) for need in after if need >= 0)
        return body + b"".join(
            field(10, field(1, name.encode()) + field(9, value)) for name, value in attributes.items()
        )

    @functools.lru_cache(maxsize=1)
    def nodes(extra: int) -> list[bytes]:
        own = []
        for stage in range(160):
            own.append(node(3 * stage, [3 * stage - 3, 3 * stage - 5], comm_type=2, comm_size=(1728 << 20) // ranks))
            own.append(node(3 * stage + 1, [3 * stage, 3 * stage - 2], extra + (30_000 if stage < 80 else 60_000)))
            if stage >= 80:
                own.append(node(3 * stage + 2, [3 * stage + 1], comm_type=7, comm_size=1728 << 20))
        return own

    for rank in range(ranks):
        start = field(6, rank)
        records = [field(1, b"0.0.4"), *(one + start for one in nodes(rank * differ))]
        (folder / f"{ranks}.{rank}.et").write_bytes(b"".join(varint(len(record)) + record for record in records))
    return scenario(shape, {"chakra": {"path": str(folder / str(ranks))}})


def llama_70b(**fields: Any) -> Json:
    return {"workload": {"transformer": {"model": "llama3-70b", "sequence": 8192} | fields}}


def every_v5p_slice() -> Json:
    return llama_70b(batch_per_device=1) | {"mesh": "fsdp=-1", "sweep": [{"slices": {"chip": "v5p"}}]}


def plan_on_1024_chips() -> Json:
    return llama_70b(batch=1024) | {"plan": {"chips": ["v5p"], "min_chips": 1024, "max_chips": 1024}}


def chat(requests: int) -> Json:
    """Llama 3 70B under vLLM, on two replicas at about two thirds of the rate that they can keep up."""
    lengths = {"input_tokens": 1000, "output_tokens": 300, "length_spread": 0.9}
    work = {"model": "llama3-70b", "weights": "int8", "requests_per_s": 8, "requests": requests} | lengths
    return {"system": {"slice": "v6e-16"}, "mesh": "data=2,tensor=8", "stack": "vllm", "workload": {"serving": work}}


def grpo(**fields: Any) -> Json:
    """8,192 samples of Qwen3 32B on 1,024 chips, with a long tail of answers."""
    samples = {"model": "qwen3-32b", "prompts": 1024, "generations": 8, "input_tokens": 512, "output_tokens": 2048}
    tail = {"length_distribution": "lognormal", "length_spread": 1, "max_output_tokens": 7680}
    return {"system": {"slice": "v5p-2048"}, "workload": {"rl": samples | tail | fields}}


def backlog(trips: int) -> Json:
    """Collectives pile up, and share HBM with the kernels of devices that all differ."""
    ops = [collective("all_reduce", 10**8) | {"async": True}, {"compute": {"bytes": 10**8}}]
    program = {"ops": [{"repeat": {"times": trips, "ops": ops}}]}
    return {"system": {"slice": "v5e-16"}, "options": {"jitter": 0.01}, "workload": {"program": program}}


def many_jobs(count: int) -> Json:
    jobs = [{"slices": [i], "workload": collective("all_reduce", 1 << 20)} for i in range(count)]
    return {"system": {"slice": "v5e-4", "slices": count}, "workload": {"jobs": jobs}}


def incast(duration: str, routing: str = "balanced") -> Json:
    traffic = {"pattern": "incast", "size": "100 KB", "load": 0.5, "duration": duration}
    return {"system": {"slice": "v5p-128"}, "options": {"routing": routing}, "workload": {"traffic": traffic}}


def many_replicas(count: int) -> Json:
    load = {"requests": 10 * count, "requests_per_s": 2 * count, "input_tokens": 500, "output_tokens": 20}
    work = {"model": "llama3-8b", "router": "least_loaded"} | load
    return {"system": {"slice": "v6e-1", "slices": count}, "workload": {"serving": work}}


def ring_of_links(chips: int) -> Json:
    links = [{"from": str(chip), "to": str((chip + 1) % chips)} for chip in range(chips)]
    return {"system": {"chip": "v5e", "links": links}, "workload": collective("all_reduce", 1 << 30)}


def many_points(count: int) -> Json:
    sizes = {"path": "workload.collective.size", "range": {"from": 1, "to": count, "step": 1}}
    return scenario((4, 4, 4), collective("all_reduce", 1)) | {"sweep": [sizes]}
