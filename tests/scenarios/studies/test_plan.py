import signal
import subprocess
import time

import pytest
import yaml

MODEL = {"model": "llama3-8b", "batch": 32, "sequence": 2048, "override": {"layers": 6}}
SMALL = {"chips": ["v5e", "tpu7x"], "min_chips": 4, "max_chips": 8, "max_microbatches": 4, "top": 8}
NARROW = {"max_stage": 1, "max_context": 1, "max_microbatches": 2}
FEW = MODEL | {"remat": "full", "shard_optimizer": False}  # With NARROW, it leaves few enough choices to try them all.


def plan(podsim, *args, work=MODEL, **request):
    scenario = {"workload": {"transformer": work}, "plan": SMALL | request}
    return podsim.json("plan", podsim.write("s.yaml", scenario), *args)


@pytest.mark.parametrize("goal, key", [("time", "time_s"), ("cost", "cost_usd"), ("energy", "energy_j")])
def test_pruning_finds_what_exhaustive_search_does(podsim, goal, key):
    pruned, whole = (plan(podsim, work=FEW, minimize=goal, exhaustive=all, **NARROW) for all in (False, True))
    assert pruned["is_exact"] and pruned["simulated"] < whole["simulated"]
    for part in ["candidates", "frontier"]:
        assert [one[key] for one in pruned[part]] == [one[key] for one in whole[part]]


@pytest.mark.parametrize("goal, key", [("time", "time_s"), ("cost", "cost_usd")])
def test_local_search_comes_near_the_best_of_a_wide_space(podsim, goal, key):
    request = {
        "chips": ["v5e"],
        "min_chips": 8,
        "max_stage": 2,
        "max_context": 1,
        "max_microbatches": 2,
        "minimize": goal,
    }
    local, whole = (plan(podsim, exhaustive=all, **request) for all in (False, True))
    assert not local["is_exact"] and local["simulated"] < whole["simulated"] / 4
    assert local["candidates"][0][key] <= 1.01 * whole["candidates"][0][key]


def test_pruning_holds_for_experts_in_decoding(podsim):
    work = MODEL | {"model": "mixtral-8x7b", "phase": "decode"}
    pruned, whole = (plan(podsim, work=work, exhaustive=all, **NARROW) for all in (False, True))
    assert [one["time_s"] for one in pruned["candidates"]] == [one["time_s"] for one in whole["candidates"]]


def test_the_winner_runs_and_threads_change_nothing(podsim):
    report = plan(podsim, "-j", 1, "-o", "best.yaml")
    assert report == plan(podsim, "-j", 3)
    assert podsim.json("run", "best.yaml", "--no-timeline")["time_s"] == report["candidates"][0]["time_s"]


def test_the_winner_is_written_for_maxtext(podsim):
    best = plan(podsim, "--maxtext", "run.yml", max_stage=1, chips=["v5e"])["candidates"][0]
    keys = yaml.safe_load((podsim.folder / "run.yml").read_text())
    assert keys["per_device_batch_size"] * keys.get("gradient_accumulation_steps", 1) * best["devices"] == 32


def test_a_limit_moves_the_winner_and_names_what_it_ruled_out(podsim):
    cheapest = plan(podsim, minimize="cost")["candidates"][0]
    limited = plan(podsim, minimize="cost", max_time=f"{0.9 * cheapest['time_s']} s")
    assert limited["candidates"][0]["time_s"] < cheapest["time_s"]
    assert any("over max_time" in miss["why"] for miss in limited["near_misses"])


def test_a_deadline_that_nothing_meets_gets_advice(podsim):
    report = plan(podsim, work=MODEL | {"total_tokens": 1e12}, deadline="1 h")
    assert report["candidates"] == [] and "deadline" in report["advice"][0]["why"]


def test_a_deadline_buys_slices(podsim):
    work = MODEL | {"batch": 256, "total_tokens": 1e10}
    request = {"chips": ["v5e"], "min_chips": 8, "minimize": "cost", "max_slices": 4}
    cheapest = plan(podsim, work=work, **request)["candidates"][0]
    hurried = plan(podsim, work=work, deadline=f"{0.7 * cheapest['total_time_s']} s", **request)["candidates"][0]
    assert hurried["slices"] > cheapest["slices"] and hurried["total_time_s"] <= 0.7 * cheapest["total_time_s"]


def test_a_margin_of_hbm_stays_free(podsim):
    for one in plan(podsim, hbm_margin=0.6, chips=["v5e"])["candidates"] or [None]:
        assert one["hbm_peak_bytes"] <= 0.4 * one["hbm_capacity_bytes"]


def test_marginal_choices_are_counted_and_ranked_only_when_asked(podsim):
    request = {"chips": ["v5e"], "min_chips": 8, "top": 100, "exhaustive": True} | NARROW
    sure, bold = (plan(podsim, work=FEW | {"sequence": 8192}, marginal=asked, **request) for asked in (False, True))
    assert {one["fit"] for one in sure["candidates"]} == {"fits"}
    assert sure["marginal"] == [one["fit"] for one in bold["candidates"]].count("marginal") > 0
    assert bold["marginal"] == 0


