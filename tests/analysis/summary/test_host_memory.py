"""What a run offloads must fit its hosts."""
import pytest

GB = 10**9


def llama(system, **more):
    work = {"model": "llama3-70b", "batch": 512, "sequence": 8192} | more
    return {"system": system, "workload": {"transformer": work}}


def test_a_host_holds_what_all_its_chips_offload(podsim):
    got = podsim.summary(llama({"slice": "v5p-64"}, offload=["layer_input"]))
    assert got["host_peak_bytes"] == 4 * 80 * 16 * 8192 * 8192 * 2
    assert got["host_capacity_bytes"] == 448 * GB
    assert got["hbm_peak_bytes"] < got["hbm_capacity_bytes"] and not got["fits"]
    assert [notice["code"] for notice in got["notices"] if "host" in notice["text"]] == ["does_not_fit"]
    roomy = {"slice": "v5p-64", "override": {"host_memory": "1 TB"}}
    assert podsim.summary(llama(roomy, offload=["layer_input"]))["fits"]


def test_offloaded_optimizer_state_counts_and_nothing_else_does(podsim):
    got = podsim.summary(llama({"slice": "v5p-512"}, offload=["optimizer"]))
    assert got["host_peak_bytes"] == pytest.approx(4 * 8 * got["parameters"] / 256)
    assert "host_peak_bytes" not in podsim.summary(llama({"slice": "v5p-512"}))


def test_a_program_allocates_on_the_host_and_a_small_slice_has_its_share(podsim):
    ops = [{"name": "a", "allocate": 100 * GB, "on_host": True}, {"free": "a"}, {"allocate": 150 * GB, "on_host": True}]
    got = podsim.summary({"system": {"slice": "v6e-1"}, "workload": {"program": {"ops": ops}}}, "-o", "run.h5")
    assert (got["hbm_peak_bytes"], got["host_peak_bytes"], got["host_capacity_bytes"]) == (0, 150 * GB, 180 * GB)
    assert "Host memory" in podsim("run", "s.yaml", "--no-timeline").stdout


def test_a_plan_offloads_no_more_than_the_hosts_hold(podsim):
    scenario = llama({"slice": "v5p-64"}, microbatches=1) | {"mesh": "fsdp=32"}
    printed = podsim("plan", podsim.write("plan.yaml", scenario), status=(0, 4, 5)).stdout
    assert "Nothing fits" in printed and "more memory on each host" in printed
