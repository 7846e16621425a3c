"""A step of reinforcement learning, against its phases run alone."""
import random

import h5py
import pytest
from pytest import approx

MODEL, PROMPT, ANSWER, SAMPLES = "qwen3-0.6b", 64, 96, 32
WEIGHTS = 2 * 596e6
ONE, TWO = {"slice": "v5p-8"}, {"slice": "v5p-8", "slices": 2}
TAIL = {"length_distribution": "lognormal", "length_spread": 1, "max_output_tokens": 448}


def step(system=ONE, trainer=(), sampler=(), **fields):
    roles = {"trainer": {"mesh": "fsdp=-1", "weights": "bf16"} | dict(trainer),
             "sampler": {"mesh": "data=-1,tensor=2"} | dict(sampler)}
    work = {"model": MODEL, "prompts": 8, "generations": 4, "input_tokens": PROMPT, "output_tokens": ANSWER}
    return {"system": system, "workload": {"rl": work | roles | fields}}


def split(**fields):
    return step(TWO, sampler_share=0.5, **fields)


def alone(podsim, phase, **more):
    work = {"model": MODEL, "batch": SAMPLES, "sequence": PROMPT + ANSWER, "weights": "bf16", "phase": phase} | more
    return podsim.summary({"system": ONE, "mesh": "fsdp=-1", "workload": {"transformer": work}})


def test_on_shared_chips_each_phase_takes_what_it_does_alone(podsim):
    got = podsim.summary(step())
    served = {"model": MODEL, "requests": SAMPLES, "concurrency": SAMPLES, "input_tokens": PROMPT,
              "output_tokens": ANSWER, "max_model_len": PROMPT + ANSWER, "prefix_cache": False}
    server = podsim.summary({"system": ONE, "mesh": "data=-1,tensor=2", "workload": {"serving": served}})
    want = [server["time_s"], alone(podsim, "forward")["time_s"], alone(podsim, "train")["time_s"], WEIGHTS / 2.7e9]
    phases = [got["rl"][f"{phase}_s"] for phase in ("generate", "reference", "train", "sync")]
    assert want[1] <= phases[1] < 1.3 * want[1]  # The reference has the trainer's kernels, which are slower.
    assert [phases[i] for i in (0, 2, 3)] == approx([want[i] for i in (0, 2, 3)], rel=0.01)
    assert got["time_s"] == approx(sum(phases))
    assert got["tokens_per_s"] == approx(SAMPLES * ANSWER / got["time_s"])
    assert got["rl"]["trainer_idle"] == approx(1 - (phases[1] + phases[2]) / got["time_s"])
    assert "unmeasured_rl" in [notice["code"] for notice in got["notices"]]


def test_a_chip_holds_every_model_that_runs_on_it(podsim):
    def weights(**fields):
        return podsim.summary(step(**fields))["hbm_peak_split"]["weights"]

    assert weights() - weights(reference=False) == approx(WEIGHTS / 4, rel=0.01)
    assert weights(reference=False) == approx(
        WEIGHTS / 2 + alone(podsim, "train")["hbm_peak_split"]["weights"], rel=0.01
    )
    assert weights(trainer={"lora_rank": 8}) == weights(trainer={"lora_rank": 8}, reference=False)


def test_stale_samples_overlap_the_sides_and_fresh_ones_stream(podsim):
    stale, whole, streamed = (
        podsim.summary(split(**TAIL, staleness=steps, trainer={"microbatches": parts}))
        for steps, parts in [(1, 4), (0, 1), (0, 4)]
    )

    def of_trainer(run):
        return run["rl"]["reference_s"] + run["rl"]["train_s"]

    assert stale["time_s"] == approx(max(stale["rl"]["generate_s"], of_trainer(stale)) + stale["rl"]["sync_s"])
    assert whole["time_s"] == approx(whole["rl"]["generate_s"] + of_trainer(whole) + whole["rl"]["sync_s"])
    after_sampling = streamed["time_s"] - streamed["rl"]["generate_s"] - streamed["rl"]["sync_s"]
    assert of_trainer(streamed) / 4 * 0.99 < after_sampling < of_trainer(streamed) / 2


