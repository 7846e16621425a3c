"""HLO modules and Chakra traces that are easy to misread. Each folder of trace_cases/ says what its run must give."""
import gzip
import random
import re
from pathlib import Path

import pytest
import yaml
from pytest import approx

CASES = Path(__file__).parent / "trace_cases"
PROTOS = Path(__file__).parents[3] / "fuzz/protos"
ROUND = {"peak_bf16": 1e14, "peak_vector": 1e12, "hbm_bandwidth": "1000 PB/s", "ici_bandwidth": "100 GB/s",
         "ici_latency": "0 s", "pcie_bandwidth": "10 GB/s"}
SUM = "sum {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b)\n}\n"


def value_at(summary, path):
    for key in path.split("."):
        summary = summary[int(key) if key.isdigit() else key]
    return summary


@pytest.mark.parametrize("folder", sorted(CASES.iterdir()), ids=lambda folder: folder.name)
def test_a_case_gives_what_it_states(podsim, folder):
    rule = yaml.safe_load((folder / "case.yaml").read_text())
    got = podsim.json("run", folder / "scenario.yaml", "--no-timeline")
    for key, want in rule.get("want", {}).items():
        value = value_at(got, key)
        assert want[0] <= value <= want[1] if isinstance(want, list) else value == approx(want, rel=1e-3)
    if like := rule.get("like"):
        other = podsim.json("run", folder / like["scenario"], "--no-timeline")
        assert [got[key] for key in like["keys"]] == approx([other[key] for key in like["keys"]], rel=like["within"])
    assert "never_warns" not in rule or rule["never_warns"] not in " ".join(got["warnings"])


@pytest.mark.parametrize("proto", sorted(PROTOS.glob("*.pb")), ids=lambda proto: proto.stem)
def test_a_proto_costs_what_the_text_that_it_was_made_from_does(podsim, proto):
    beside, in_corpus = proto.with_suffix(""), CASES.parent / "hlo_corpus" / f"{proto.stem}.gz"
    text = beside.read_text() if beside.exists() else gzip.decompress(in_corpus.read_bytes()).decode()
    scheduled = podsim.write("m.hlo", text.replace(",", ", is_scheduled=true,", 1))
    devices = re.search(r"num_partitions=(\d+)|$", text)[1] or 1
    system = {"chip": "v5p", "shape": f"{devices}x1x1"}
    of_proto, of_text = (podsim.summary({"system": system, "workload": {"hlo": {"path": str(path)}}})
                         for path in (proto, scheduled))
    for key in "time_s", "hbm_peak_bytes":
        assert of_proto[key] == approx(of_text[key], rel=1e-9)


def test_a_proto_with_rare_attributes_becomes_the_program_that_its_text_does(podsim):
    def program(path):
        scenario = {"system": {"chip": "v5p", "shape": "2x1x1"}, "workload": {"hlo": {"path": str(path)}}}
        return podsim("convert", podsim.write("s.yaml", scenario), "-o", "-").stdout

    text = (PROTOS / "rare_attributes.hlo").read_text().replace(",", ", is_scheduled=true,", 1)
    assert program(PROTOS / "rare_attributes.hlo.pb") == program(podsim.write("m.hlo", text))


def scenario(podsim, text, devices=1):
    system = {"chip": "v5p", "shape": f"{devices}x1x1", "wrap": [devices > 2, False, False], "ideal": True}
    return {"system": system | {"override": ROUND}, "workload": {"hlo": {"path": podsim.write("m.hlo", text)}}}


def run(podsim, entry, devices=1, header="", before=""):
    text = f"HloModule m{header}\n{SUM}{before}\nENTRY main_spmd {{\n{entry}\n}}\n"
    got = podsim.summary(scenario(podsim, text, devices), "-o", "m.h5")
    got["warnings"] = " ".join(text for text in got["warnings"] if "estimate" not in text and "rent" not in text)
    return got


