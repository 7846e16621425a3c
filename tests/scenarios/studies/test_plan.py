import json
import os
import re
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


def test_local_search_comes_near_the_best_of_a_wide_space(podsim):
    """All choices have the same eight chips, so the fastest is the cheapest too."""
    request = {"chips": ["v5e"], "min_chips": 8, "max_stage": 2, "max_context": 1, "max_microbatches": 2}
    whole = plan(podsim, exhaustive=True, **request)
    (best,) = whole["frontier"]
    for goal, key in [("time", "time_s"), ("cost", "cost_usd")]:
        local = plan(podsim, minimize=goal, **request)
        assert not local["is_exact"] and local["simulated"] < whole["simulated"] / 4
        assert local["candidates"][0][key] <= 1.01 * best[key], goal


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
    found = plan(podsim, hbm_margin=0.6, chips=["v5e"])["candidates"]
    assert found and all(one["hbm_peak_bytes"] <= 0.4 * one["hbm_capacity_bytes"] for one in found)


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
    # A shell's background jobs, which these tests may be, pass on an ignored SIGINT.
    with subprocess.Popen([podsim.binary, "plan", "s.yaml", "-j", "4"], cwd=podsim.folder, stdout=subprocess.PIPE,
                          text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as search:
        while search.poll() is None and len(os.listdir(f"/proc/{search.pid}/task")) < 4:  # Until the search has begun.
            time.sleep(0.01)
        search.send_signal(signal.SIGINT)
        printed = search.stdout.read()
    assert "interrupted" in printed and "Nothing fits" not in printed


def test_a_bar_is_drawn_and_ctrl_c_is_heard_before_the_first_simulation(podsim):
    endless = SMALL | {"exhaustive": True, "max_chips": 32}
    podsim.write("s.yaml", {"workload": {"transformer": MODEL}, "plan": endless})
    reader, terminal = os.openpty()
    with subprocess.Popen([podsim.binary, "plan", "s.yaml", "-j", "1", "--json"], cwd=podsim.folder,
                          stdout=subprocess.PIPE, stderr=terminal,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as search:
        os.close(terminal)
        drawn = os.read(reader, 1000).decode()
        search.send_signal(signal.SIGINT)
        report = json.load(search.stdout)
    os.close(reader)
    assert " left" in drawn and "interrupted" in report["stopped"] and report["simulated"] == 0


@pytest.mark.parametrize("limit", ["1 ns", "0.2 s"])
def test_a_stopped_search_does_not_say_that_nothing_fits(podsim, limit):
    hopeless = SMALL | {"exhaustive": True, "max_chips": 32, "max_time": "1 us"}
    podsim.write("s.yaml", {"workload": {"transformer": MODEL}, "plan": hopeless})
    done = podsim("plan", "s.yaml", "--time-limit", limit, "-o", "best.yaml")
    assert "ended before any choice" in done.stdout and "To change that" not in done.stdout
    assert "nothing fits" not in (done.stdout + done.stderr).lower() and "is not written" in done.stderr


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


def test_the_ring_of_experts_is_searched_unless_a_method_is_given(podsim):
    work = FEW | {"model": "qwen3-30b-a3b", "batch": 64, "microbatches": 1}
    scenario = {"system": {"slice": "v6e-16"}, "mesh": "fsdp=4,expert=4", "plan": {"top": 20}}

    def routings(**given):
        found = podsim.json("plan", podsim.write("p.yaml", scenario | {"workload": {"transformer": work | given}}))
        steps = [yaml.safe_load(one["scenario"])["workload"]["transformer"] for one in found["candidates"]]
        assert not any("expert_buffer" in step for step in steps)
        return {(step.get("expert_method", "all_to_all"), step.get("expert_chunks", 1)) for step in steps}

    assert routings() == {(method, chunks) for method in ["all_to_all", "ring"] for chunks in [1, 2, 4]}
    assert routings(expert_method="all_to_all", expert_chunks=2) == {("all_to_all", 2)}
    assert routings(expert_method="dense") == {("dense", 1)}


def test_a_new_expert_axis_comes_with_its_routing(podsim):
    work = {"model": "deepseek3-671b", "batch": 8192, "sequence": 4096}
    scenario = {"system": {"slice": "v5p-2048"}, "workload": {"transformer": work}}
    best = podsim.json("plan", podsim.write("p.yaml", scenario))["candidates"][0]
    work |= {"offload": ["layer_input", "context"], "expert_method": "ring"}
    assert best["time_s"] <= podsim.summary(scenario | {"mesh": "fsdp=-1,expert=2"})["time_s"]


@pytest.mark.parametrize("batch, is_tiled", [(16, False), (128, True)])
def test_logits_are_tiled_where_they_do_not_fit(podsim, batch, is_tiled):
    work = FEW | {"model": "gemma3-4b", "batch": batch, "sequence": 8192, "microbatches": 1}
    scenario = {"system": {"slice": "v6e-16"}, "mesh": "fsdp=16", "workload": {"transformer": work}}
    best = podsim.json("plan", podsim.write("p.yaml", scenario))["candidates"][0]
    assert ("logit_tiles" in best["choices"]) == is_tiled


def test_rows_differ_in_their_meshes_and_name_the_shapes_that_do_as_well(podsim):
    rows = plan(podsim, work=MODEL | {"batch": 1024}, chips=["v5p"], min_chips=256, max_chips=256, top=4)["candidates"]
    scenarios = [yaml.safe_load(row["scenario"]) for row in rows]
    assert len({scenario["mesh"] for scenario in scenarios}) == 4
    assert rows[0]["also_on"] and rows[0]["also_on"][0] in podsim("plan", "s.yaml").stdout
    for layout in rows[0]["also_on"]:
        system = {"chip": "v5p", "shape": layout.split()[0], "twisted": "twisted" in layout}
        assert 1 <= podsim.summary(scenarios[0] | {"system": system})["time_s"] / rows[0]["time_s"] <= 1.01


@pytest.mark.parametrize(
    "whole, key", [({}, "cost_usd_per_million_tokens"), ({"total_tokens": 1e11}, "total_cost_usd")]
)
def test_lists_of_batches_and_precisions_rank_as_their_own_plans_do(podsim, whole, key):
    request = NARROW | {"chips": ["v5e"], "min_chips": 8, "max_tensor": 1, "minimize": "cost", "top": 3}
    alone = [
        (row[key], batch, precision)
        for batch in [16, 64]
        for precision in ["bf16", "int8"]
        for row in plan(podsim, work=FEW | whole | {"batch": batch, "precision": precision}, **request)["candidates"]
    ]
    assert not {"batch", "precision"} & set(podsim("plan", "s.yaml").stdout.splitlines()[1].split())
    flags = ["--batches", "16,64,16", "--precisions", "bf16,int8"]
    rows = plan(podsim, *flags, work=FEW | whole, **request)["candidates"]
    assert (rows[0][key], rows[0]["batch"], rows[0]["precision"]) == min(alone)
    assert [row[key] for row in rows] == sorted(row[key] for row in rows)
    assert {"batch", "precision"} <= set(podsim("plan", "s.yaml", *flags).stdout.splitlines()[1].split())


def test_a_batch_or_precision_that_runs_nowhere_is_told(podsim):
    scenario = {"system": {"slice": "v5e-8"}, "mesh": "fsdp=8", "workload": {"transformer": FEW}}
    lists = {"batches": [8, 12], "precisions": ["bf16", "fp4"]}
    report = podsim.json("plan", podsim.write("p.yaml", scenario | {"plan": lists}))
    assert {(row["batch"], row["precision"]) for row in report["candidates"]} == {(8, "bf16")}
    why = {miss["choices"]: miss["why"] for miss in report["near_misses"]}
    assert "does not divide" in why["batch:12 precision:bf16"] and "no fp4" in why["batch:8 precision:fp4"]


@pytest.mark.parametrize("flag, value", [("--batches", "8,16"), ("--precisions", "int8")])
def test_lists_are_refused_where_there_is_nothing_to_choose(podsim, flag, value):
    scenario = {"system": {"slice": "v5e-8"}, "workload": {"collective": {"kind": "all_reduce", "size": "1 MB"}}}
    assert "only of a transformer" in podsim("plan", podsim.write("p.yaml", scenario), flag, value, status=2).stderr


@pytest.mark.parametrize(
    "limits",
    [{"deadline": "1 h"}, {"max_cost": 1}, {"max_time": "1 ms", "max_cost": 1}, {"hbm_margin": 0.9, "deadline": "1 h"}],
)
def test_advice_names_the_first_near_misses_and_works(podsim, limits):
    request = NARROW | {"chips": ["v5e"], "max_tensor": 1, "work": FEW | {"total_tokens": 1e11}}
    report = plan(podsim, **request, **limits)
    assert report["candidates"] == [] != report["advice"]
    for advice, miss in zip(report["advice"], report["near_misses"]):
        remedies = (re.fullmatch(r"\w+ (\w+) to \$?(.+)", part) for part in advice["why"].split(", and "))
        changes = {remedy[1]: remedy[2].replace(",", "") for remedy in remedies}
        assert advice["choices"] == miss["choices"] and {name for name in limits if name in miss["why"]} == set(changes)
        assert plan(podsim, **request, **limits | changes)["candidates"]


def test_advice_on_memory_gives_the_figure_of_its_near_miss(podsim):
    report = plan(podsim, work=FEW | {"sequence": 32768}, chips=["v5e"], **NARROW)
    advice, miss = report["advice"][0], report["near_misses"][0]
    assert advice["choices"] == miss["choices"] and "more HBM" in miss["why"] and miss["why"] in advice["why"]


def test_more_chips_are_not_advised_where_the_batch_does_not_divide_over_them(podsim):
    work = {"model": "llama3-70b", "batch": 48, "sequence": 4096}
    scenario = {"mesh": "fsdp=-1", "workload": {"transformer": work}, "plan": {"chips": ["v5e"]}}
    report = podsim.json("plan", podsim.write("p.yaml", scenario))
    shrink, divide = (advice["why"] for advice in report["advice"])
    assert "more chips" not in shrink and "48 does not divide 32 ways" in divide
    assert [one["choices"] for one in report["advice"]] == [one["choices"] for one in report["near_misses"][:2]]


def test_a_server_that_cannot_keep_up_says_so(podsim):
    work = {"model": "llama3-8b", "requests_per_s": 500, "requests": 8, "input_tokens": 512, "output_tokens": 32,
            "target": {"first_token": "1 s"}}
    best = podsim.json("plan", podsim.write("p.yaml", {"system": {"slice": "v5e-4"}, "workload": {"serving": work}}))
    assert best["candidates"][0]["headroom"] < 0 and "steady traffic" in best["candidates"][0]["why"]
