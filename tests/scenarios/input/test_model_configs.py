"""Hugging Face's configs and MaxText's, in and out."""
import json
from pathlib import Path

import h5py
import pytest
import yaml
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


def maxtext(path=None, system=None, **settings):
    return {"system": system or {"slice": "v5p-128"},
            "workload": {"maxtext": {"set": settings} | ({"path": path} if path else {})}}


def test_maxtext_keys_give_the_same_step_as_a_scenario(podsim):
    podsim.write("shared.yml", "base_config: base.yml\nmax_target_length: 4096\nremat_policy: custom\ncontext: offload")
    run = podsim.write("run.yml", "base_config: shared.yml\nmodel_name: qwen3-8b\nici_tensor_parallelism: 4\n")
    work = {"model": "qwen3-8b", "batch": 64, "sequence": 4096, "microbatches": 2, "offload": ["context"],
            "kernels": {"attention_block": 512, "one_hot_embedding": False}}
    own = podsim.summary(
        {"system": {"slice": "v5p-128"}, "mesh": "fsdp=16,tensor=4", "workload": {"transformer": work}}
    )
    got = podsim.summary(maxtext(run, per_device_batch_size=0.5, gradient_accumulation_steps=2))
    assert (got["time_s"], got["hbm_peak_bytes"]) == (own["time_s"], own["hbm_peak_bytes"])


def test_maxtexts_default_model_scales_by_its_rule(podsim):
    d, heads, d_ff, layers = 2 * 2048, 2 * 16, 2 * 7168, 16
    got = podsim.summary(maxtext(global_parameter_scale=4))
    assert got["parameters"] == layers * d * (4 * heads * 128 + 3 * d_ff) + 2 * 32000 * d


def test_a_model_file_goes_before_the_config_and_yields_only_if_asked(podsim):
    assert "override_model_config" in refusal(podsim, maxtext(model_name="llama3.1-8b", base_num_decoder_layers=2))
    two = podsim.summary(maxtext(model_name="llama3.1-8b", base_num_decoder_layers=2, override_model_config=True))
    assert two["parameters"] == 2 * 4096 * (10240 + 3 * 14336) + 2 * 128256 * 4096


def test_maxtext_keys_that_are_not_read_are_named(podsim):
    told = " ".join(
        podsim.summary(maxtext(param_scan_axis=0, per_device_bacth_size=1, run_name="a", megablox=True))["warnings"]
    )
    assert "param_scan_axis" in told and "per_device_bacth_size" in told
    assert "run_name" not in told and "megablox" not in told
    run = podsim.write("run.yml", "model_name: llama3.1-8b\nper_device_batch_size: 0.3\n")
    assert "run.yml:2:" in refusal(podsim, maxtext(run))


def round_trip(podsim, work, mesh="fsdp=64"):
    work = {"kernels": {"attention_block": 1024}} | work  # A config cannot ask for well-tuned blocks.
    scenario = {"system": {"slice": "v5p-128"}, "mesh": mesh, "workload": {"transformer": work}}
    own = podsim.summary(scenario)
    podsim("convert", "s.yaml", "--to", "maxtext", "-o", "run.yml")
    got = podsim.summary(maxtext("run.yml"))
    assert [got[key] for key in ("time_s", "hbm_peak_bytes")] == [own[key] for key in ("time_s", "hbm_peak_bytes")], (
        work
    )
    assert not any("ignores" in text for text in got["warnings"])
    return yaml.safe_load((podsim.folder / "run.yml").read_text())


def test_each_of_maxtexts_models_is_written_by_its_name_and_by_its_shape(podsim):
    for entry in podsim.json("models")["models"]:
        model = entry.get("architecture", {})
        if model.get("source", "").endswith(f"/{entry['name']}.yml"):
            work = {"model": entry["name"], "batch": 64, "sequence": 256}
            cycles = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2, "llama4": 4, "olmo3": 4, "qwen3.5": 4}
            work |= {"remat_layers": layers for family, layers in cycles.items() if entry["name"].startswith(family)}
            assert round_trip(podsim, work)["model_name"] == entry["name"]
            assert round_trip(podsim, work | {"override": {"vocab": 1024}})["vocab_size"] == 1024


@pytest.mark.parametrize(
    "mesh, more",
    [
        ("data=2,fsdp=8,context=4", {"context_method": "ring", "shard_optimizer": True, "keep": ["q", "mlp_in"]}),
        ("stage=4,fsdp=16", {"schedule": "gpipe", "virtual_stages": 2, "microbatches": 4, "optimizer": "muon"}),
        (
            "fsdp=8,expert=8",
            {"expert_axis_splits": "context", "precision": "int8", "gradients": "bf16", "expert_buffer": 2},
        ),
        ("fsdp=16,expert=4", {"expert_method": "ring", "expert_chunks": 2, "rules": "fsdp-as-dp-for-attn"}),
        ("data=2,fsdp=32", {"logit_tiles": 4, "scan_layers": False, "expert_method": "dense", "keep": ["mlp_gate"]}),
        (
            "fsdp=64",
            {"capacity_factor": 1.25, "offload": ["layer_input", "optimizer"], "kernels": {"attention_block": 512}},
        ),
    ],
)
def test_settings_come_back_as_they_were_written(podsim, mesh, more):
    round_trip(podsim, {"model": "mixtral-8x7b", "batch": 64, "sequence": 2048} | more, mesh)


def test_a_models_folder_stands_for_its_config_and_a_hub_name_gets_a_hint(podsim):
    scenario = decoding(podsim, LLAMA)
    of_file = podsim.summary(scenario)["time_s"]
    scenario["workload"]["transformer"]["model"] = "./"
    assert podsim.summary(scenario)["time_s"] == of_file
    scenario["workload"]["transformer"]["model"] = "meta-llama/Llama-3.1-8B"
    assert "podsim models" in refusal(podsim, scenario)


def test_maxtexts_own_topology_is_not_dropped_without_a_word(podsim):
    work = {"maxtext": {"set": {"compile_topology": "v6e-256", "num_slices": 2}}}
    warnings = " ".join(podsim.summary({"system": {"slice": "v5p-8"}, "workload": work})["warnings"])
    assert "`compile_topology`" in warnings and "`num_slices`" in warnings
