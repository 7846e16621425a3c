"""A module or a profile keeps its sharding, whatever the mesh; and a module can be one step of a whole run."""
import math
from pathlib import Path

import pytest
from pytest import approx

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"
REPLAY = {"profile": {"path": str(EXAMPLES / "data/synthetic.xplane.pb.gz")}}  # FSDP over eight chips.
SHARD = "f32[1000,1000]"
SHARD_BYTES = 4e6


def module(podsim, shardings=("{devices=[8,1]<=[8]}",) * 2, groups="[1,8]<=[8]", scope="transpose(jvp(f))", **fields):
    """It returns two arrays of its state, and not its batch."""
    notes = [f", sharding={sharding}" if sharding else "" for sharding in shardings]
    text = f"""HloModule step, num_partitions=8
    ENTRY main_spmd {{
      w = {SHARD} parameter(0){notes[0]}
      m = {SHARD} parameter(1){notes[1]}
      batch = s32[1000,1000] parameter(2)
      g = {SHARD} all-reduce(w), replica_groups={groups}, metadata={{op_name="jit(step)/{scope}"}}
      ROOT t = ({SHARD}, {SHARD}) tuple(g, m)
    }}"""
    return {"hlo": {"path": podsim.write("m.hlo", text)} | fields}


def on(system, workload, **meshes):
    return {"system": {"slice": system} if isinstance(system, str) else system, "workload": workload} | meshes


@pytest.mark.parametrize("mesh", ["fsdp=64", "fsdp=8,tensor=8", "data=4,fsdp=16", "x=-1"])
def test_a_replay_refuses_a_mesh_that_calls_its_copies_shards(podsim, mesh):
    assert "sharded over 8 devices" in podsim.refusal(on("v6e-64", REPLAY, mesh=mesh))


def test_the_mesh_in_that_refusals_hint_runs(podsim):
    assert "`mesh: data=8,fsdp=8`" in podsim.refusal(on("v6e-64", REPLAY, mesh="fsdp=64"))
    got = podsim.summary(on("v6e-64", REPLAY, mesh="data=8,fsdp=8"))
    assert got["mesh"] == "data=8,fsdp=8" and podsim.warning_codes(got) == ["added_gradient_sum"]


@pytest.mark.parametrize("kind", ["hlo", "profile"])
def test_copies_on_further_slices_get_an_axis_of_their_own(podsim, kind):
    work, system = module(podsim) if kind == "hlo" else REPLAY, {"slice": "v6e-8", "slices": 4}
    got = podsim.summary(on(system, work, mesh="fsdp=8"))
    named = podsim.summary(on(system, work, mesh="fsdp=8", dcn_mesh="data=4"))
    assert (got["mesh"], named["mesh"]) == ("replica=4,fsdp=8", "data=4,fsdp=8") and got["time_s"] == named["time_s"]
    assert podsim.json("run", podsim.write("again.yaml", podsim("check", "s.yaml").stdout), "--no-timeline") == named
    assert podsim.summary(on(system, work, mesh="data=8"))["mesh"] == "data=32"
    for meshes in ({"mesh": "fsdp=8"}, {}):
        assert "dcn_mesh: data=4" in podsim.refusal(on(system, work, dcn_mesh="fsdp=4", **meshes))


@pytest.mark.parametrize("groups, mesh, doubt", [
    ("[1,8]<=[8]", "fsdp=8", None),
    ("[2,4]<=[8]", "fsdp=2,tensor=4", None),
    ("[4,2]<=[2,4]T(1,0)", "fsdp=2,tensor=4", None),
    ("[1,8]<=[8]", "fsdp=2,tensor=4", "tells `fsdp` from `tensor`"),
    ("[2,4]<=[8]", "fsdp=8", "no whole axes"),
    ("[2,4]<=[8]", "fsdp=4,tensor=2", "no whole axes"),
])
def test_a_mesh_that_the_collectives_do_not_bear_out_gets_a_warning(podsim, groups, mesh, doubt):
    got = podsim.summary(on("v6e-8", module(podsim, groups=groups), mesh=mesh))
    assert podsim.warning_codes(got) == (["mesh_not_of_step"] if doubt else [])
    assert (doubt or "") in "".join(got["warnings"])


def test_a_mesh_without_effect_is_not_printed(podsim):
    network = {"network": {"batch": 64, "layers": [{"dense": {"inputs": 512, "outputs": 512}}]}}
    plain, meshed = (podsim.summary(on("v6e-8", network, **more)) for more in ({}, {"mesh": "data=2,tensor=4"}))
    assert (meshed["mesh"], meshed["time_s"]) == (plain["mesh"], plain["time_s"])
    assert "no_effect" in podsim.warning_codes(meshed)


