"""Runs published benchmarks of servers as scenarios, and prints the errors of each group.

Usage: serving.py PODSIM [-v]. It fails if a group whose settings are known passes its limit. -v prints each row.
"""
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cases import Json, rows
from runner import Runner

QWEN3_8B_BYTES = 2 * 8.19e9
V6E_HBM_BYTES = 31.25 * 2**30
MOST_ERROR = 1 / 3

# The summary's key for each published metric, and what turns that into the published unit.
METRICS = {
    "time_to_first_token": ("serving.first_token.median_s", 1e3),
    "mean_time_to_first_token": ("serving.first_token.mean_s", 1e3),
    "inter_token_latency": ("serving.token_gap.median_s", 1e3),
    "mean_time_per_output_token": ("serving.per_token.mean_s", 1e3),
    "output_throughput": ("tokens_per_s", 1),
    "request_throughput": ("serving.requests_per_s", 1),
}


@dataclass(frozen=True)
class Figure:
    group: str
    scenario: Json
    key: str
    scale: float
    measured: float
    is_known: bool = True  # Whether the source gives the run's settings.


def load(clients: str | int, requests: str | int, inputs: str, outputs: str) -> Json:
    counts = {"concurrency": clients, "requests": requests, "input_tokens": inputs, "output_tokens": outputs}
    return {name: int(count) for name, count in counts.items()}


def server_benchmarks() -> Iterator[Figure]:
    """SGLang-JAX's own, less its rows for an old vLLM of unknown settings, and one run of vLLM on one chip."""
    for row in rows("runs/serving"):
        if row["framework"] == "vllm" and row["model"] == "qwen3-8b":
            continue
        work = load(row["concurrency"], row["requests"], row["input_len"], row["output_len"])
        work |= {"max_batch": int(row["max_running"]), "max_step_tokens": int(row["prefill_chunk"])}
        work |= {"model": row["model"]}
        if row["kv_fraction"]:
            weights = QWEN3_8B_BYTES if row["model"] == "qwen3-8b" else 2 * 8.03e9
            work["kv_capacity"] = round(float(row["kv_fraction"]) * V6E_HBM_BYTES - weights / int(row["tp"]))
        system = {"chip": row["chip"], "shape": row["topology"]}
        scenario = {"system": system, "mesh": f"tensor={row['tp']}", "stack": row["framework"]}
        group = f"{row['framework']}, {row['model']} on {row['chip']}: {row['metric'].replace('_', ' ')}"
        scenario |= {"workload": {"serving": work}}
        yield Figure(group, scenario, *METRICS[row["metric"]], float(row["value"]), row["config_complete"] == "yes")


def vllm_budgets() -> Iterator[Figure]:
    """Each ran on one of a chip's two devices. Here both serve, so the requests are doubled and the rate is halved."""
    for row in rows("runs/vllm_budgets"):
        requests = 2 * int(row["num_prompts"])
        work = load(requests, requests, row["input_len"], row["output_len"]) | {"model": "llama3-8b"}
        work |= {"max_batch": int(row["max_num_seqs"]), "max_step_tokens": int(row["max_num_batched_tokens"])}
        system = {"chip": "tpu7x", "shape": "1x1x1", "clock_state": "standard"}
        scenario = {"system": system, "mesh": "data=2", "stack": "vllm", "workload": {"serving": work}}
        for name, key, scale, column in [
            ("request throughput", "requests_per_s", 0.5, "requests_per_s"),
            ("time to first token", "first_token.median_s", 1e3, "median_ttft_ms"),
            ("median token gap", "token_gap.median_s", 1e3, "median_itl_ms"),
            ("p99 token gap", "token_gap.p99_s", 1e3, "p99_itl_ms"),
        ]:
            if float(row[column]) > 0:
                yield Figure(f"vllm, llama3-8b on v7: {name}", scenario, f"serving.{key}", scale, float(row[column]))


def vllm_recipes() -> Iterator[Figure]:
    """No constant was set from these."""
    for row in rows("inference"):
        if row["group"] != "v6e-vllm-llama70b":
            continue
        work = load(row["batch"], 10 * int(row["batch"]), row["input_len"], row["output_len"])
        work |= {"model": row["model"], "max_step_tokens": 512}
        scenario = {"system": {"slice": "v6e-8"}, "mesh": "tensor=8", "stack": "vllm", "workload": {"serving": work}}
        group = "vllm, llama3.3-70b on v6e"
        yield Figure(f"{group}: time per token", scenario, "serving.per_token.mean_s", 1e3, float(row["value"]), False)
        rate = float(re.findall(r"([\d.]+) output tokens/s", row["notes"])[0])
        yield Figure(f"{group}: output throughput", scenario, "tokens_per_s", 1, rate, False)


def error_of(figure: Figure, runner: Runner) -> float:
    *parents, name = figure.key.split(".")
    part = runner.summary(figure.scenario, {})
    for parent in parents:
        part = part[parent]
    return float(part[name]) * figure.scale / figure.measured - 1


def main() -> int:
    runner = Runner(sys.argv[1])
    groups: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for figure in [*server_benchmarks(), *vllm_budgets(), *vllm_recipes()]:
        groups[figure.group, figure.is_known].append(error_of(figure, runner))
    holds = True
    for (group, is_known), errors in groups.items():
        mean = statistics.mean(abs(error) for error in errors)
        holds = holds and (mean <= MOST_ERROR or not is_known)
        spread = " ".join(f"{error:+.0%}" for error in (errors if "-v" in sys.argv else (min(errors), max(errors))))
        print(f"{group:62}{len(errors):3}{mean:6.0%}   {spread}{'' if is_known else '   (settings partly known)'}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