def test_a_time_limit_or_ctrl_c_gives_the_best_so_far(podsim):
    endless = SMALL | {"exhaustive": True, "max_chips": 32}
    podsim.write("s.yaml", {"workload": {"transformer": MODEL}, "plan": endless})
    assert "time_limit" in podsim.json("plan", "s.yaml", "--time-limit", "0.2 s")["stopped"]
    search = subprocess.Popen([podsim.binary, "plan", "s.yaml"], cwd=podsim.folder, stdout=subprocess.PIPE, text=True)
    time.sleep(1)
    search.send_signal(signal.SIGINT)
    assert "interrupted" in search.communicate(timeout=300)[0]


def test_a_serving_plan_chooses_the_size_of_a_replica(podsim):
    work = {"model": "llama3-8b", "concurrency": 64, "requests": 256, "input_tokens": 512, "output_tokens": 32}
    scenario = {"system": {"slice": "v5e-16"}, "workload": {"serving": work}}
    best = podsim.json("plan", podsim.write("p.yaml", scenario))["candidates"][0]
    times = [podsim.summary(scenario | {"mesh": f"data=-1,tensor={size}"})["time_s"] for size in [2, 4, 8, 16]]
    assert best["time_s"] <= min(times) < max(times)


def test_a_placement_that_suits_one_shape_finds_it(podsim):
    scenario = {
        "mesh": "fsdp=-1,tensor=16",
        "placement": {"axes": {"tensor": "z"}},
        "workload": {"transformer": MODEL | {"remat": "full", "microbatches": 1}},
        "plan": {"chips": "v5p", "min_chips": 256, "max_chips": 256},
    }
    assert {one["shape"] for one in podsim.json("plan", podsim.write("s.yaml", scenario))["candidates"]} == {"4x4x16"}


def test_a_chip_without_a_price_does_not_win_on_cost(podsim):
    report = plan(podsim, work=MODEL | {"phase": "forward"}, chips=["v4i", "v5e"], minimize="cost")
    assert {one["chip"] for one in report["candidates"] + report["frontier"]} == {"v5e"}
    assert any("no known price" in miss["why"] for miss in report["near_misses"])


def test_a_budget_for_the_whole_run_prunes_nothing_that_meets_it(podsim):
    work = FEW | {"total_tokens": 1e9}
    budget = 1.1 * plan(podsim, work=work, minimize="cost", **NARROW)["candidates"][0]["total_cost_usd"]
    pruned, whole = (plan(podsim, work=work, max_cost=budget, exhaustive=all, **NARROW) for all in (False, True))
    assert pruned["candidates"] == whole["candidates"] != [] and pruned["simulated"] < whole["simulated"]


def test_a_sweep_takes_powers_of_two_with_the_best_mesh_for_each(podsim):
    sizes = {"chip": "v5p", "min_chips": 64, "max_chips": 256, "powers_of_two": True, "best_mesh": True}
    work = {"transformer": MODEL | {"batch": 64}}
    podsim("sweep", podsim.write("s.yaml", {"workload": work, "sweep": [{"slices": sizes}]}), "-o", "out")
    assert podsim.json("report", "out")["points_ok"] == 3  # FSDP alone could not split 64 sequences over 128 chips.


def test_the_mesh_of_a_diffusion_transformer_is_searched(podsim):
    scenario = {"system": {"slice": "v6e-8"}, "workload": {"diffusion": {"model": "flux.1-schnell", "batch": 1}}}
    best = podsim.json("plan", podsim.write("p.yaml", scenario))["candidates"][0]
    assert best["time_s"] <= min(
        podsim.summary(scenario | {"mesh": f"{axis}=8"})["time_s"] for axis in ["tensor", "context"]
    )


def test_chunks_of_experts_are_searched(podsim):
    work = MODEL | {"model": "qwen3-30b-a3b", "batch": 64}
    scenario = {"system": {"slice": "v6e-64"}, "mesh": "fsdp=2,expert=32", "workload": {"transformer": work}}
    assert "expert_chunks" in podsim.json("plan", podsim.write("p.yaml", scenario))["candidates"][0]["choices"]


def test_a_server_that_cannot_keep_up_says_so(podsim):
    work = {"model": "llama3-8b", "requests_per_s": 500, "requests": 8, "input_tokens": 512, "output_tokens": 32,
            "target": {"first_token": "1 s"}}
    best = podsim.json("plan", podsim.write("p.yaml", {"system": {"slice": "v5e-4"}, "workload": {"serving": work}}))
    assert best["candidates"][0]["headroom"] < 0 and "steady traffic" in best["candidates"][0]["why"]
