"""Each quantiser's config, against the bytes that its format stores."""
import json
import struct

import pytest
from pytest import approx

D, FF, VOCAB, LAYERS, EXPERTS = 1024, 4096, 32000, 12, 8
DENSE = {"model_type": "llama", "hidden_size": D, "intermediate_size": FF, "num_hidden_layers": LAYERS,
         "num_attention_heads": 8, "vocab_size": VOCAB}
SPARSE = DENSE | {"model_type": "qwen3_moe", "num_key_value_heads": 8, "num_experts": EXPERTS, "num_experts_per_tok": 2,
                  "moe_intermediate_size": FF}
ATTENTION, MLP, TABLE = 4 * D * D, 3 * D * FF, VOCAB * D
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128}
GPTQ = AWQ | {"quant_method": "gptq"}
PACKED = 4 + 20 / 128
FP8 = {"weights": {"num_bits": 8, "type": "float"}, "input_activations": {"num_bits": 8, "type": "float"}}
INT4 = {"weights": {"num_bits": 4, "type": "int", "group_size": 32}}


def stored(attention, mlp, head=16, spared_layers=0):
    """The bytes of the dense model, from the bits of each weight."""
    layers = (LAYERS - spared_layers) * (attention * ATTENTION + mlp * MLP) + spared_layers * 16 * (ATTENTION + MLP)
    return (layers + (16 + head) * TABLE) / 8


def tensors(groups, ignore=("lm_head",)):
    return {"quant_method": "compressed-tensors", "config_groups": groups, "ignore": list(ignore)}


def scenario(podsim, quantised, model=DENSE, system="v6e-1", **more):
    podsim.write("config.json", model | {"quantization_config": quantised})
    work = {"model": "./", "phase": "decode", "batch": 1, "sequence": 128} | more
    return {"system": {"slice": system}, "workload": {"transformer": work}}


def weights(podsim, *args, **more):
    return podsim.summary(scenario(podsim, *args, **more))["hbm_peak_split"]["weights"]


@pytest.mark.parametrize(
    "quantised, want",
    [
        (AWQ, stored(PACKED, PACKED)),
        (AWQ | {"modules_to_not_convert": ["attn"]}, stored(16, PACKED)),
        (AWQ | {"modules_to_not_convert": ["model.layers.1."]}, stored(PACKED, PACKED, spared_layers=1)),
        (AWQ | {"modules_to_not_convert": [".mlp.gate."]}, stored(PACKED, PACKED)),
        (GPTQ | {"dynamic": {"lm_head": {}, "-:.*attn.*": {}}}, stored(16, PACKED)),
        (tensors({"a": FP8}, ["embed_out", "re:.*v_proj$", "re:.*up_proj$"]), stored(8 + 8 / 4, 8 + 8 / 3)),
        (tensors({"a": FP8}, ["lm_head", "re:.*gate_up_proj$"]), stored(8, 8 + 16 / 3)),
        ({"quant_method": "compressed-tensors", "kv_cache_scheme": {"type": "float", "num_bits": 8}}, stored(16, 16)),
        (
            {
                "global_quant_config": {"weight": {"dtype": "fp8_e4m3"}},
                "layer_quant_config": {"*mlp*": {"weight": {"dtype": "fp4", "group_size": 32}}},
            },
            stored(8, 4.25),
        ),
        (GPTQ | {"group_size": -1, "lm_head": True}, stored(4, 4, head=4)),
        (GPTQ | {"dynamic": {r"+:.*\.mlp\..*": {"bits": 8}, "-:.*": {}}}, stored(16, 8 + 24 / 128)),
        (
            GPTQ | {"modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"], ["mlp.down_proj"]]},
            stored(16, PACKED),
        ),
        (
            {"quant_method": "fp8", "weight_block_size": [128, 128], "modules_to_not_convert": ["gate"]},
            stored(8 + 32 / 128**2, 8 + 32 / 128**2),
        ),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}, stored(4.5, 4.5)),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True, "llm_int8_skip_modules": ["mlp"]}, stored(8, 16)),
        (tensors({"all": FP8 | {"targets": ["Linear"]}}, ignore=()), stored(8, 8, head=8)),
        (tensors({"a": FP8 | {"targets": ["Linear"]}, "b": INT4 | {"targets": ["re:.*mlp.*"]}}), stored(8, 4.5)),
        (
            tensors({"a": INT4 | {"targets": ["Linear"]}}, ["lm_head", r"re:model\.layers\.(0|11)\..*"]),
            stored(4.5, 4.5, spared_layers=2),
        ),
        (tensors({"FP8_DYNAMIC": ["Linear"]}), stored(8, 8)),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["*self_attn*"]}, stored(16, 4.5)),
        (
            {
                "quant_algo": "MIXED_PRECISION",
                "quantized_layers": {f"model.layers.{layer}.mlp": {"quant_algo": "FP8"} for layer in range(LAYERS)},
            },
            stored(16, 8),
        ),
    ],
)
def test_weights_take_what_the_format_stores(podsim, quantised, want):
    assert weights(podsim, quantised) == approx(want, rel=1e-6)