def test_a_matmul_of_f4_runs_at_the_rate_of_fp4(podsim):
    text = """HloModule m\nENTRY main {\n x = f4e2m1fn[4096,4096] parameter(0)
        ROOT y = f32[4096,4096] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n}"""
    rated = scenario(podsim, text)
    rated["system"]["override"] = ROUND | {"peak_fp8": 2e14, "peak_fp4": 4e14}
    assert podsim.summary(rated)["time_s"] == approx(2 * 4096**3 / 4e14)


@pytest.mark.parametrize("attributes, group", [
    ("replica_groups={{0,1}}", 2),
    ("replica_groups={}", 2),
    ("replica_groups={{0},{1}}, channel_id=1", 4),
    ("replica_groups={{0,1}}, channel_id=1", 8),
    ("replica_groups={{0,1},{2,3},{4,5},{6,7}}, channel_id=1, use_global_device_ids=true", 2),
])
def test_groups_count_replicas_partitions_or_devices(podsim, attributes, group):
    entry = f"x = f32[1000] parameter(0)\n ROOT y = f32[1000] all-reduce(x), {attributes}, to_apply=sum"
    assert run(podsim, entry, 8, ", replica_count=2, num_partitions=4")["collectives"][0]["group_size"] == group


@pytest.mark.parametrize("groups", ["{}", "{{0}}"])
@pytest.mark.parametrize("channel, arrays_sent", [("", 0), (", channel_id=1", 2 * (4 - 1))])
def test_a_sum_over_the_one_replica_crosses_partitions_only_with_a_channel(podsim, groups, channel, arrays_sent):
    entry = f"x = f32[1000] parameter(0)\n ROOT y = f32[1000] all-reduce(x), replica_groups={groups}{channel}"
    assert run(podsim, entry, 4, ", num_partitions=4")["link_bytes"] == approx(arrays_sent * 4000)


def on_four(podsim, entry, before=""):
    """`own` is an index that differs between the devices, and `zero` one that does not."""
    indices = "id = u32[] partition-id()\n own = s32[] convert(id)\n zero = s32[] constant(0)\n"
    return run(podsim, indices + entry, 4, ", num_partitions=4", before)


ALL = "channel_id=1, replica_groups={{0,1,2,3}}, use_global_device_ids=true"
PSUM = f"""psum {{\n p = f32[64,32] parameter(0)
    s = f32[64,32] all-reduce(p), {ALL}
    ROOT t = (f32[64,32]) tuple(s)\n}}"""


@pytest.mark.parametrize("rest, kind", [
    ("ROOT y = f32[16,32] dynamic-slice(s, own, zero)", "reduce_scatter"),
    ("t = f32[32,64] transpose(s), dimensions={1,0}\n r = f32[2,16,64] reshape(t)\n c = bf16[2,16,64] convert(r)\n"
     "ROOT y = bf16[1,8,64] dynamic-slice(c, own, own, zero)", "reduce_scatter"),
    ("ROOT y = f32[16,32] dynamic-slice(s, zero, zero)", "all_reduce"),
    ("y = f32[16,32] dynamic-slice(s, own, zero)\n ROOT z = (f32[16,32], f32[64,32]) tuple(y, s)", "all_reduce"),
])
@pytest.mark.parametrize("summed", [
    f"s = f32[64,32] all-reduce(x), {ALL}",
    "called = (f32[64,32]) call(x), to_apply=psum\n s = f32[64,32] get-tuple-element(called), index=0",
], ids=["in_line", "called"])
def test_a_sum_is_scattered_if_only_the_own_slice_is_read(podsim, summed, rest, kind):
    got = on_four(podsim, f"x = f32[64,32] parameter(0)\n {summed}\n {rest}", PSUM)
    assert [row["kind"] for row in got["collectives"]] == [kind]
    assert got["link_bytes"] == approx((2 if kind == "all_reduce" else 1) * (4 - 1) * 64 * 32 * 4)


