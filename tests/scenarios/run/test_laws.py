"""Laws that hold of any job: better hardware or less work is never slower, and no result rests on an exact tie."""
import random

import pytest

SLACK = 1.01
SERVER_SLACK = 1.1  # Any change regroups a server's batches.
SLICES = [("v5p", "2x2x4", 16), ("v6e", "4x4", 16), ("v5e", "2x4", 8), ("tpu7x", "2x2x4", 32)]  # With their devices.
SLOW_CHIP = "system.faults=[{chip: [0], factor: 0.5}]"
DEAD_LINK = "system.faults=[{cable: {from: 0, to: 1}, factor: 0}]"


def step(seed):
    """A step on a few slices, whose groups have the hosts' NICs in common."""
    draws = random.Random(seed)
    chip, shape, devices = draws.choice(SLICES)
    slices, ways = draws.choice([1, 2, 4, 4]), draws.choice([2, 4, 4])
    work = {
        "model": draws.choice(["llama3-8b", "qwen3-1.7b", "gemma3-12b"]),
        "override": {"layers": 24},
        "phase": ["train", "prefill"][seed % 2],
        "batch": devices * slices * 2,
        "sequence": draws.choice([512, 2048]),
    }
    return {
        "system": {"chip": chip, "shape": shape, "slices": slices},
        "mesh": {"fsdp": devices // ways, draws.choice(["context", "tensor", "data", "stage"]): ways},
        "dcn_mesh": {"fsdp": slices},
        "workload": {"transformer": work},
    }


def timer(podsim, scenario):
    def seconds(*settings):
        flags = [word for setting in settings for word in ("--set", setting)]
        return podsim.summary(scenario, "--no-timeline", *flags)["time_s"]

    return seconds


@pytest.mark.parametrize("seed", range(14, 22))
def test_a_step_keeps_the_laws(podsim, seed):
    scenario = step(seed)
    seconds = timer(podsim, scenario)
    usual = seconds()
    assert seconds("options.fold=false") == pytest.approx(usual, rel=1e-6)
    assert seconds("options.jitter=1e-6") == pytest.approx(usual, rel=SLACK - 1)
    for worse in (SLOW_CHIP, DEAD_LINK):
        assert usual <= SLACK * seconds(worse), worse
    for better in ("ici_bandwidth=400 GB/s", "dcn_bandwidth=100 GB/s", "hbm_capacity=1 TiB"):
        assert seconds("system.override." + better) <= SLACK * usual, better
    if scenario["workload"]["transformer"]["phase"] == "train":
        none, full = (seconds("system.override.hbm_capacity=1 TiB", "workload.transformer.remat=" + remat)
                      for remat in ("none", "full"))
        assert none <= SLACK * full


@pytest.mark.parametrize("mesh", ["context=8,fsdp=8", "tensor=2,context=4,fsdp=8", "data=4,fsdp=16"])
def test_an_ideal_system_is_not_slower_where_the_embedding_is_most_of_a_step(podsim, mesh):
    work = {"model": "gemma3-27b", "override": {"layers": 4}, "batch": 64, "sequence": 384, "remat": "minimal"}
    scenario = {"system": {"chip": "v6e", "shape": "16x4"}, "mesh": mesh, "workload": {"transformer": work}}
    seconds = timer(podsim, scenario)
    assert seconds("system.ideal=true") <= seconds()


def test_unrolled_layers_free_what_they_offload(podsim):
    """Of 32 layers' inputs of 8,192 x 4,096 x 2 bytes each, only the last few are still under way at the peak."""
    work = {"model": "llama3-8b", "batch_per_device": 1, "sequence": 8192, "scan_layers": False, "optimizer": "sgd"}
    kept, offloaded = (
        podsim.summary({"system": {"slice": "v5p-128"}, "workload": {"transformer": work | more}}, "--no-timeline")
        for more in ({}, {"offload": ["layer_input"]})
    )
    assert kept["hbm_peak_bytes"] - offloaded["hbm_peak_bytes"] >= 28 * 8192 * 4096 * 2


def test_more_hbm_never_worsens_the_verdict_on_unrolled_layers_that_offload(podsim):
    work = {"model": "llama3-8b", "override": {"layers": 16}, "batch": 16, "sequence": 8192, "scan_layers": False,
            "offload": ["layer_input", "q", "k", "v", "out_proj", "mlp_in"]}
    systems = [{"slice": "v5p-16", "override": {"hbm_capacity": f"{size} GiB"}} for size in (8, 13, 15, 17, 20, 40)]
    verdicts = [podsim.summary({"system": one, "workload": {"transformer": work}}, "--no-timeline")["fit"]
                for one in systems]
    assert verdicts == sorted(verdicts, key=["does_not_fit", "marginal", "fits"].index)
    assert (verdicts[0], verdicts[-2]) == ("does_not_fit", "fits")


@pytest.mark.parametrize("seed", range(4))
def test_a_pipelined_server_keeps_the_laws(podsim, seed):
    draws = random.Random(seed)
    work = {"model": "llama3-8b", "requests": 200, "input_tokens": draws.choice([500, 1000]), "output_tokens": 1,
            "concurrency": draws.choice([4, 8, 16])}
    scenario = {"system": {"slice": "v6e-4"}, "mesh": {"data": 2, "stage": 2}, "workload": {"serving": work}}
    seconds = timer(podsim, scenario)
    usual = seconds()
    for worse in (SLOW_CHIP, DEAD_LINK, "workload.serving.output_tokens=2"):
        assert usual <= SERVER_SLACK * seconds(worse), worse


def test_a_late_group_gains_nothing_from_the_others_of_its_op(podsim):
    """Four groups have one NIC in each slice. The slow chip's begins 10 ms late, and so ends 10 ms late."""
    ops = [{"compute": {"flops": 1e12}}, {"collective": {"kind": "all_reduce", "size": "100 MB", "axes": "data"}}]
    system = {"chip": "v5p", "shape": "2x2x1", "slices": 2, "ideal": True, "override": {"peak_bf16": 1e14}}
    scenario = {"system": system, "mesh": {"tensor": 4}, "dcn_mesh": {"data": 2}, "workload": {"program": {"ops": ops}}}
    seconds = timer(podsim, scenario)
    assert seconds(SLOW_CHIP) == pytest.approx(seconds() + 0.01, rel=1e-6)


def test_prompts_that_fill_the_cache_enter_a_pipeline_in_separate_steps(podsim):
    """Two prompts fit at a time, each with 64 KiB a token on a stage, so each stage always has one."""
    work = {"model": "llama3-8b", "requests": 100, "input_tokens": 1024, "output_tokens": 1, "kv_capacity": "130 MiB",
            "concurrency": 100}
    system = {"chip": "v6e", "shape": "2x1"}
    stack = podsim.write("stack.yaml", {"server": {"scheduler": "prefill_first"}})
    seconds = timer(podsim, {"system": system, "mesh": {"stage": 2}, "stack": stack, "workload": {"serving": work}})
    alone = seconds("workload.serving.concurrency=1")
    assert alone / 2 <= seconds() <= 0.6 * alone
