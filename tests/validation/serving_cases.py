"""Turns the published benchmarks of whole servers into ordinary scenarios."""
import re
from collections.abc import Iterator
from dataclasses import replace

from cases import Case, restated_runs, rows

THROUGHPUT, FIRST_TOKEN, TOKEN_GAP = SERVING_KINDS = ("servers' throughput", "first tokens", "gaps between tokens")
PARTLY_KNOWN = "partly known servers"


def restated_benchmarks() -> Iterator[Case]:
    """One experiment is one group, whichever of its figures a row gives."""
    for one in restated_runs({"throughput": THROUGHPUT, "first_token": FIRST_TOKEN, "token_gap": TOKEN_GAP}):
        group = re.sub(r"-(ttft|tput|itl|tpot)$", "", one.group)
        yield replace(one, kind=one.kind if one.is_fitted else PARTLY_KNOWN, group=group)


def further_figures(benchmarks: list[Case]) -> Iterator[Case]:
    """Of the runs with several budgets of tokens."""
    by_name = {one.name: one for one in benchmarks}
    for row in (row for row in rows("runs/vllm_budgets") if row["id"] in by_name):
        for kind, key, column in [
            (FIRST_TOKEN, "first_token.median_s", "median_ttft_ms"),
            (TOKEN_GAP, "token_gap.median_s", "median_itl_ms"),
            (TOKEN_GAP, "token_gap.p99_s", "p99_itl_ms"),
        ]:
            if seconds := float(row[column]) / 1e3:
                yield replace(by_name[row["id"]], kind=kind, key=f"serving.{key}", scale=1, measured=seconds, name="")


def recipes() -> Iterator[Case]:
    for row in (row for row in rows("inference") if row["group"] == "v6e-vllm-llama70b"):
        work = {"model": row["model"], "concurrency": int(row["batch"]), "requests": 10 * int(row["batch"])}
        work |= {"input_tokens": row["input_len"], "output_tokens": row["output_len"]}
        work |= {"max_step_tokens": 512, "max_model_len": row["context_len"]}
        scenario = {"system": {"slice": "v6e-8"}, "mesh": "tensor=8", "stack": "vllm", "workload": {"serving": work}}
        rate, first_token = re.findall(r"([\d.]+) output tokens/s; median first token ([\d.]+)", row["notes"])[0]
        for key, measured in [
            ("tokens_per_s", float(rate)),
            ("serving.first_token.median_s", float(first_token) / 1e3),
            ("serving.per_token.mean_s", float(row["value"]) / 1e3),
        ]:
            yield Case(PARTLY_KNOWN, row["group"], "v6e", scenario, measured, key=key)


def serving_cases() -> list[Case]:
    benchmarks = list(restated_benchmarks())
    return [*benchmarks, *further_figures(benchmarks), *recipes()]