@pytest.mark.parametrize("start, rows_made", [("own", 1000), ("zero", 4000)])
def test_a_device_makes_only_its_own_random_bits(podsim, start, rows_made):
    got = on_four(podsim, f"""key = u64[2] parameter(0)
        both = (u64[2], u32[4000,1000]) rng-bit-generator(key), algorithm=rng_default
        next = u64[2] get-tuple-element(both), index=0
        bits = u32[4000,1000] get-tuple-element(both), index=1
        mine = u32[1000,1000] dynamic-slice(bits, {start}, zero)
        ROOT t = (u64[2], u32[1000,1000]) tuple(next, mine)""")
    assert got["time_s"] == approx(32 * rows_made * 1000 / 1e12, rel=1e-3)
    assert ("rng_bit_generator_unsafe" in got["warnings"]) == (start == "own")


GATHERED = f"x = f32[1000,256] parameter(0)\n all = f32[4000,256] all-gather(x), dimensions={{0}}, {ALL}\n"


def top_k(operand, rows, start):
    return f"""best = (f32[{rows},8], s32[{rows},8]) topk({operand}), k=8, largest=true
        values = f32[{rows},8] get-tuple-element(best), index=0
        ROOT y = f32[1000,8] dynamic-slice(values, {start}, zero)"""


def test_top_k_of_gathered_rows_costs_what_that_of_the_own_rows_does(podsim):
    got = on_four(podsim, GATHERED + top_k("all", 4000, "own"))
    local = on_four(podsim, "x = f32[1000,256] parameter(0)\n" + top_k("x", 1000, "own"))
    assert (got["time_s"], got["link_bytes"]) == (local["time_s"], 0) and "top_k" not in got["warnings"]


@pytest.mark.parametrize("rest, warns", [
    (top_k("all", 4000, "zero"), True),
    ("ROOT y = f32[1000,256] dynamic-slice(all, own, zero)", False),  # It may be a neighbour's.
])
def test_other_gathers_stay(podsim, rest, warns):
    got = on_four(podsim, GATHERED + rest)
    assert got["link_bytes"] == approx((4 - 1) * 4000 * 256 * 4) and ("top_k" in got["warnings"]) == warns


@pytest.mark.parametrize("opcode, like", [("exp2", "exponential"), ("log2", "log")])
def test_base_two_costs_what_base_e_does(podsim, opcode, like):
    got, want = (run(podsim, f"x = f32[1000,1000] parameter(0)\n ROOT y = f32[1000,1000] {op}(x)")
                 for op in (opcode, like))
    assert (got["time_s"], got["warnings"]) == (want["time_s"], want["warnings"])


@pytest.mark.parametrize("shape, left", [("3,512,64", "true"), ("3,64,512", "false")])
def test_a_triangular_solve_multiplies_by_the_blocks_up_to_the_diagonal(podsim, shape, left):
    got = run(podsim, f"""a = f32[3,512,512] parameter(0)
        b = f32[{shape}] parameter(1)
        ROOT x = f32[{shape}] triangular-solve(a, b), left_side={left}, lower=true""")
    assert got["matmul_flops"] == 3 * (1 + 2 + 3 + 4) * 2 * 128 * 128 * 64 and "bytes alone" not in got["warnings"]


def test_sends_move_what_the_same_permute_does(podsim):
    pairs, array = "{_xla_send_recv_source_target_pairs={{0,1},{1,2},{2,3}}}", "u8[100000000]"
    sent = run(podsim, f"""x = {array} parameter(0)
        t = token[] after-all()
        r = ({array}, u32[], token[]) recv(t), channel_id=1
        s = ({array}, u32[], token[]) send(x, t), channel_id=1, frontend_attributes={pairs}
        d = ({array}, token[]) recv-done(r), channel_id=1
        e = token[] send-done(s), channel_id=1
        y = {array} get-tuple-element(d), index=0
        ROOT z = {array} negate(y)""", 4, ", num_partitions=4")
    assert (sent["link_bytes"], sent["time_s"]) == approx((3e8, 1e8 / 100e9 + 1e8 / 1e12))


