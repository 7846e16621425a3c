"""Times whole processes of podsim and SimGrid by their CPU seconds. Usage: bench.py BUILD_FOLDER [WORD]"""
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
import workloads as w  # noqa: E402

POD, CUBE_4096, CUBE_512, SLICE_128, ODD = (16, 24, 24), (16, 16, 16), (8, 8, 8), (4, 4, 8), (7, 7, 7)
MAX_MIN = [
    "--cfg=network/model:CM02",
    "--cfg=network/crosstraffic:0",
    "--cfg=network/TCP-gamma:1e30",
    "--cfg=contexts/stack-size:64",
    "--cfg=contexts/guard-size:0",
    "--log=root.thres:error",
]
SLOW = Path(__file__).with_name("slow")
UNFOLDED = {"options": {"fold": False}}
EXACT = ("--cfg=surf/precision:1e-15", "--cfg=maxmin/precision:1e-9")


@dataclass(frozen=True)
class Measure:
    cpu_s: float
    peak_mib: float
    wall_s: float
    output: str


@dataclass(frozen=True)
class Case:
    name: str
    scenario: w.Json | Path
    baseline: tuple[str, w.Shape] | None = None
    least_ratio: float = 1
    most_mib: float = float("inf")
    timeline: bool = False
    most_s: float = float("inf")
    command: str = "run"


def measure_once(command: list[str]) -> Measure:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return Measure(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.monotonic() - began, output.read())


def measure(command: list[str]) -> Measure:
    """The fastest of up to five runs, as many as fit in three seconds."""
    runs = [measure_once(command)]
    while len(runs) < 5 and sum(run.cpu_s for run in runs) < 3:
        runs.append(measure_once(command))
    return min(runs, key=lambda run: run.cpu_s)


@functools.cache
def simgrid(build: Path, workload: str, shape: w.Shape, settings: tuple[str, ...] = ()) -> Measure:
    """With whichever of its two update modes is faster."""
    command = [str(build / "tests/benchmarks/simgrid_baseline"), workload, *map(str, shape), *MAX_MIN, *settings]
    runs = [measure([*command, f"--cfg=network/optim:{mode}"]) for mode in ("Lazy", "Full")]
    return min(runs, key=lambda run: run.cpu_s)


def podsim(build: Path, folder: Path, case: Case, *more: str) -> Measure:
    (folder / "s.yaml").write_text(
        case.scenario.read_text() if isinstance(case.scenario, Path) else json.dumps(case.scenario)
    )
    if case.command != "run":  # Once, since a sweep would resume.
        with tempfile.TemporaryDirectory() as out:
            return measure_once([str(build / "podsim"), case.command, str(folder / "s.yaml"), "-o", f"{out}/o", *more])
    target = ["-o", str(folder / "s.h5")] if case.timeline else ["--no-timeline"]
    return measure([str(build / "podsim"), "run", str(folder / "s.yaml"), "--json", *target])


