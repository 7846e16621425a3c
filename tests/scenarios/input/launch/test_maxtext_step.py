"""A MaxText run's step is the one that MaxText makes: its defaults, its buffers and its rules."""
import collections
import re

import pytest

GIB = 2**30
LLAMA = {"model_name": "llama3.1-8b", "per_device_batch_size": 1, "max_target_length": 8192}
QWEN = {"model_name": "qwen3-30b-a3b", "per_device_batch_size": 2, "max_target_length": 4096}
QWEN_COPIES = 2 * 4096 * 8 * 2048 * 2  # The bytes of each of a device's tokens, once for each of its experts.


def scenario(model, **keys):
    return {"system": {"slice": "v5p-128"}, "workload": {"maxtext": {"set": model | keys}}}


def traffic(summary):
    sent = collections.Counter()
    for row in summary["collectives"]:
        sent[row["kind"], row["group_size"]] += row["bytes"]
    return sent


def test_spelling_out_the_defaults_changes_nothing(podsim):
    spelled = {"sa_block_q": 512, "sa_block_kv_dq": 512, "sa_use_fused_bwd_kernel": False, "use_iota_embed": False,
               "wo_tile_dlhs_mlp_dim": 1024, "logical_axis_rules": [["exp", "expert"]], "scan_layers": True}
    assert podsim.summary(scenario(QWEN, **spelled))["time_s"] == podsim.summary(scenario(QWEN))["time_s"]


def test_each_block_and_tile_counts_on_its_own(podsim):
    keys = [f"sa_block_{name}" for name in "q kv kv_compute q_dkv kv_dkv kv_dkv_compute q_dq kv_dq".split()]
    keys += [f"{matrix}_tile_{product}_batch_seq" for matrix in ["wi", "wo"] for product in ["fwd", "dlhs", "drhs"]]
    usual = podsim.summary(scenario(QWEN))["utilization"]
    for key in keys:
        assert podsim.summary(scenario(QWEN, **{key: 128}))["utilization"] != usual, key


def test_each_name_of_a_remat_policy_keeps_its_own_tensor(podsim):
    def peak(**keys):
        return podsim.summary(scenario(LLAMA, remat_policy="custom", **keys))["hbm_peak_bytes"]

    hidden = 32 * 8192 * 14336 * 2
    assert peak(mlpwi_0="device") - peak() == hidden
    assert peak(mlpwi_0="device", mlpwi_1="device") - peak() == 2 * hidden
    assert peak(mlpwi="device") == peak(), "only a fused MLP has that name"


def test_experts_have_room_for_the_worst_case_unless_a_factor_is_given(podsim):
    def largest_buffer(**keys):
        podsim.write("run.yaml", scenario(QWEN, **keys))
        program = podsim("convert", "run.yaml", "-o", "-").stdout
        number, unit = re.search(r"expert down:out.*?allocate: (\S+) (\w+)", program, re.S).groups()
        return float(number) * {"MiB": 2**20, "GiB": GIB}[unit] / QWEN_COPIES

    assert largest_buffer() == 1
    assert largest_buffer(ici_expert_parallelism=8) == 8
    assert largest_buffer(ici_expert_parallelism=32) == 128 / 8
    assert largest_buffer(ici_expert_parallelism=32, use_ring_of_experts=True) == 32
    assert largest_buffer(ici_expert_parallelism=8, ragged_buffer_factor=1.5) == 1.5


def test_the_ring_of_experts_gathers_and_scatters_tokens_in_any_chunks(podsim):
    tokens = 4 * 2 * 4096 * 2048 * 2
    for chunks in [1, 2]:
        sent = traffic(podsim.summary(
            scenario(QWEN, ici_expert_parallelism=4, use_ring_of_experts=True, num_moe_token_chunks=chunks)))
        assert sent["all_to_all", 4] == 0
        assert sent["all_gather", 4] == pytest.approx(48 * 3 * tokens, rel=0.01)
        assert sent["reduce_scatter", 4] == pytest.approx(48 * 2 * tokens, rel=0.01)


def test_dense_experts_all_run_on_every_token(podsim):
    sparse, dense = (podsim.summary(scenario(QWEN, sparse_matmul=value))["matmul_flops"] for value in [True, False])
    assert dense - sparse == pytest.approx(48 * 4 * 3 * 2 * 8192 * 2048 * 768 * (128 - 8))


def test_accumulation_holds_a_second_copy_and_sums_each_microbatch(podsim):
    small = {"ici_data_parallelism": 4, "max_target_length": 128, "use_iota_embed": True, "vocab_size": 1024,
             "override_model_config": True}
    one, four = (podsim.summary(scenario(LLAMA, gradient_accumulation_steps=n, **small)) for n in [1, 4])
    once = podsim.summary(scenario(LLAMA, gradient_accumulation_steps=4, shard_mode="explicit", **small))
    shard = one["parameters"] / 16
    assert four["hbm_peak_bytes"] - one["hbm_peak_bytes"] == pytest.approx(4 * shard, rel=0.01)
    assert traffic(four)["all_reduce", 4] == pytest.approx(4 * 2 * shard)
    assert traffic(once)["all_reduce", 4] == pytest.approx(2 * shard)


def test_unrolled_layers_do_the_same_work_and_prefetch_across_layers(podsim):
    scanned, unrolled = (podsim.summary(scenario(LLAMA, scan_layers=value)) for value in [True, False])
    assert unrolled["matmul_flops"] == pytest.approx(scanned["matmul_flops"])
    assert traffic(unrolled) == traffic(scanned)
    assert unrolled["breakdown"]["ici_s"] < scanned["breakdown"]["ici_s"]