@pytest.mark.parametrize("op, result, flops", [
    ("dot", "bf16[512,512]", 2 * 512**3),
    ("reduce-scatter", "bf16[128,512]", 0),
    ("all-to-all", "bf16[512,512]", 0),
])
def test_any_op_costs_the_same_when_it_is_started(podsim, op, result, flops):
    operands, more = ("x, x", "lhs_contracting_dims={1}") if flops else ("x", "replica_groups={{0,1,2,3}}")
    first = "x = bf16[512,512] parameter(0)\n"
    plain, started = (run(podsim, first + entry, 4, ", is_scheduled=true, num_partitions=4") for entry in (
        f"ROOT y = {result} {op}({operands}), {more}",
        f"s = ((bf16[512,512]), {result}) {op}-start({operands}), {more}\n ROOT y = {result} {op}-done(s)"))
    assert started["matmul_flops"] == flops
    assert [started[key] for key in ("time_s", "link_bytes")] == [plain[key] for key in ("time_s", "link_bytes")]


def test_two_chains_of_fusions_on_one_channel_each_run_once(podsim):
    gather = "p = u8[1000] parameter(0)\n g = u8[4000] all-gather(p), channel_id=1, replica_groups={{0,1,2,3}}"
    fusions = "".join(
        f'{name} {{\n{gather}\n ROOT c = u8[4000] custom-call(g), custom_call_target="AsyncCollective{name}"\n}}\n'
        for name in ("Start", "Done"))
    entry = "x = u8[1000] parameter(0)\n" + "".join(
        f"f{i} = u8[4000] fusion(x), kind=kCustom, calls={name}\n"
        for i, name in enumerate(["Start", "Start", "Done", "Done"]))
    assert run(podsim, entry, 4, ", is_scheduled=true, num_partitions=4", fusions)["collectives"][0]["count"] == 2


@pytest.mark.parametrize("result, op, ops", [
    ("f32[1000,1000]", "reduce-window(x, zero), window={size=3x3 pad=1_1x1_1}, to_apply=sum", 9e6),
    ("f32[1000,1000]", "reduce-window(x, zero), window={size=1x1000 pad=0_0x999_0}, to_apply=sum", 128e6),
    ("f32[500,500]", "reduce-window(x, zero), window={size=2x2 stride=2x2}, to_apply=sum", 1e6),
    ("f32[1000,1000]", "batch-norm-inference(x, zero, zero, zero, zero), epsilon=1e-5, feature_index=1", 2e6),
    ("(f32[1000,1000], f32[], f32[])", "batch-norm-training(x, zero, zero), epsilon=1e-5, feature_index=1", 6e6),
    ("f32[1000,1000]", "fft(x), fft_type=FFT, fft_length={1024}", 5 * 10e6),
    ("f32[1000,1000]", 'custom-call(x), custom_call_target="xla.sdy.PropagationBarrier"', 0),
    ("()", 'custom-call(x), custom_call_target="xla.sdy.ShardingGroup"', 0),
])
def test_vector_work_follows_windows_and_opcodes(podsim, result, op, ops):
    got = run(podsim, f"x = f32[1000,1000] parameter(0)\n zero = f32[] parameter(1)\n ROOT y = {result} {op}")
    assert got["time_s"] == approx(ops / 1e12, rel=1e-3) and "understood" not in got["warnings"]
    assert "bytes alone" not in got["warnings"]


def test_what_is_not_understood_gets_a_warning(podsim):
    got = run(podsim, "x = f32[8,8] parameter(0)\n y = f32[8,8] cholesky(x)\n"
                      "ROOT z = f32[8,8] abs(y), sparsity=L.1@2:4")
    assert "opcode cholesky" in got["warnings"] and "sparsity" in got["warnings"]


def test_a_layout_gives_the_size_that_elements_are_stored_in(podsim):
    assert run(podsim, "ROOT x = pred[8,128]{1,0:T(8,128)E(32)} parameter(0)")["hbm_peak_bytes"] == 8 * 128 * 4


