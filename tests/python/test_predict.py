import csv
import functools
import gzip
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.ad_checkpoint import checkpoint_name
from jax.experimental import pallas
from jax.experimental.pallas import tpu as pallas_tpu
from jax.experimental.pallas.ops.tpu import flash_attention, megablox, splash_attention
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from jaxlib import _hlo

import podsim

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT / "tests/models/workloads/hlo/hlo_corpus"


def mesh_of(**axes):
    return AbstractMesh(tuple(axes.values()), tuple(axes), axis_types=(AxisType.Auto,) * len(axes))


def like(mesh, shape, *axes, dtype="bfloat16", memory=None):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(mesh, PartitionSpec(*axes), memory_kind=memory))


def operands(mesh, rows=8192):
    return like(mesh, (rows, 4096), "data", "tensor"), like(mesh, (4096, 4096), "tensor")


def hlo_scenario(path, system="v6e-16"):
    return {"system": {"slice": system}, "workload": {"hlo": {"path": path}}}


GRID = mesh_of(data=4, tensor=4)


@pytest.mark.parametrize("data, system", [
    (16, "v5p-128"),
    (128, {"slice": "v6e-256", "slices": 2}),
    (2048, {"chip": "tpu7x", "shape": "16x16x16"}),
])
def test_a_matmul_is_split_over_any_mesh(data, system):
    jnp.ones(3).sum()  # JAX has started, with one device.
    result = podsim.predict(jnp.matmul, *operands(mesh_of(data=data, tensor=4)), system=system, tokens=8192)
    assert result.summary["matmul_flops"] == 2 * 8192 * 4096**2 / (4 * data)
    assert [(row["kind"], row["group_size"]) for row in result.summary["collectives"]] == [("all_reduce", 4)]
    assert result.summary["dcn_bytes"] == 0 and result.summary["mesh"] == f"data={data},tensor=4"
    assert result.summary["tokens_per_s"] == pytest.approx(8192 / result.time_s)


def test_the_major_axes_span_slices():
    mesh = mesh_of(a=2, b=4, c=2)
    arguments = like(mesh, (256, 4096), None, "a"), like(mesh, (4096, 256), "a")
    summary = podsim.predict(jnp.matmul, *arguments, system={"slice": "v5e-4", "slices": 4}).summary
    assert summary["dcn_bytes"] > 0 and summary["link_bytes"] == 0 and summary["mesh"] == "a=2,b=4,c=2"


def test_copies_and_another_mesh_are_not_passed_off_as_the_functions_own():
    mesh = mesh_of(fsdp=4, tensor=4)
    arguments = like(mesh, (256, 4096), "fsdp", "tensor"), like(mesh, (4096, 256), "tensor")
    copied = podsim.predict(jnp.matmul, *arguments, system={"slice": "v5e-8", "slices": 6})
    assert copied.summary["mesh"] == "replica=3,fsdp=4,tensor=4"
    other = podsim.predict(jnp.matmul, *arguments, system="v5e-16", set={"mesh": "fsdp=2,tensor=8"})
    assert "its own mesh is fsdp=4,tensor=4" in " ".join(other.warnings)


def test_a_proto_keeps_the_shardings_that_size_a_checkpoint():
    text = gzip.decompress((ROOT / "scenarios/examples/data/llama3-8b-step-64.hlo.gz").read_bytes()).decode()
    text = text.replace("{devices=[1,64]<=[64]}", "{devices=[1,16,4]<=[64] last_tile_dim_replicate}")
    Path("m.hlo").write_text(text)
    Path("m.hlo.pb").write_bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
    run = {"workload.hlo.tokens": 1, "workload.hlo.total_tokens": 1e6}
    as_text, as_proto = (podsim.run(hlo_scenario(path, "v5p-128"), set=run, timeline=False).summary["whole_run"]
                         for path in ("m.hlo", "m.hlo.pb"))
    assert as_proto["checkpoint_bytes"] == as_text["checkpoint_bytes"] < 3 * 4 * 8e9