def test_a_module_of_multi_token_prediction_has_a_head_that_is_never_tiled(podsim):
    model = {"model_name": "deepseek2-16b", "per_device_batch_size": 8, "max_target_length": 4096}
    logits = 8 * 4096 * 102400 * 2
    assert podsim.summary(scenario(model, num_vocab_tiling=8))["hbm_peak_split"]["activations"] < 2 * logits
    assert podsim.summary(scenario(model, num_vocab_tiling=8, mtp_num_layers=1))["hbm_peak_bytes"] > 3 * logits


def test_rules_decide_what_is_gathered(podsim):
    attention = 48 * 2048 * 128 * (2 * 32 + 2 * 4) * 2
    variant = traffic(podsim.summary(
        scenario(QWEN, ici_expert_parallelism=4, custom_mesh_and_rule="fsdp-as-dp-for-attn")))
    own = traffic(podsim.summary(
        scenario(QWEN, ici_expert_parallelism=4, logical_axis_rules=[["embed_attn", ["expert", "sequence"]]])))
    assert variant["all_gather", 4] == pytest.approx(2 * attention, rel=0.02)
    assert own["all_gather", 4] == 2 * attention
    assert own["all_reduce", 16] == attention / 4


def test_gemma_3_saves_one_input_for_each_cycle_of_six_layers(podsim):
    def peak(**keys):
        return podsim.summary(scenario(LLAMA | {"model_name": "gemma3-12b"}, **keys))["hbm_peak_split"]["activations"]

    # The logits make the peak of both, and a custom policy keeps every layer's input by default.
    keys = {"vocab_size": 2**21, "override_model_config": True}
    assert peak(remat_policy="custom", **keys) - peak(**keys) == (48 - 8) * 8192 * 3840 * 2


def test_a_configs_own_rules_replace_all_others(podsim):
    rules = [["activation_batch", ["data", "fsdp"]], ["embed", "fsdp"], ["embd", []]]
    run = scenario(LLAMA)
    config = {"base_config": "base.yml", "logical_axis_rules": rules}
    run["workload"]["maxtext"]["path"] = podsim.write("run.yml", config)
    got = podsim.summary(run)
    mlps = 32 * 3 * 4096 * 14336
    assert got["hbm_peak_split"]["optimizer"] == 8 * (got["parameters"] - mlps + mlps / 64)
    assert any("embd" in text for text in got["warnings"])


def test_experts_stay_split_over_tensor_sequence(podsim):
    by_tokens, by_features = (traffic(podsim.summary(scenario(QWEN, **{f"ici_{axis}_parallelism": 4})))
                              for axis in ["tensor_sequence", "tensor"])
    assert by_tokens["all_gather", 16] == pytest.approx(by_features["all_gather", 16], rel=0.01)


def test_a_tiled_heads_gradient_is_summed_once_where_all_are(podsim):
    def summed(tiles):
        keys = {"ici_data_parallelism": 4, "shard_optimizer_over_data": True, "num_vocab_tiling": tiles}
        return traffic(podsim.summary(scenario(LLAMA, **keys)))["reduce_scatter", 4]

    assert summed(8) == summed(1) > 0


def test_slots_travel_only_if_the_expert_axis_is_peeled_off_their_batch(podsim):
    def exchanged(peels):
        keys = {"sparse_matmul": False, "capacity_factor": 1, "moe_dispatch_no_expert_sharding": peels}
        return traffic(podsim.summary(scenario(QWEN, ici_expert_parallelism=4, **keys)))["all_to_all", 4]

    assert (exchanged(False), exchanged(True)) == (0, 48 * 6 * QWEN_COPIES)


@pytest.mark.parametrize("keys, words", [
    ({"custom_mesh_and_rule": "cp-as-pe"}, "cp-as-ep"),
    ({"logical_axis_rules": [["embed"]]}, "this is no rule"),
    ({"logical_axis_rules": [["embed", ["fspd"]]]}, "no mesh axis"),
    ({"custom_mesh_and_rule": "decode"}, "no variant"),
    ({"custom_mesh_and_rule": "pure-fsdp", "ici_tensor_parallelism": 4}, "no mesh axis `tensor`"),
    ({"num_vocab_tiling": 10000}, "cannot fill 10000 tiles"),
])
def test_bad_rules_and_tiles_are_refused(podsim, keys, words):
    podsim.write("run.yaml", scenario(LLAMA, **keys))
    refusal = podsim("run", "run.yaml", "--no-timeline", status=2).stderr
    assert words in refusal and refusal.startswith("run.yaml:1:")


def test_remat_policy_none_is_what_its_release_makes_of_it(podsim):
    def flops(policy, **release):
        run = scenario(LLAMA, remat_policy=policy)
        run["workload"]["maxtext"] |= release
        got = podsim.summary(run)
        return got["matmul_flops"], any("`release`" in text for text in got["warnings"])

    full, _ = flops("full")
    assert flops("none") == (full, True)
    assert flops("none", release="0.2.5") == (full, False)
    assert flops("none", release="0.2.7")[0] < 0.85 * full


def test_delta_net_is_plain_matmuls_unless_its_kernel_is_asked_for(podsim):
    def program(**keys):
        run = scenario({"model_name": "qwen3.5-35b-a3b", "per_device_batch_size": 1}, **keys)
        return podsim("convert", podsim.write("s.yaml", run), "-o", "-").stdout

    assert "recurrence:" in program(use_tokamax_gdn=True)
    assert "recurrence:" not in program() and "delta net inverse" in program()