def test_a_convolution_with_a_real_window_is_one_and_costs_as_one(podsim):
    def lowered(op):
        entry = f"x = bf16[8,32,32,64] parameter(0)\n w = bf16[3,3,64,256] parameter(1)\n ROOT y = {op}"
        got = run(podsim, entry)
        podsim("convert", "s.yaml", "-o", "program.yaml")
        return got, (podsim.folder / "program.yaml").read_text()

    window = "window={size=3x3}, dim_labels=b01f_01io->b01f"
    got, program = lowered(f"bf16[8,30,30,256] convolution(x, w), {window}")
    assert "convolution:" in program and got["matmul_flops"] == 2 * 8 * 30 * 30 * 9 * 64 * 256
    assert got["time_s"] == approx(2 * 8 * 30 * 30 * 640 * 256 / 1e14)  # 576 is padded to whole tiles.


@pytest.mark.parametrize("target, result, operands", [
    ("convForward", "bf16[8,30,30,256]", "x, w"),
    ("convBackwardInput", "bf16[8,32,32,64]", "y, w"),
    ("convBackwardFilter", "bf16[3,3,64,256]", "x, y"),
])
def test_cudnns_convolutions_have_their_flops(podsim, target, result, operands):
    got = run(podsim, f"""x = bf16[8,32,32,64] parameter(0)
        w = bf16[3,3,64,256] parameter(1)
        y = bf16[8,30,30,256] parameter(2)
        ROOT z = ({result}, u8[0]) custom-call({operands}), window={{size=3x3}}, dim_labels=b01f_01io->b01f, """
              f'custom_call_target="__cudnn${target}"')
    assert got["matmul_flops"] == 2 * 8 * 30 * 30 * 9 * 64 * 256


def test_cudnns_attention_has_its_flops(podsim):
    config = '{"intermediate_tensor_shape":{"dimensions":["2","8","512","512"]},"mask_type":"CAUSAL"}'
    got = run(podsim, f"""q = bf16[2,512,8,128] parameter(0)
        k = bf16[2,512,2,128] parameter(1)
        ROOT z = (bf16[2,8,512,128], u8[0]) custom-call(q, k, k), custom_call_target="__cudnn$fmhaSoftmax", """
              f"backend_config={config}")
    assert got["matmul_flops"] == 4 * 2 * 8 * 128 * 512 * 513 / 2


def scan(name, step):
    """Ten trips over a counter, an array of 1 MB and a stack of them. `step` makes `y` and `stack`."""
    state = "(s32[], u8[1,1000000], u8[10,1000000])"
    head = f"p = {state} parameter(0)\n i = s32[] get-tuple-element(p), index=0"
    return f"""{name} {{\n {head}
        x = u8[1,1000000] get-tuple-element(p), index=1
        all = u8[10,1000000] get-tuple-element(p), index=2
        {step}
        one = s32[] constant(1)
        next = s32[] add(i, one)
        ROOT t = {state} tuple(next, y, {"stack" if "stack =" in step else "all"})\n}}
        {name}_test {{\n {head}\n n = s32[] constant(10)\n ROOT go = pred[] compare(i, n), direction=LT\n}}\n"""


@pytest.mark.parametrize("to_host, to_device", [
    ('"MoveToHost"', '"MoveToDevice"'),
    ['"annotate_device_placement", frontend_attributes={_xla_buffer_placement="%s"}' % kind
     for kind in ("pinned_host", "device")],
])
def test_a_scans_offloaded_residuals_cross_pcie_twice_and_take_no_hbm(podsim, to_host, to_device):
    part, state = "u8[1,1000000]", "(s32[], u8[1,1000000], u8[10,1000000])"
    loops = scan("forward", f"""h = {part} custom-call(x), custom_call_target={to_host}
        stack = u8[10,1000000] dynamic-update-slice(all, h, i, i)
        y = {part} negate(x)""") + scan("backward", f"""h = {part} dynamic-slice(all, i, i)
        d = {part} custom-call(h), custom_call_target={to_device}
        y = {part} add(x, d)""")
    got = run(podsim, f"""x = {part} parameter(0)
        zero = s32[] constant(0)
        blank = u8[10,1000000] broadcast(zero), dimensions={{}}
        a = {state} tuple(zero, x, blank)
        f = {state} while(a), condition=forward_test, body=forward
        y = {part} get-tuple-element(f), index=1
        saved = u8[10,1000000] get-tuple-element(f), index=2
        b = {state} tuple(zero, y, saved)
        g = {state} while(b), condition=backward_test, body=backward
        ROOT z = {part} get-tuple-element(g), index=1""", before=loops)
    assert got["time_s"] == approx(2 * 10e6 / 10e9, rel=0.02) and got["hbm_peak_bytes"] < 6e6
    assert "stream" not in got["warnings"]