def cases(folder: Path) -> list[Case]:
    on_pod, all_to_all = ("all-reduce", POD), w.collective("all_to_all", 1 << 26)
    light, medium, heavy = (folder / f"{name}.csv" for name in ("light", "medium", "heavy"))
    roles = {"trainer": {"microbatches": 8}, "sampler": {"mesh": "data=-1,tensor=4"}}
    return [
        Case("all-reduce, 9,216 chips", w.scenario(POD, w.collective("all_reduce", 1 << 30)), on_pod, 1000),
        Case("step, 9,216 chips", w.scenario(POD, w.step()), on_pod, 30, 200, timeline=True),
        Case("step, unfolded", w.scenario(POD, w.step()) | UNFOLDED, most_mib=500e6 / 2**20, timeline=True),
        Case("step with a straggler", w.scenario(POD, w.step(), w.STRAGGLER), on_pod, 1, 2048, timeline=True),
        Case("step with a dead link", w.scenario(POD, w.step(), w.DEAD_LINK), on_pod, 1, 2048, timeline=True),
        Case("Llama 3.1 405B, 9,216 chips", w.llama_405b(), on_pod, 30, timeline=True),
        Case("Llama HLO, 4,096 chips", w.llama_hlo(), ("all-reduce", CUBE_4096), timeline=True),
        Case("step as 4,096 Chakra files", w.chakra_step(folder, CUBE_4096), ("all-reduce", CUBE_4096)),
        Case("10 MB of HLO", w.large_hlo(folder / "10.hlo", 10), most_mib=100e6 / 2**20),
        Case("100 MB of HLO", w.large_hlo(folder / "100.hlo", 100), most_mib=1000e6 / 2**20),
        Case("100 MB of HLO, parsed only", w.large_hlo(folder / "idle.hlo", 100, is_run=False), most_s=100 / 30),
        Case("500 MB of XPlane", w.large_profile(folder / "p.xplane.pb", 500), on_pod, 1, 2e9 / 2**20),
        Case("500 MB of trace", w.large_profile(folder / "p.trace.json", 500), on_pod, 1, 2e9 / 2**20),
        Case("sweep of all v5p slices", w.every_v5p_slice(), ("all-reduce", CUBE_4096), command="sweep"),
        Case("sweep of 1,000 points", w.many_points(1_000), command="sweep"),
        Case("sweep of 10,000 points", w.many_points(10_000), command="sweep"),
        Case("plan on 1,024 chips", w.plan_on_1024_chips(), on_pod, command="plan"),
        Case("100,000 chat requests", w.chat(100_000), on_pod, 3, timeline=True),
        Case("1,000,000 chat requests", w.chat(1_000_000), timeline=True),
        Case("GRPO, 8,192 samples", w.grpo(sampler_share=0.5, **roles), on_pod, 3, timeline=True),
        Case("plan for GRPO", w.grpo(), on_pod, 0.2, command="plan"),
        Case("all-to-all, 9,216 chips", w.scenario(POD, all_to_all), ("all-to-all", SLICE_128), 10),
        Case("all-to-all, 512, dead link", w.scenario(CUBE_512, all_to_all, w.DEAD_LINK), ("all-to-all", SLICE_128)),
        Case("random, light", w.random_traffic(light, CUBE_512, 0.010), (str(light), CUBE_512), 15),
        Case("random, medium", w.random_traffic(medium, CUBE_512, 0.004), (str(medium), CUBE_512), 50),
        Case("random, heavy", w.random_traffic(heavy, CUBE_512, 0.001), on_pod, 16.7),
        Case("random, heavy, within 1%", w.random_traffic(heavy, CUBE_512, 0.001, rate_tolerance=0.01), on_pod),
        Case("random, all at once", w.random_traffic(folder / "0.csv", CUBE_512, 0, routing="balanced"), on_pod, 2.5),
        Case("200,000 light transfers", w.random_traffic(folder / "1.csv", CUBE_512, 0.1, 200_000)),
        Case("2,000,000 light transfers", w.random_traffic(folder / "2.csv", CUBE_512, 1, 2_000_000), most_mib=953),
        Case("4,000 collectives at once", w.concurrent_collectives(CUBE_512, 4_000)),
        Case("40,000 collectives at once", w.concurrent_collectives(CUBE_512, 40_000)),
        *(Case(f"growth: backlog of {count:,}", w.backlog(count)) for count in (1_000, 10_000)),
        *(Case(f"growth: {count:,} jobs", w.many_jobs(count)) for count in (200, 2_000)),
        *(Case(f"growth: incast for {time}", w.incast(time)) for time in ("0.1 ms", "1 ms")),
        *(Case(f"growth: adaptive for {time}", w.incast(time, "adaptive")) for time in ("0.1 ms", "1 ms")),
        *(Case(f"growth: {count:,} replicas", w.many_replicas(count)) for count in (256, 2_560)),
        *(Case(f"growth: ring of {count:,} links", w.ring_of_links(count)) for count in (200, 2_000)),
        Case("512 Chakra ranks that differ", w.chakra_step(folder, CUBE_512, differ=True), most_mib=140),
        Case("one fault in a million chips", SLOW / "one_fault_in_a_million_chips.yaml", on_pod, 10, 500),
        Case("links die one by one", SLOW / "links_die_one_by_one.yaml", on_pod, 5, 200),
        Case("experts with dead links", SLOW / "experts_with_dead_links.yaml", on_pod, 5),
        Case("jitter on a full pod", SLOW / "jitter_on_a_full_pod.yaml", on_pod, 1 / 3, 1024),
        Case("jitter, with a timeline", SLOW / "jitter_on_a_full_pod.yaml", most_mib=1024, timeline=True),
        Case("plan for DeepSeek-V3", SLOW / "plan_deepseek.yaml", on_pod, command="plan"),
        Case("plan for serving", SLOW / "plan_serving.yaml", on_pod, command="plan"),
    ]


def report(build: Path, folder: Path, case: Case) -> bool:
    own = podsim(build, folder, case)
    line = f"{case.name:30}{own.cpu_s:9.3f}{own.peak_mib:6.0f}"
    holds = own.peak_mib <= case.most_mib and own.cpu_s <= case.most_s
    if case.baseline:
        workload, shape = case.baseline
        theirs = simgrid(build, workload, shape)
        ratio = theirs.cpu_s / own.cpu_s
        holds = holds and ratio >= case.least_ratio
        what = f"{Path(workload).stem} on {shape[0] * shape[1] * shape[2]:,}"
        line += f"   {what:22}{theirs.cpu_s:7.2f}{ratio:8.4g} {case.least_ratio:5.4g}"
    print(line + ("" if holds else "  SHORT"), flush=True)
    return holds


def agrees(build: Path, folder: Path) -> bool:
    """Odd sides have no half-way ties, so both simulators take the same routes."""
    flows = folder / "odd.csv"
    own = json.loads(podsim(build, folder, Case("", w.random_traffic(flows, ODD, 0.0005, 2000))).output)["time_s"]
    theirs = float(simgrid(build, str(flows), ODD, EXACT).output)
    difference: float = abs(own / theirs - 1)
    print(f"\n2,000 transfers on 7x7x7 end at {own:.12g} s; in SimGrid at {theirs:.12g} s: {difference:.1e} apart")
    return difference <= 1e-6


def report_threads(build: Path, folder: Path) -> None:
    case, cores = Case("", w.every_v5p_slice(), command="sweep"), len(os.sched_getaffinity(0))
    alone, together = (podsim(build, folder, case, "-j", str(threads)).wall_s for threads in (1, cores))
    print(f"\nThe sweep of all v5p slices is {alone / together:.2f} times as fast on {cores} threads as on one")


def main() -> int:
    build, word = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else ""
    print(f"{'podsim':30}{'CPU s':>9}{'MiB':>6}   {'SimGrid':22}{'CPU s':>7}{'ratio':>8}{'goal':>6}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [report(build, folder, case) for case in cases(folder) if word in case.name]
        report_threads(build, folder)
        return 0 if agrees(build, folder) and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
