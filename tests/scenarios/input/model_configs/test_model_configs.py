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


def refusal(podsim, scenario):
    return podsim("check", podsim.write("s.yaml", scenario), status=2).stderr


def test_each_family_has_the_weights_that_transformers_builds(podsim):
    """Each line has the default config of a class of transformers 5.27, and the matrices of its model in PyTorch,
    less those for images."""
    for row in map(json.loads, (HERE / "transformers_defaults.jsonl").read_text().splitlines()):
        got = podsim.summary(decoding(podsim, row["config"], phase="forward", sequence=16))
        assert got["parameters"] == approx(row["parameters"], rel=1e-3), row["config"]["model_type"]


def test_a_family_is_also_found_by_its_class(podsim):
    renamed = LLAMA | {"model_type": "mine", "architectures": ["LlamaForCausalLM"]}
    assert podsim.summary(decoding(podsim, renamed))["time_s"] == podsim.summary(decoding(podsim, LLAMA))["time_s"]


def test_no_key_is_dropped_without_a_word(podsim):
    assert "`num_secret_experts`" in refusal(podsim, decoding(podsim, LLAMA | {"num_secret_experts": 4}))
    assert "hyena" in refusal(podsim, decoding(podsim, LLAMA | {"layer_types": ["hyena"] * 4}))
    assert any("novelty" in text for text in podsim.summary(decoding(podsim, LLAMA | {"novelty": True}))["warnings"])


def test_layers_are_local_wherever_the_config_says(podsim):
    types = ["full_attention", "sliding_attention", "sliding_attention", "full_attention"]
    config = LLAMA | {"model_type": "mistral", "sliding_window": 1024, "layer_types": types}
    assert podsim.summary(decoding(podsim, config))["hbm_peak_split"]["cache"] == 2 * (8192 + 1024) * 2 * 1024 * 2


def test_a_quantised_checkpoint_is_served_as_it_is_stored(podsim):
    config = LLAMA | {"quantization_config": {"quant_method": "awq", "bits": 4}}
    got = podsim.summary(decoding(podsim, config))
    assert got["hbm_peak_split"]["weights"] == got["parameters"] / 2


def test_an_encoder_runs_before_its_decoder(podsim):
    work = {"model": "t5-1.1-base", "phase": "forward", "batch": 1, "sequence": 128}
    podsim.summary({"system": {"slice": "v6e-1"}, "workload": {"transformer": work}}, "-o", "t.h5")
    with h5py.File(podsim.folder / "t.h5") as file:
        names = [file["ops/name"][op].decode() for op in file["spans/op"][:]]
    assert names[:names.index("cross-attention")].count("attention") == 12 + 1


def test_a_models_folder_stands_for_its_config_and_a_hub_name_gets_a_hint(podsim):
    scenario = decoding(podsim, LLAMA)
    of_file = podsim.summary(scenario)["time_s"]
    scenario["workload"]["transformer"]["model"] = "./"
    assert podsim.summary(scenario)["time_s"] == of_file
    scenario["workload"]["transformer"]["model"] = "meta-llama/Llama-3.1-8B"
    assert "podsim models" in refusal(podsim, scenario)