def test_a_training_step_gives_its_whole_run_and_its_what_ifs():
    def step(state, x):
        gradient = jax.grad(lambda w: (x @ w).sum() ** 2)(state["w"])
        return {"w": state["w"] - gradient, "moment": state["moment"] + gradient}

    state = {"w": like(GRID, (4096, 4096), "tensor"), "moment": like(GRID, (4096, 4096), "tensor", "data")}
    jitted = jax.jit(step, out_shardings=jax.tree.map(lambda array: array.sharding, state))
    result = podsim.predict(jitted, state, operands(GRID)[0], system="v6e-16", tokens=8192, total_tokens=1e9,
                            checkpoints={"every_steps": 10**4})
    whole = result.summary["whole_run"]
    assert whole["checkpoint_bytes"] == 2 * 4096**2 * 2
    assert whole["checkpoint_every_s"] == pytest.approx(10**4 * result.time_s)
    assert result.summary["total_time_s"] == pytest.approx(1e9 / 8192 * result.time_s / whole["goodput"], rel=1e-4)
    answer = podsim.what_if(result)
    assert answer.summary["time_s"] == result.time_s and answer.doubled["speedup"]["ICI"] > 1.01


def test_a_mesh_of_another_size_is_refused():
    with pytest.raises(podsim.InputError, match="for 16 devices, but the system has 64"):
        podsim.predict(jnp.matmul, *operands(GRID), system="v5p-128")


@pytest.mark.parametrize("system, meant", [("v5p-64", "v5p-128"), ("v6e-16", "v6e-64"), ("tpu7x-8", "tpu7x-64")])
def test_the_refusal_names_the_slice_of_the_meshs_size(system, meant):
    with pytest.raises(podsim.InputError, match=f"64 devices, such as {meant},"):
        podsim.predict(jnp.matmul, *operands(mesh_of(data=16, tensor=4)), system=system)


