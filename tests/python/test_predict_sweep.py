import math
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

import podsim


def build(mesh, rows=8192, dtype=jnp.bfloat16):
    def like(shape, *axes):
        return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(mesh, PartitionSpec(*axes)))

    def step(x, w):
        return jax.lax.with_sharding_constraint(x @ w, PartitionSpec("data"))  # It needs the mesh of its context.

    return podsim.Step(step, like((rows, 4096), "data", "TP"), like((4096, 4096), "TP"), tokens=rows)


def test_each_point_is_traced_for_its_own_system_and_mesh_and_failures_are_rows():
    vary = {"system.slice": ["v6e-16", "v6e-64", "v5q-8"], "mesh": [{"data": -1, "TP": 4}, "data=-1,TP=3", "data=-1"]}
    table = podsim.predict_sweep(build, vary=vary, total_tokens=8192e3)
    assert list(table["status"]) == ["ok", "invalid", "invalid"] * 2 + ["invalid"] * 3
    for point, words in [(1, "multiply to 3"), (2, "TP"), (6, "v5q")]:
        assert words in table["message"][point]
    good = table[table["status"] == "ok"]
    assert list(good["matmul_flops"]) == [2 * 8192 * 4096**2 / chips for chips in (16, 64)]
    assert list(good["total_time_s"]) == pytest.approx(list(1000 * good["time_s"]))
    assert good["speedup"][3] == pytest.approx(good["time_s"][0] / good["time_s"][3])

    mesh = AbstractMesh((16, 4), ("data", "TP"), axis_types=(AxisType.Auto,) * 2)
    step = build(mesh)
    with jax.sharding.use_abstract_mesh(mesh):
        alone = podsim.predict(step.function, *step.arguments, system="v6e-64")
    assert alone.time_s == pytest.approx(good["time_s"][3])


def test_keywords_of_build_vary_and_a_folder_resumes(command):
    heard = []

    def listening(mesh, rows, dtype):
        heard.append((jax.devices()[0].device_kind, dict(mesh.shape)))
        if rows == 7:
            raise ValueError(f"no {dtype.__name__} here")
        return build(mesh, rows, dtype)

    def sweep():
        return podsim.predict_sweep(listening, system={"slice": "v5e-4", "slices": 2}, mesh="data=2,TP=2",
                                    vary={"rows": [1024, 7], "dtype": [jnp.bfloat16, jnp.float32]},
                                    set={"dcn_mesh": {"TP": 2}}, folder="out", timelines=True)

    stamps = []
    for _ in range(2):
        table = sweep()
        stamps.append({path: path.stat().st_ino for path in Path("out/timelines").iterdir()})
    assert stamps[0] == stamps[1] and heard == [("TPU v5 lite", {"data": 2, "TP": 4})] * 8
    assert list(table["dtype"]) == ["bfloat16", "float32"] * 2 and table["dcn_bytes"][0] > 0
    assert table["tokens_per_s"][0] == pytest.approx(1024 / table["time_s"][0]) and math.isnan(table["time_s"][2])
    assert "ValueError: no bfloat16" in table["message"][2] and "ValueError: no float32" in table["message"][3]
    timeline = podsim.open_timeline(Path("out", table["timeline"][1]))
    assert timeline.summary["time_s"] == pytest.approx(table["time_s"][1])
    assert "rows" in command("report", "out").stdout


@pytest.mark.parametrize("function, vary, error, words", [
    (build, {"slice": ["v6e-8"]}, podsim.InputError, r"build\(mesh, slice=...\)"),
    (build, {"system": "v6e-8"}, podsim.InputError, "no list"),
    (build, {"rows": [8]}, podsim.InputError, "names no hardware"),
    (lambda mesh: jnp.matmul, {"system": ["v6e-8"]}, podsim.InputError, "return podsim.Step"),
    (lambda mesh: mesh.missing, {"system": ["v6e-8", "v6e-16"]}, AttributeError, "missing"),
])
def test_a_slip_that_loses_every_point_is_raised(function, vary, error, words):
    with pytest.raises(error, match=words):
        podsim.predict_sweep(function, vary=vary)
