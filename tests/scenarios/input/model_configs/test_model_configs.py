"""Hugging Face's configs."""
import json
from pathlib import Path

import h5py
from pytest import approx

HERE = Path(__file__).resolve().parent
LLAMA = {"model_type": "llama", "hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 4,
         "num_attention_heads": 8, "vocab_size": 32000}


def decoding(podsim, config, **more):
    work = {"model": podsim.write("config.json", config), "phase": "decode", "batch": 1, "sequence": 8192}
    return {"system": {"slice": "v6e-1"}, "workload": {"transformer": work | more}}


def test_each_family_has_the_weights_that_transformers_builds(podsim):
    """Each line has a config as transformers saves it, what its class was given, and the matrices of its model in
    PyTorch. A config of only what was given must make the same model."""
    for row in map(json.loads, (HERE / "transformers_configs.jsonl").read_text().splitlines()):
        family = row["config"]["model_type"]
        saved, bare = [podsim.summary(decoding(podsim, config, phase="forward", sequence=8200))
                       for config in (row["config"], row["given"] | {"model_type": family})]
        assert saved["parameters"] == approx(row["parameters"], rel=1e-3), family
        assert (bare["parameters"], bare["matmul_flops"]) == (saved["parameters"], saved["matmul_flops"]), family


def test_a_family_is_also_found_by_its_class(podsim):
    renamed = LLAMA | {"model_type": "mine", "architectures": ["LlamaForCausalLM"]}
    assert podsim.summary(decoding(podsim, renamed))["time_s"] == podsim.summary(decoding(podsim, LLAMA))["time_s"]


def test_a_key_that_the_class_never_reads_changes_nothing(podsim):
    plain = podsim.summary(decoding(podsim, LLAMA))
    for more, is_worth_a_warning in [({"num_beams": 4, "experts_per_token": 2, "layer_switch": 3}, False),
                                     ({"sliding_window": 64, "use_sliding_window": True}, True),
                                     ({"num_local_experts": 8}, True)]:
        got = podsim.summary(decoding(podsim, LLAMA | more))
        assert got["time_s"] == plain["time_s"]
        assert ("keys_not_read" in podsim.warning_codes(got)) == is_worth_a_warning


def test_what_a_class_reads_and_podsim_cannot_model_is_refused(podsim):
    crossed = {"model_type": "gpt2", "add_cross_attention": True}
    assert "`add_cross_attention`" in podsim.refusal(decoding(podsim, crossed), "check")
    assert "hyena" in podsim.refusal(decoding(podsim, LLAMA | {"layer_types": ["hyena"] * 4}), "check")


def test_code_that_comes_with_a_checkpoint_may_read_any_key(podsim):
    own = LLAMA | {"auto_map": {"AutoConfig": "mine.Config"}, "novelty": True, "n_inner": 1}
    assert any("novelty" in text for text in podsim.summary(decoding(podsim, own))["warnings"])


def test_a_nested_config_leaves_its_family_and_sizes_to_its_class(podsim):
    got = podsim.summary(decoding(podsim, {"model_type": "llava", "text_config": {"vocab_size": 32064}}))
    assert got["parameters"] == 2 * 32064 * 4096 + 32 * (4 * 4096**2 + 3 * 4096 * 11008)


def test_global_layers_have_their_own_heads_in_either_form(podsim):
    gemma = {"model_type": "gemma4_text", "num_hidden_layers": 12, "attention_k_eq_v": True}
    own = {"head_dim": 512, "num_key_value_heads": 1}
    for form in {"num_global_key_value_heads": 1}, {"per_layer_config": {"05": own, "11": own}}:
        cache = podsim.summary(decoding(podsim, gemma | form))["hbm_peak_split"]["cache"]
        assert cache == 2 * 2 * (10 * 512 * 4 * 256 + 2 * 8192 * 512)
    assert "heads" in podsim.refusal(decoding(podsim, gemma | {"per_layer_config": {"05": own}}), "check")


def test_dense_layers_come_first_however_many_they_are(podsim):
    def peak(**override):
        work = {"model": "deepseek2-16b", "phase": "forward", "batch": 2, "sequence": 128, "override": override}
        return podsim.summary({"system": {"slice": "v6e-4"}, "mesh": "stage=2,data=2",
                               "workload": {"transformer": work}})["hbm_peak_bytes"]

    dense, sparse = ({"blocks": ["attention", block], "times": 3} for block in ("mlp", "experts"))
    assert peak(layers=6, dense_layers=3) == peak(layers=6, pattern=[dense, sparse])


def test_a_misspelt_model_gets_the_nearest_names(podsim):
    scenario = decoding(podsim, LLAMA)
    for name, nearest in ("Qwen3-32B-Instruct-AWQ", "qwen3-32b"), ("meta-llama/Llama-3.1-8B", "llama3.1-8b"):
        scenario["workload"]["transformer"]["model"] = name
        message = podsim.refusal(scenario, "check")
        assert nearest in message and "gpt3" not in message


def test_layers_are_local_wherever_the_config_says(podsim):
    types = ["full_attention", "sliding_attention", "sliding_attention", "full_attention"]
    config = LLAMA | {"model_type": "mistral", "sliding_window": 1024, "layer_types": types}
    assert podsim.summary(decoding(podsim, config))["hbm_peak_split"]["cache"] == 2 * (8192 + 1024) * 2 * 1024 * 2


def test_an_encoder_runs_before_its_decoder(podsim):
    work = {"model": "t5-1.1-base", "phase": "forward", "batch": 1, "sequence": 128}
    podsim.summary({"system": {"slice": "v6e-1"}, "workload": {"transformer": work}}, "-o", "t.h5")
    with h5py.File(podsim.folder / "t.h5") as file:
        names = [file["ops/name"][op].decode() for op in file["spans/op"][:]]
    assert names[:names.index("cross-attention")].count("attention") == 12 + 1


def test_a_models_folder_stands_for_its_config(podsim):
    scenario = decoding(podsim, LLAMA)
    of_file = podsim.summary(scenario)["time_s"]
    (podsim.folder / "checkpoint-500").mkdir()
    podsim.write("checkpoint-500/config.json", LLAMA)
    for name in "./", "checkpoint-500":
        scenario["workload"]["transformer"]["model"] = name
        assert podsim.summary(scenario)["time_s"] == of_file