def test_state_on_the_host_is_fetched_and_put_back(podsim):
    host = "u8[1000000]{0:S(5)}"
    got = run(podsim, """m = u8[1000000] parameter(0)
        d = u8[1000000] custom-call(m), custom_call_target="MoveToDevice"
        ROOT y = u8[1000000] negate(d)""", header=f", entry_computation_layout={{({host})->{host}}}")
    assert got["time_s"] == approx(2 * 1e6 / 10e9 + 1e6 / 1e12)


def test_a_callback_costs_its_copies(podsim):
    got = run(podsim, 'x = u8[1000000] parameter(0)\n ROOT y = u8[3000000] custom-call(x), '
                      'custom_call_target="xla_ffi_python_cpu_callback"')
    assert got["time_s"] == approx(4e6 / 10e9) and "host's own time" in got["warnings"]


@pytest.mark.parametrize("offset", [0, 1])
def test_time_goes_to_the_innermost_line_that_is_the_users(podsim, offset):
    """Some versions of XLA print each frame's parent plus one."""
    files = ["train.py", "env/site-packages/flax/nnx/scan.py", "model.py", "env/site-packages/flax/nnx/linear.py"]
    tables = "FileNames\n" + "".join(f'{i + 1} "{name}"\n' for i, name in enumerate(files))
    tables += "FileLocations\n" + "".join(f"{i} {{file_name_id={i} line={10 * i}}}\n" for i in range(1, 5))
    tables += "StackFrames\n" + "".join(
        f"{i} {{file_location_id={i} parent_frame_id={i - 1 + offset}}}\n" for i in range(1, 5))
    run(podsim, "x = f32[64,64] parameter(0)\n ROOT y = f32[64,64] abs(x), metadata={stack_frame_id=4}", before=tables)
    printed = podsim("report", "m.h5").stdout
    assert "model.py:30" in printed and "flax" not in printed


def test_of_a_pytorch_dumps_graphs_the_longest_runs(podsim):
    dump = (CASES / "pytorch_xla_dump/module.hlo").read_text()
    short = "## BEGIN_GRAPH\nHloModule a\nENTRY e {\n ROOT x = f32[] parameter(0)\n}\n## END_GRAPH\n"
    got = podsim.summary(scenario(podsim, short + dump + short))
    assert got["matmul_flops"] == 2 * 512**3 and "3 graphs" in " ".join(got["warnings"])


def test_a_chakra_path_may_name_one_of_the_files(podsim):
    def seconds(path):
        work = {"chakra": {"path": str(CASES / "chakra_send_then_recv" / path)}}
        return podsim.summary({"system": {"slice": "v5e-4"}, "workload": work})["time_s"]

    assert seconds("ring.2.et") == seconds("ring")


@pytest.mark.parametrize("seed", range(40))
def test_a_case_with_words_swapped_runs_or_is_refused(podsim, seed):
    draw = random.Random(seed)
    path = draw.choice(sorted(CASES.glob("*/*.hlo")))
    words = path.read_text().split(" ")
    for _ in range(draw.randint(1, 2)):
        words[draw.randrange(len(words))] = draw.choice(words)
    system = yaml.safe_load((path.parent / "scenario.yaml").read_text())["system"]
    podsim.write("s.yaml", {"system": system, "workload": {"hlo": {"path": podsim.write("m.hlo", " ".join(words))}}})
    assert podsim.status("run", "s.yaml", "--no-timeline") in (0, 2)
