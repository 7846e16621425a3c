import pytest

MODEL = {"model": "llama3-8b", "batch": 32, "sequence": 2048, "override": {"layers": 6}}
SMALL = {"chips": ["v5e", "tpu7x"], "min_chips": 4, "max_chips": 8, "max_microbatches": 4, "top": 8}


def plan(podsim, *args, work=MODEL, **request):
    scenario = {"workload": {"transformer": work}, "plan": SMALL | request}
    return podsim.json("plan", podsim.write("s.yaml", scenario), *args)


@pytest.mark.parametrize("goal, key", [("time", "time_s"), ("cost", "cost_usd"), ("energy", "energy_j")])
def test_pruning_finds_what_exhaustive_search_does(podsim, goal, key):
    pruned, whole = plan(podsim, minimize=goal), plan(podsim, minimize=goal, exhaustive=True)
    assert pruned["simulated"] < whole["simulated"] == whole["considered"]
    for part in ["candidates", "frontier"]:
        assert [one[key] for one in pruned[part]] == [one[key] for one in whole[part]]


def test_pruning_holds_for_experts_in_decoding(podsim):
    work = MODEL | {"model": "mixtral-8x7b", "phase": "decode"}
    pruned, whole = plan(podsim, work=work), plan(podsim, work=work, exhaustive=True)
    assert [one["time_s"] for one in pruned["candidates"]] == [one["time_s"] for one in whole["candidates"]]


def test_the_winner_runs_and_threads_change_nothing(podsim):
    report = plan(podsim, "-j", 1, "-o", "best.yaml")
    assert report == plan(podsim, "-j", 3)
    assert podsim.json("run", "best.yaml", "--no-timeline")["time_s"] == report["candidates"][0]["time_s"]


def test_a_limit_moves_the_winner_and_names_what_it_ruled_out(podsim):
    cheapest = plan(podsim, minimize="cost")["candidates"][0]
    limited = plan(podsim, minimize="cost", max_time=f"{0.9 * cheapest['time_s']} s")
    assert limited["candidates"][0]["time_s"] < cheapest["time_s"]
    assert any("over max_time" in miss["why"] for miss in limited["near_misses"])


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
    work = MODEL | {"total_tokens": 1e9}
    cheapest = plan(podsim, work=work, minimize="cost")["candidates"][0]["total_cost_usd"]
    pruned, whole = (plan(podsim, work=work, max_cost=1.1 * cheapest, exhaustive=all) for all in [False, True])
    assert pruned["candidates"] == whole["candidates"] != [] and pruned["simulated"] < whole["simulated"]