def test_xlas_warning_of_a_replicated_array_is_passed_on(monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    double = jax.jit(lambda x: 2 * x, out_shardings=NamedSharding(GRID, PartitionSpec(None, "tensor", "data")))
    result = podsim.predict(double, like(GRID, (64, 64, 64), ("data", "tensor")), system="v5e-16")
    assert re.search(r"Involuntary full rematerialization.* shards of bf16\[4,64,64]", " ".join(result.warnings))


def test_real_arrays_keywords_and_debug_prints_and_the_folder(command):
    def square(x, *, times):
        for _ in range(times):
            x = x @ x
        jax.debug.print("{}", x.sum(), ordered=True)  # Nothing else needs the products.

    function = jax.jit(square, static_argnames="times")
    result = podsim.predict(function, jnp.ones((256, 256)), keywords={"times": 3}, system="v5e-1", folder="out")
    assert result.summary["matmul_flops"] == 3 * 2 * 256**3
    assert json.loads(command("run", "out/scenario.yaml", "--json").stdout) == result.summary
    assert podsim.run("out/scenario.yaml", set={"workload.hlo.path": "step.hlo"}).time_s == result.time_s


def test_a_pallas_kernel_keeps_its_cost_estimate_beside_a_debug_print():
    def kernel(x, y):
        y[...] = x[...] @ x[...]

    def step(x):
        cost = pallas.CostEstimate(flops=10**9, transcendentals=0, bytes_accessed=10**5)
        call = pallas.pallas_call(kernel, jax.ShapeDtypeStruct((128, 128), "float32"), cost_estimate=cost)
        y = jax.shard_map(call, mesh=GRID, in_specs=rows, out_specs=rows, check_vma=False)(x)
        jax.debug.print("{}", y.sum())
        return y

    rows = PartitionSpec(("data", "tensor"))
    summary = podsim.predict(step, like(GRID, (2048, 128), *rows, dtype="float32"), system="v5e-16").summary
    assert summary["matmul_flops"] == 10**9


def test_a_dot_that_loses_its_algorithm_gets_a_warning():
    dot = functools.partial(jax.lax.dot, precision=jax.lax.DotAlgorithmPreset.BF16_BF16_F32_X3)
    x, w = like(GRID, (1024, 512), "data", dtype="float32"), like(GRID, (512, 256), dtype="float32")
    assert "`algorithm`" in " ".join(podsim.predict(dot, x, w, system="v5e-16").warnings)


@pytest.mark.parametrize("axes, gathered", [
    (("data",), 0), (("data", "tensor"), 0), (("data", None, "tensor"), 4 * (4 - 1) * 2 * 1024 * 256 * 2)])
def test_top_k_gathers_only_within_its_rows(axes, gathered):
    result = podsim.predict(lambda x: jax.lax.top_k(x, 8), like(GRID, (8, 1024, 256), *axes), system="v5e-16")
    assert result.summary["link_bytes"] == gathered and "top_k" not in " ".join(result.warnings)


def test_random_bits_take_the_memory_of_a_shard():
    def noise(x):
        return x + jax.random.bits(jax.random.key(0, impl="unsafe_rbg"), x.shape)

    result = podsim.predict(noise, like(GRID, (8192, 8192), "data", "tensor", dtype="uint32"), system="v5e-16")
    assert result.summary["hbm_peak_bytes"] < 3.01 * 2048 * 2048 * 4  # The argument, the bits and the result.


def flash(q, **settings):
    return flash_attention.flash_attention(q, q, q, **settings)


def splash(q):
    mask = splash_attention.MultiHeadMask([splash_attention.CausalMask((1024, 1024))] * 2)
    return jax.vmap(splash_attention.make_splash_mha(mask, head_shards=1, q_seq_shards=1))(q, q, q)


def experts(q):
    return megablox.gmm(q.reshape(2048, 128), q.reshape(4, 128, 512), jnp.full(4, 512))


PRODUCT = 2 * 2 * 1024 * 1024 * 128  # Of two heads. The forward kernel makes two, and the backward ones seven.


@pytest.mark.parametrize("kernel, flops", [
    (functools.partial(flash, sm_scale=0.1), 9 * PRODUCT),
    (functools.partial(flash, causal=True), 9 * PRODUCT * 1025 / 2048),
    (splash, 9 * PRODUCT * 1025 / 2048 + PRODUCT / 1024),  # A dot of each output with its gradient comes first.
    (experts, 3 * 2 * 2048 * 128 * 512),
], ids=["flash", "causal_flash", "splash", "gmm"])
@pytest.mark.parametrize("devices, locations", [(1, "full"), (4, "short"), (4, "none")])
def test_kernels_are_known_whatever_is_left_of_their_names(kernel, flops, devices, locations):
    mesh = mesh_of(data=devices)
    step = jax.value_and_grad(lambda q: kernel(q).astype("float32").sum())
    if devices > 1:
        step = jax.shard_map(step, mesh=mesh, in_specs=PartitionSpec(), out_specs=PartitionSpec(), check_vma=False)
    jax.config.update("jax_include_full_tracebacks_in_locations", locations != "short")
    try:
        lowered = jax.jit(step).trace(like(mesh, (1, 2, 1024, 128))).lower(lowering_platforms=("tpu",))
    finally:
        jax.config.update("jax_include_full_tracebacks_in_locations", True)
    Path("step.mlir").write_text(lowered.as_text(debug_info=locations != "none"))
    result = podsim.run(hlo_scenario("step.mlir", f"v5e-{devices}"))
    assert result.summary["matmul_flops"] == pytest.approx(flops)
    assert "workload.hlo.costs" not in " ".join(result.warnings)


@pytest.mark.parametrize("system, settings, kind, generation", [
    ("v5p-8", {}, "TPU v5", 5),
    ("trillium-4", {}, "TPU v6 lite", 6),
    ("v5p-8", {"system.slice": "tpu7x-2x2x1"}, "TPU7x", 7),
    ({"chip": "mine.yaml", "shape": "2x2"}, {}, "TPU v5 lite", 5),
])
def test_traced_code_hears_of_the_systems_tpu(system, settings, kind, generation):
    def step(x):
        heard.extend([jax.default_backend(), mesh.devices.flat[0].platform, jax.devices("tpu")[0].device_kind,
                      jax.sharding.get_abstract_mesh().abstract_device.device_kind,
                      pallas_tpu.get_tpu_info().generation, ThreadPoolExecutor(1).submit(jax.default_backend).result()])
        return x

    heard, mesh = [], jax.make_mesh((1,), ("data",))
    Path("mine.yaml").write_text("base: v5e")
    with jax.set_mesh(mesh):
        podsim.predict(step, jnp.ones(8), system=system, set=settings)
    assert heard == ["tpu", "tpu", kind, kind, generation, "cpu"]
    assert (jax.default_backend(), jax.devices()[0].device_kind) == ("cpu", "cpu")


def test_a_trace_for_one_platform_is_not_used_for_another():
    @jax.jit
    def step(x):
        return x @ x if jax.default_backend() == "tpu" else x

    x = jnp.ones((128, 128))
    assert step(x)[0, 0] == 1
    assert podsim.predict(step, x, system="v5e-1").summary["matmul_flops"] == 2 * 128**3
    assert step(x)[0, 0] == 1


def test_hlo_with_shardys_calls_runs_like_the_stablehlo_that_it_came_from():
    def step(x, w):
        y = jax.lax.with_sharding_constraint(x @ w, NamedSharding(GRID, rows))
        return jax.shard_map(lambda y: (jax.lax.psum(y, "data"), y.T @ y), mesh=GRID, in_specs=rows,
                             out_specs=(PartitionSpec(), rows))(y)

    rows = PartitionSpec("data")
    x, w = operands(GRID)
    lowered = jax.jit(step, out_shardings=(x.sharding, w.sharding)).trace(x, w).lower(lowering_platforms=("tpu",))
    Path("step.mlir").write_text(lowered.as_text())
    Path("step.hlo").write_text(lowered.as_text(dialect="hlo"))
    assert "xla.sdy.GlobalToLocalShape" in Path("step.hlo").read_text()
    got, want = (podsim.run(hlo_scenario(path)).summary for path in ["step.hlo", "step.mlir"])
    keys = ["time_s", "matmul_flops", "link_bytes", "hbm_peak_bytes"]
    assert [got[key] for key in keys] == [want[key] for key in keys]


@pytest.mark.parametrize("form", ["stablehlo.mlir", "pre.hlo", "module.pb", "hlo.pb"])
def test_each_form_from_before_partitioning_runs_like_the_partitioned_dump(form):
    path = CORPUS / f"matmul_sharded.{form}.gz"
    if form.endswith(".pb"):
        text = gzip.decompress((CORPUS / "matmul_sharded.pre.hlo.gz").read_bytes()).decode()
        proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        assert 2**7 <= len(proto) < 2**14  # So its length, as an HloProto's first field, takes two bytes.
        path = Path(form)
        path.write_bytes(bytes([0x0A, len(proto) % 128 + 128, len(proto) // 128]) * (form == "hlo.pb") + proto)
    got, want = (podsim.run(hlo_scenario(one)).summary for one in [path, CORPUS / "matmul_sharded.hlo.gz"])
    assert (got["matmul_flops"], got["link_bytes"]) == (want["matmul_flops"], want["link_bytes"])
    assert got["mesh"] == "data=4,model=4"


def test_broken_stablehlo_is_bad_input():
    Path("cut.mlir").write_bytes(gzip.decompress((CORPUS / "matmul_sharded.stablehlo.mlir.gz").read_bytes())[:900])
    with pytest.raises(podsim.InputError, match=r"^workload\.hlo\.path: error: XLA .* cannot read"):
        podsim.run(hlo_scenario("cut.mlir"))


def test_the_child_ends_and_clears_up_once_its_parent_is_gone():
    Path("work").mkdir()
    Path("work/module").write_bytes(gzip.decompress((CORPUS / "matmul_sharded.stablehlo.mlir.gz").read_bytes()))
    target = {"devices_per_slice": 16, "slices": 1}
    child = subprocess.run([sys.executable, "-m", "podsim._xla", json.dumps(target), "work"], input="")
    assert child.returncode == 1 and not Path("work").exists()


def training_step(policy=None):
    """Six layers of 2,048 x 2,048 under FSDP, with 1,024 rows on each of 16 devices."""

    def loss(weights, x):
        def layer(hidden, weight):
            product = jax.lax.with_sharding_constraint(hidden @ weight, rows.sharding)
            return jnp.tanh(checkpoint_name(product, "product")), None

        return jax.lax.scan(jax.checkpoint(layer, policy=policy), x, weights)[0].astype("float32").sum()

    mesh = mesh_of(fsdp=16)
    weights, rows = like(mesh, (6, 2048, 2048), None, "fsdp"), like(mesh, (16 * 1024, 2048), "fsdp")
    return jax.jit(lambda w, x: w - jax.grad(loss)(w, x), donate_argnums=0), weights, rows


def host_bytes(result):
    """That one of 16 devices moves to and from its host."""
    links = result.timeline.links
    return links["bytes"][links["kind"] == "pcie"].sum() / 16


def test_offloaded_activations_cross_pcie_twice_and_leave_hbm():
    policies = jax.checkpoint_policies
    offload = policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[], names_which_can_be_offloaded=["product"],
        offload_src="device", offload_dst="pinned_host")
    kept, offloaded = (podsim.predict(*training_step(policy), system="v5e-16")
                       for policy in [policies.save_only_these_names("product"), offload])
    product = 1024 * 2048 * 2
    assert (host_bytes(kept), host_bytes(offloaded)) == (0, pytest.approx(2 * 6 * product))
    assert offloaded.summary["hbm_peak_bytes"] <= kept.summary["hbm_peak_bytes"] - 3 * product


def test_optimizer_state_on_the_host_is_fetched_and_written_back():
    def update(w, moment):
        moment = 0.9 * jax.device_put(moment, jax.memory.Space.Device) + w
        return w - moment, jax.device_put(moment, jax.memory.Space.Host)

    w, moment = (like(GRID, (4096, 4096), "data", "tensor", memory=kind) for kind in ["device", "pinned_host"])
    step = jax.jit(update, donate_argnums=(0, 1), out_shardings=(w.sharding, moment.sharding))
    assert host_bytes(podsim.predict(step, w, moment, system="v5e-16")) == pytest.approx(2 * 1024 * 1024 * 2)


def test_time_is_attributed_to_the_users_innermost_line():
    ops = podsim.predict(*training_step(), system="v5e-16").timeline.ops
    path, line = ops.groupby("source")["critical_s"].sum().idxmax().rsplit(":", 1)
    assert "hidden @ weight" in Path(path).read_text().splitlines()[int(line) - 1]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tutorial.md"])
def test_the_manuals_examples_run(page):
    Path("scenarios").symlink_to(ROOT / "scenarios")
    blocks = re.findall(r"^```py\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec("\n".join(blocks), {})


def test_stacked_results_of_one_shape_share_no_extra_buffer():
    def unroll(x):
        return jax.lax.scan(lambda c, _: (c + 1, (jnp.sin(c), jnp.cos(c))), x, length=64)[1]

    result = podsim.predict(unroll, like(mesh_of(data=4), (4, 2**22), "data", dtype="float32"), system="v5p-8")
    assert result.summary["hbm_peak_bytes"] == pytest.approx(2 * 2**30, rel=0.05)


def test_the_logits_are_freed_before_the_backward_loop():
    def loss(weights, x):
        x = jax.lax.scan(jax.checkpoint(lambda x, w: (jnp.tanh(x @ w) @ w.T, None)), x, weights[0])[0]
        return jax.nn.logsumexp((x @ weights[1]).astype("float32"), axis=-1).mean()

    mesh = mesh_of(data=1)
    arguments = (like(mesh, (8, 1024, 8192)), like(mesh, (1024, 65536))), like(mesh, (32768, 1024))
    result = podsim.predict(jax.grad(loss), *arguments, system={"chip": "v5p", "shape": "1"})
    buffers, spans = result.timeline.table("buffers"), result.timeline.spans
    last_trip = spans[spans.name.str.contains("while")].start_s.max()
    assert buffers[buffers.bytes >= 2 * 32768 * 65536].end_s.max() < last_trip


@pytest.mark.parametrize("name", ["scenario.yaml", "step.mlir", "step.hlo"])
def test_a_folder_spares_a_file_of_the_users(name):
    Path(name).write_text("mine")
    with pytest.raises(podsim.InputError, match="not as podsim wrote it"):
        podsim.predict(jnp.sin, jnp.ones(8), system="v5e-1", folder=".")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "mine"}


def test_a_folder_takes_a_second_prediction():
    for function in [jnp.sin, jnp.tanh]:
        podsim.predict(function, jnp.ones(8), system="v5e-1", folder=".")
    assert "tanh" in Path("step.hlo").read_text()


def test_the_command_sweeps_stablehlo_in_its_child_process(command):
    time_s = podsim.predict(jnp.matmul, *operands(GRID), system="v5e-16", folder=".").time_s
    command("sweep", "scenario.yaml", "--vary", "system.slice=v5e-16,v6e-16", "-j", 2, "-o", "out")
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["ok"] * 2 and float(rows[0]["time_s"]) == time_s
