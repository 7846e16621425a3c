"""XLA's flags decide what overlaps, how much memory that takes, and the clock."""
import pytest
from pytest import approx

LLAMA = {"model": "llama3.1-8b", "batch": 64, "sequence": 2048, "override": {"layers": 8}}
MATMUL = {"program": {"ops": [{"matmul": {"m": 16384, "k": 16384, "n": 16384}}]}}


def step(podsim, flags, slice="v5p-128", mesh="fsdp=-1", **work):
    given = {} if flags is None else {"flags": " ".join(f"--xla_{flag}" for flag in flags.split())}
    return podsim.summary({"system": {"slice": slice}, "mesh": mesh, "workload": {"transformer": LLAMA | work}} | given)


def test_the_clock_rises_evenly_with_its_state(podsim):
    def seconds(system={}, **more):
        return podsim.summary({"system": {"chip": "tpu7x", "shape": 1} | system, "workload": MATMUL} | more)["time_s"]

    standard, highest = seconds({"clock_state": "standard"}), seconds()
    assert seconds(flags="") == standard and seconds(flags="--xla_tpu_dvfs_p_state=7") == highest
    assert 1 / seconds(flags="--xla_tpu_dvfs_p_state=5") == approx((1 / standard + 1 / highest) / 2, rel=1e-3)
    assert seconds({"clock_state": "highest"}, flags="") == highest


@pytest.mark.parametrize(
    "flags",
    [
        "tpu_enable_latency_hiding_scheduler=false",
        "tpu_enable_async_collective_fusion=false",
        "enable_async_all_gather=DISABLED",
    ],
)
def test_collectives_that_block_are_exposed_whole(podsim, flags):
    got, without_prefetch = step(podsim, flags), step(podsim, "", prefetch=False)
    assert got["breakdown"]["ici_s"] == approx(without_prefetch["breakdown"]["ici_s"], rel=0.01)
    assert got["time_s"] > step(podsim, "")["time_s"]


def test_sparse_cores_take_each_kind_of_collective_that_they_are_given(podsim):
    offload = "tpu_enable_sparse_core_collective_offload_{}=true".format
    none, gathers, both = (step(podsim, " ".join(map(offload, kinds)))["time_s"]
                           for kinds in [[], ["all_gather"], ["all_gather", "reduce_scatter"]])
    assert none > gathers > both
    assert (
        step(podsim, offload("all_gather"), "v5e-64")["time_s"] == step(podsim, "", "v5e-64")["time_s"]
    ), "it has none"


def test_an_all_to_all_blocks_unless_it_is_asked_not_to(podsim):
    def seconds(flags):
        return step(podsim, flags, mesh="fsdp=-1,expert=8", model="mixtral-8x7b", expert_chunks=4)["time_s"]

    assert seconds("tpu_enable_async_all_to_all=true tpu_enable_async_ragged_all_to_all=false") < 0.99 * seconds("")


def test_gathers_that_start_a_trip_early_are_hidden_and_held(podsim):
    usual, early = (
        step(podsim, flags, "tpu7x-64", sequence=4096) for flags in ["", "tpu_enable_ici_ag_pipelining=true"]
    )
    assert early["breakdown"]["ici_s"] < usual["breakdown"]["ici_s"]
    assert early["hbm_peak_bytes"] >= usual["hbm_peak_bytes"]


def test_a_high_threshold_leaves_no_collective_matmul(podsim):
    def seconds(flags, **more):
        return step(podsim, flags, "tpu7x-64", "fsdp=-1,tensor=4", sequence=16384, **more)["time_s"]

    assert (
        seconds("jf_spmd_threshold_for_windowed_einsum_mib=1000000")
        == seconds("", collective_matmul=False)
        > seconds("")
    )


@pytest.mark.parametrize("flag, phase", [("max_hbm_size_mib={}", "train"),
                                         ("scheduler_percent_shared_memory_limit=1", "forward")])
def test_lower_limits_trade_time_for_memory(podsim, flag, phase):
    work = {"override": {"layers": 8, "vocab": 1024}, "sequence": 8192, "phase": phase}
    work |= {"model": "mixtral-8x7b", "slice": "tpu7x-64"} if phase == "forward" else {}
    roomy = step(podsim, "", **work)
    tight = step(podsim, "tpu_" + flag.format(int(0.9 * roomy["hbm_peak_bytes"] / 2**20)), **work)
    assert tight["hbm_peak_bytes"] < roomy["hbm_peak_bytes"] and tight["time_s"] > roomy["time_s"]


def test_blocks_must_fit_in_the_scoped_vmem(podsim):
    def warnings(flags):
        return " ".join(step(podsim, flags, kernels={"attention_block": 2048})["warnings"])

    assert "scoped_vmem_limit_kib allows 16 MiB" in warnings("") and not warnings("tpu_scoped_vmem_limit_kib=65536")


def test_only_a_flag_that_is_not_modelled_is_warned_of(podsim):
    told = step(podsim, "tpu_overlap_compute_collective_tc=true dump_to=/x tpu_rwb_fusion=false")["warnings"]
    assert len(told) == 1 and told[0].endswith(": --xla_tpu_rwb_fusion")