def test_mxfp4_is_for_experts_and_routers_are_never_quantised(podsim):
    want = (LAYERS * (16 * (ATTENTION + D * EXPERTS) + 4.25 * EXPERTS * MLP) + 32 * TABLE) / 8
    assert weights(podsim, {"quant_method": "mxfp4"}, SPARSE) == approx(want, rel=1e-6)


def test_the_scenarios_own_types_go_first(podsim):
    assert weights(podsim, AWQ, weights="int8") == LAYERS * (ATTENTION + MLP) + 2 * TABLE
    assert weights(podsim, AWQ, quantisation={"matrices": "mlp", "weights": "fp8"}) == approx(stored(PACKED, 8))


def test_layers_that_an_override_adds_have_the_usual_types(podsim):
    got = weights(podsim, AWQ | {"modules_to_not_convert": ["model.layers.0."]}, override={"layers": LAYERS + 1})
    assert got == approx(stored(PACKED, PACKED, spared_layers=1) + PACKED * (ATTENTION + MLP) / 8, rel=1e-6)


@pytest.mark.parametrize("entry", [{"matrices": "experts"}, {"layers": [0, LAYERS]}, {"matrices": "q_proj"}])
def test_an_entry_that_names_nothing_is_told_of(podsim, entry):
    entries = [{"matrices": "attention", "weights": "int8"}, entry | {"weights": "fp8"}]
    (warning,) = podsim.summary(scenario(podsim, None, quantisation=entries))["warnings"]
    assert "quantisation.1" in warning


def test_a_checkpoint_is_trained_in_full_but_is_loras_base(podsim):
    assert weights(podsim, AWQ, phase="train") == 2 * stored(16, 16)
    adapters = LAYERS * 8 * 2 * 2 * D * 4
    got = weights(podsim, AWQ, phase="train", lora_rank=8, lora_matrices=["q", "v"])
    assert got == approx(stored(PACKED, PACKED) + adapters, rel=1e-6)


def test_quantised_activations_multiply_at_their_own_rate(podsim):
    def seconds(group, **more):
        own = scenario(podsim, tensors({"a": group}), system="tpu7x-2", phase="forward", batch=512, **more)
        return podsim.summary(own)["time_s"]

    weights_only = {"weights": FP8["weights"]}
    assert (
        seconds(FP8) == seconds(weights_only, precision="fp8") < seconds(weights_only) == seconds(FP8, precision="bf16")
    )


def test_modelopts_own_file_gives_the_cache_its_type_too(podsim):
    wide = podsim.summary(scenario(podsim, None))["hbm_peak_split"]
    podsim.write("hf_quant_config.json", {"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}})
    narrow = podsim.summary(scenario(podsim, None))["hbm_peak_split"]
    assert (narrow["weights"], narrow["cache"]) == (stored(8, 8), wide["cache"] / 2)


def test_the_resolved_scenario_runs_to_the_same_result(podsim):
    own = scenario(podsim, tensors({"a": FP8}, ["lm_head", "model.layers.3"]))
    resolved = podsim("check", podsim.write("s.yaml", own)).stdout
    assert "quantisation" in resolved and podsim.summary(resolved)["time_s"] == podsim.summary(own)["time_s"]


@pytest.mark.parametrize("factor, warns", [(1, False), (1.5, True), (0.8, True)])
def test_the_size_is_held_against_an_index_or_headers(podsim, factor, warns):
    def has_warning():
        return "checkpoint_size" in [notice["code"] for notice in podsim.summary(scenario(podsim, AWQ))["notices"]]

    size = round(factor * stored(PACKED, PACKED))
    header = json.dumps({"model.layers.0.all": {"dtype": "I32", "data_offsets": [0, size]},
                         "visual.all": {"dtype": "BF16", "data_offsets": [size, 3 * size]}}).encode()
    podsim.write("model.safetensors", struct.pack("<Q", len(header)) + header)
    assert has_warning() == warns
    podsim.write("model.safetensors", "version https://git-lfs.github.com/spec/v1\n")
    assert not has_warning()
    podsim.write("model.safetensors.index.json",
                 {"metadata": {"total_size": size}, "weight_map": {"model.layers.0.all": "absent.safetensors"}})
    assert has_warning() == warns


def test_an_index_may_count_a_tied_head(podsim):
    index = {"metadata": {"total_size": stored(16, 16)}, "weight_map": {"lm_head.weight": "absent.safetensors"}}
    podsim.write("model.safetensors.index.json", index)
    assert podsim.summary(scenario(podsim, None, DENSE | {"tie_word_embeddings": True}))["warnings"] == []


@pytest.mark.parametrize("quantised, words", [
    (GPTQ | {"bits": 3}, "3 bits"),
    ({"quant_method": "aqlm"}, "`weights`"),
    ({"quant_method": "w4afp8"}, "`weights`"),
    (GPTQ | {"dynamic": {"-:(": {}}}, "no regular expression"),
    (GPTQ | {"dynamic": {r"-:(.*)*(.*)*\1\2[!?]": {}}}, "too long"),
])
def test_what_cannot_be_read_is_refused_at_its_place(podsim, quantised, words):
    message = podsim.refusal(scenario(podsim, quantised), "check")
    assert words in message and "config.json:1:" in message
