"""What a run or a written launch says of the ways in which MaxText differs."""
import pytest

LLAMA = {"model_type": "llama", "hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 4,
         "num_attention_heads": 8, "vocab_size": 32000}
AWQ = {"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 128}}


def step(**fields):
    return {"system": {"slice": "v5p-8"}, "workload": {"transformer": {"batch": 4, "sequence": 512} | fields}}


@pytest.mark.parametrize("quantised", [{}, AWQ])
def test_a_launch_says_that_maxtext_quantises_the_base_itself(podsim, quantised):
    podsim.write("config.json", LLAMA | quantised)
    done = podsim("convert", podsim.write("s.yaml", step(model="./", lora_rank=8)), "--to", "launch", "-o", "-")
    assert ("lora_weight_qtype=nf4" in done.stdout) == ("quantise the base to nf4" in done.stderr) == bool(quantised)


def test_experts_that_no_layer_has_change_nothing(podsim):
    model = {"layers": 2, "d_model": 512, "vocab": 512, "heads": 4, "window": 128,
             "pattern": [{"blocks": ["local_attention"]}]}
    with_experts = model | {"experts": 4, "experts_per_token": 2}
    assert podsim.summary(step(override=with_experts))["time_s"] == podsim.summary(step(override=model))["time_s"]