def test_the_weights_cross_the_network_once_and_lora_sends_only_adapters(podsim):
    slow = TWO | {"dcn_core": "100 MB/s"}
    got = podsim.summary(step(slow, sampler_share=0.5))
    assert got["dcn_bytes"] == approx(WEIGHTS, rel=0.01) and got["rl"]["sync_s"] > WEIGHTS / 1e8 * 0.99
    adapted = podsim.summary(step(slow, sampler_share=0.5, trainer={"lora_rank": 8, "lora_matrices": ["q"]}))
    assert adapted["dcn_bytes"] == approx(2 * 28 * 8 * (1024 + 2048), rel=0.01)


def test_ppo_and_iterations_repeat_the_update(podsim):
    plain, twice, ppo = (podsim.summary(step(**more))["rl"] for more in ({}, {"iterations": 2}, {"algorithm": "ppo"}))
    assert twice["train_s"] == approx(2 * plain["train_s"], rel=0.01) and twice["reference_s"] == plain["reference_s"]
    assert all(1.5 * plain[phase] < ppo[phase] < 2 * plain[phase] for phase in ("reference_s", "train_s"))


def test_a_checkpoint_holds_the_critic_too(podsim):
    plain, ppo = (podsim.summary(step(steps=9, algorithm=name))["whole_run"] for name in ("grpo", "ppo"))
    assert ppo["checkpoint_bytes"] == approx(2 * plain["checkpoint_bytes"], rel=0.01)


def test_the_sync_converts_bf16_and_holds_a_second_copy_unless_it_is_chunked(podsim):
    narrow = {"weights": "int8", "kv_capacity": "20 MB"}
    whole, chunked = (podsim.summary(split(sampler=narrow, chunked_sync=own))["rl"] for own in (False, True))
    assert whole["sync_s"] == approx(WEIGHTS / 2.7e9, rel=0.02)
    assert whole["sampler_hbm_peak_bytes"] == approx(2 * WEIGHTS / 4, rel=0.01) and (
        chunked["sampler_hbm_peak_bytes"] < 0.8 * whole["sampler_hbm_peak_bytes"])


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_sampler_that_would_not_start_does_not_fit(podsim, share):
    got = podsim.summary(step(TWO, sampler={"server": {"memory_share": 0.005}}, sampler_share=share))
    assert got["fit"] == "does_not_fit" and "would not start" in got["warnings"][-1]


def test_a_chip_that_dies_during_the_sync_stops_the_step(podsim):
    fault = {"chip": [0, 0, 0], "factor": 0, "at": f"{podsim.summary(step())['time_s'] - 0.01} s"}
    assert "dead chip" in podsim("run", podsim.write("s.yaml", step(ONE | {"faults": [fault]})), status=3).stderr


def test_the_trainer_pads_to_the_limit_unless_it_packs(podsim):
    padded, packed = (podsim.summary(step(max_output_tokens=576, packing=packs))["rl"] for packs in (False, True))
    assert (padded["padding"], packed["padding"]) == approx((0.75, 0))
    assert padded["train_s"] == approx(alone(podsim, "train", sequence=640)["time_s"], rel=0.01)


def test_the_longest_answer_sets_a_floor_and_each_call_has_its_own(podsim):
    def generate(system=ONE, **more):
        return podsim.summary(step(system, **TAIL, **more))["rl"]["generate_s"]

    assert 0.8 * generate() < generate({"slice": "v5p-32"}) <= generate() < generate(sampler_calls=4) / 1.5


def test_generations_may_share_their_prompt(podsim):
    def generate(shares):
        return podsim.summary(step(input_tokens=4000, sampler={"prefix_cache": shares}))["rl"]["generate_s"]

    assert generate(True) < 0.9 * generate(False)