def test_a_modules_whole_run_follows_from_its_step_and_its_state(podsim):
    work = module(podsim, tokens=1000, total_tokens=1e12, checkpoints={"every": "1 h"})
    got = podsim.summary(on({"slice": "v6e-8", "slices": 2}, work))
    assert got["whole_run"]["checkpoint_bytes"] == 2 * 8 * SHARD_BYTES  # The second slice holds a copy.
    assert got["total_time_s"] == approx(math.ceil(1e12 / 2000) * got["time_s"] / got["whole_run"]["goodput"])
    assert got["total_cost_usd"] == approx(got["total_time_s"] / 3600 * 16 * 2.70)
    run = {"tokens": 2000, "total_tokens": 1e12, "checkpoints": {"every": "1 h", "size": 64_000_000}}
    program = {"program": {"ops": [{"compute": {}, "time": f"{got['time_s']} s"}], "yield": run}}
    assert podsim.summary(on({"slice": "v6e-8", "slices": 2}, program))["whole_run"] == approx(got["whole_run"], 1e-3)


@pytest.mark.parametrize("sharding, shards", [
    ("{replicated}", 1),
    ("{devices=[2,4]<=[8]}", 8),
    ("{devices=[1,2,4]<=[8] last_tile_dim_replicate}", 2),
    ("{devices=[4,1,2]0,1,2,3,4,5,6,7 last_tile_dims={replicated}}", 4),
    ("{mesh[], replicated}", 1),
    ("{mesh['a'=2,'b2'=4], [{'b2'}, {}]}", 4),
    ("{mesh['a'=2,'b2'=4], [{}, {'a', 'b2':(2)2}]}", 4),
])
def test_a_checkpoint_holds_each_shard_once(podsim, sharding, shards):
    got = podsim.summary(on("v6e-8", module(podsim, (sharding, "{replicated}"), tokens=1, total_tokens=1e6)))
    assert got["whole_run"]["checkpoint_bytes"] == (shards + 1) * SHARD_BYTES and podsim.warning_codes(got) == []


def test_the_state_may_be_one_tuple(podsim):
    state = f"({SHARD}, ({SHARD}, s32[]))"
    shardings = "{{replicated}, {devices=[1,4,2]<=[8] last_tile_dims={replicated}}, {replicated}}"
    path = podsim.write("m.hlo", f"""HloModule step, num_partitions=8
    ENTRY main_spmd {{
      s = {state} parameter(0), sharding={shardings}
      w = {SHARD} get-tuple-element(s), index=0
      rest = ({SHARD}, s32[]) get-tuple-element(s), index=1
      doubled = {SHARD} add(w, w)
      ROOT t = {state} tuple(doubled, rest)
    }}""")
    got = podsim.summary(on("v6e-8", {"hlo": {"path": path, "tokens": 1, "total_tokens": 1e6}}))
    assert got["whole_run"]["checkpoint_bytes"] == (1 + 4) * SHARD_BYTES


def test_a_checkpoint_of_llama_is_its_weights_and_two_moments(podsim):
    got = podsim.json("run", EXAMPLES / "llama-hlo.yaml", "--set", "workload.hlo.total_tokens=1e12", "--no-timeline")
    assert got["whole_run"]["checkpoint_bytes"] == approx(3 * 4 * 8.03e9, rel=1e-3)


def test_what_a_whole_run_lacks_is_told(podsim):
    run = {"tokens": 1, "total_tokens": 1e6}
    assert "give `tokens` too" in podsim.refusal(on("v6e-8", module(podsim, total_tokens=1e6)))
    twice = module(podsim, **run, checkpoints={"every": "1 h", "every_steps": 1})
    assert "given twice" in podsim.refusal(on("v6e-8", twice))
    endless = podsim.summary(on("v6e-8", module(podsim, checkpoints={"every": "1 h"})))
    assert podsim.warning_codes(endless) == ["no_effect"]
    unsharded = podsim.summary(on("v6e-8", module(podsim, ("", ""), **run)))
    assert podsim.warning_codes(unsharded) == ["assumed_checkpoint_size"]
    forward = podsim.summary(on("v6e-8", module(podsim, scope="f", **run)))
    assert podsim.warning_codes(forward) == ["no_checkpoints"]
    assert forward["total_time_s"] == approx(1e6 * forward["time_s"])
    sized = podsim.summary(on("v6e-8", module(podsim, scope="f", **run, checkpoints={"size": "1 GB"})))
    assert sized["whole_run"]["checkpoint_bytes"] == 1e9 and podsim.warning_codes(sized) == []
    assert "whole_run" not in podsim.summary(on({"slice": "v6e-8", "ideal": True}, module(podsim, **run)))
