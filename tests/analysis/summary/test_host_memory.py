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


@pytest.mark.parametrize("name, chips, hosts, vms, memory", [
    ("v6e-8", 8, 1, 1, 1440 * GB), ("v6e-16", 4, 2, 4, 720 * GB), ("v5e-8", 8, 1, 1, 384 * GB),
    ("v5e-256", 4, 32, 64, 192 * GB), ("v5p-32", 4, 4, 4, 448 * GB)])
def test_each_vm_of_a_slice_of_several_hosts_counts_as_a_host(podsim, name, chips, hosts, vms, memory):
    run = {"tokens": 1, "total_tokens": 1e6, "checkpoints": {"size": GB, "host_fails_every": "1 day"}}
    program = {"ops": [{"allocate": GB, "on_host": True}, {"delay": "1 s"}], "yield": run}
    got = podsim.summary({"system": {"slice": name}, "workload": {"program": program}})
    assert (got["host_peak_bytes"], got["host_capacity_bytes"]) == (chips * GB, memory)
    assert got["whole_run"]["failures_per_day"] == pytest.approx(vms, rel=1e-3)
    topology = podsim.json("topology", name)
    assert (topology["hosts"], topology["vms"]) == (hosts, vms)


@pytest.mark.parametrize("name, chips", [("v6e-8", 8), ("v6e-16", 4)])
def test_a_lone_message_between_slices_has_the_nics_of_its_vm(podsim, name, chips):
    override = {"dcn_bandwidth": "1 GB/s", "dcn_latency": "0 s"}
    flows = podsim.write("flows.csv", f"src,dst,bytes,start_s\n0,{name[4:]},{GB},0\n")
    system = {"slice": name, "slices": 2, "ideal": True, "override": override}
    got = podsim.summary({"system": system, "workload": {"traffic": {"path": flows}}})
    assert got["time_s"] == pytest.approx(1 / chips, rel=1e-3)