@pytest.mark.parametrize("slice_id, slowed, spared", [(0, "train_s", "generate_s"), (1, "generate_s", "train_s")])
def test_a_fault_slows_the_side_that_it_hits(podsim, slice_id, slowed, spared):
    fault = {"chip": [0, 0, 0], "slice": slice_id, "factor": 0.01}
    healthy, got = (podsim.summary(step(TWO | {"faults": faults}, sampler_share=0.5))["rl"] for faults in ([], [fault]))
    assert got[slowed] > 1.5 * healthy[slowed] and got[spared] == approx(healthy[spared], rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_drawn_step_is_the_same_unfolded_and_with_its_timeline(podsim, seed):
    draw = random.Random(seed)
    share = draw.choice([0, 0.5])
    own = step(draw.choice([TWO, {"slice": "v5p-16"}]), {"microbatches": draw.choice([1, 2])}, sampler_share=share,
               staleness=draw.randint(0, 1) if share else 0, algorithm=draw.choice(["grpo", "ppo"]), seed=seed, **TAIL)
    quick, recorded = podsim.summary(own), podsim.summary(own, "-o", "t.h5")
    unfolded = podsim.summary(own | {"options": {"fold": False}})
    for key in ("time_s", "energy_j", "hbm_peak_bytes", "matmul_flops"):
        assert quick[key] == approx(recorded[key], rel=1e-9) and quick[key] == approx(unfolded[key], rel=1e-6)
    with h5py.File(podsim.folder / "t.h5") as file:
        assert list(file["jobs/name"].asstr()) == ["sampler", "trainer", "sync"]
        joules = (file["usage/power"][:] * file["usage/device_count"][:]).sum() * file["usage"].attrs["bin_s"]
    assert joules == approx(recorded["energy_j"], rel=0.01)
    assert podsim.summary(podsim("check", podsim.write("s.yaml", own)).stdout)["time_s"] == quick["time_s"]


def test_the_points_of_a_sweep_share_a_sampler_only_if_it_is_the_same(podsim):
    varied = {"trainer.microbatches": [1, 2], "sampler.max_batch": [4, 64], "seed": [1, 2]}
    sweep = [{"path": f"workload.rl.{path}", "values": values} for path, values in varied.items()]
    podsim("sweep", podsim.write("all.yaml", split(**TAIL) | {"sweep": sweep}), "-o", "out")
    rows = podsim.table()
    assert len(rows) == 8
    for row in rows:
        parts, most, seed = (int(row[f"workload.rl.{path}"]) for path in varied)
        own = split(**TAIL, trainer={"microbatches": parts}, sampler={"max_batch": most}, seed=seed)
        assert float(row["time_s"]) == approx(podsim.summary(own, "-o", "t.h5")["time_s"], rel=1e-9)


def test_a_plan_is_as_good_as_any_split_that_is_written_out(podsim):
    given = step({"slice": "v5p-16"}, steps=100, **TAIL)
    written = [
        podsim.summary(given, "--no-timeline", "--set", f"workload.rl.sampler_share={share}") for share in (0, 0.5)
    ]
    del given["workload"]["rl"]["trainer"]["mesh"], given["workload"]["rl"]["sampler"]
    podsim("plan", podsim.write("p.yaml", given), "-o", "best.yaml")
    best = podsim.json("run", "best.yaml", "--no-timeline")
    assert best["time_s"] <= min(run["time_s"] for run in written) and best["total_time_s"] >= 100 * best["time_s"]


@pytest.mark.parametrize("own, words", [
    (step(sampler_share=0.3), "multiple of 0.5"),
    (step(prompts=3, generations=3), "`prompts` x `generations`"),
    (step(sampler_calls=3), "divisor"),
    (step(trainer={"batch": 4}), "no `batch` of its own"),
    (step(sampler={"requests": 4}), "no `requests` of its own"),
    (step(trainer={"sequence": 100}), "a sample has 160 tokens"),
    (step(prompts=10**7), "limit"),
    (step() | {"mesh": "fsdp=4"}, "each role has a mesh"),
])
def test_bad_steps_are_refused_at_their_place(podsim, own, words):
    message = podsim.refusal(own, "check")
    assert words in message and "s.yaml:1:" in message
