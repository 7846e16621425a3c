"""MaxText's keys are layered, found and warned of as its own reader would have them."""
import pytest

SMALL = {"model_name": "llama3.1-8b", "per_device_batch_size": 1, "max_target_length": 1024}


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
    keys = {"model_name": "llama3.1-8b", "base_num_decoder_layers": 2}
    assert "override_model_config" in podsim.refusal(maxtext(**keys), "check")
    two = podsim.summary(maxtext(**keys, override_model_config=True))
    assert two["parameters"] == 2 * 4096 * (10240 + 3 * 14336) + 2 * 128256 * 4096


def test_maxtext_keys_that_are_not_read_are_named(podsim):
    told = " ".join(
        podsim.summary(maxtext(param_scan_axis=0, per_device_bacth_size=1, run_name="a", megablox=True))["warnings"]
    )
    assert "param_scan_axis" in told and "per_device_bacth_size" in told
    assert "run_name" not in told and "megablox" not in told
    run = podsim.write("run.yml", "model_name: llama3.1-8b\nper_device_batch_size: 0.3\n")
    assert "run.yml:2:" in podsim.refusal(maxtext(run), "check")


def test_maxtexts_own_topology_is_not_dropped_without_a_word(podsim):
    work = {"maxtext": {"set": {"compile_topology": "v6e-256", "num_slices": 2}}}
    warnings = " ".join(podsim.summary({"system": {"slice": "v5p-8"}, "workload": work})["warnings"])
    assert "`compile_topology`" in warnings and "`num_slices`" in warnings


def test_a_run_saves_every_ten_thousand_steps(podsim):
    got = podsim.summary(maxtext(**SMALL, steps=150001))
    assert got["whole_run"]["checkpoint_every_s"] == pytest.approx(10000 * got["time_s"])


@pytest.mark.parametrize(
    "name, parameters",
    [
        ("llama3.1-8b-Instruct", 8.03e9),
        ("deepseek3-671b-2dfsdp", 671e9),
        ("qwen3-vl-4b", 4.44e9),
        ("envy-switch-base", 22.1e9),
        ("qwen3.8-2.4t-a95b", 2.42e12),
        ("glm5.2-744b", 743e9),
        ("granite-3.0-1b-a400m", 1.33e9),
    ],
)
def test_a_name_needs_no_preset(podsim, name, parameters):
    assert podsim.summary(maxtext(**SMALL | {"model_name": name}))["parameters"] == pytest.approx(parameters, rel=5e-3)


def test_a_model_that_has_other_blocks_is_refused_by_them(podsim):
    assert "hyper-connections" in podsim.refusal(maxtext(model_name="deepseek4-284b"), "check")


def test_a_models_file_sets_more_than_sizes(podsim):
    got = podsim.summary(maxtext(**SMALL | {"model_name": "glm5.1-744b"}))
    assert got["hbm_peak_split"]["optimizer"] == pytest.approx(2 * 2 * got["parameters"] / 64, rel=0.01)
    assert "override_model_config" in podsim.refusal(maxtext(model_name="gpt3-6b", max_target_length=2048), "check")


def test_a_base_and_a_model_are_found_in_the_folder_of_configs(podsim):
    for folder in ["configs/post_train", "configs/models"]:
        (podsim.folder / folder).mkdir(parents=True)
    podsim.write("configs/base.yml", "per_device_batch_size: 1")
    podsim.write("configs/models/mine.yml", "base_num_decoder_layers: 2")
    podsim.write("configs/post_train/common.yml", "base_config: base.yml\nmodel_name: mine")
    run = podsim.write("configs/post_train/run.yml", "base_config: post_train/common.yml\nmax_target_length: 256")
    got = podsim.summary(maxtext(run))
    assert got["parameters"] == 2 * 2048 * (4 * 2048 + 3 * 7168) + 2 * 32000 * 2048
    assert got["tokens_per_s"] * got["time_s"] == pytest.approx(64 * 256)
    assert not got["warnings"]


@pytest.mark.parametrize("keys", [{"lora.enable_lora": True, "lora.lora_rank": 16},
                                  {"lora": {"enable_lora": True, "lora_rank": 16, "lora_alpha": 32}}])
def test_lora_trains_only_adapters(podsim, keys):
    got = podsim.summary(maxtext(**SMALL | keys))
    adapters = 16 * (32 * (2 * 8192 + 2 * 5120 + 3 * 18432) + 4096 + 128256)
    assert got["hbm_peak_split"]["optimizer"] <= 8 * adapters and not got["warnings"]


def test_only_a_key_that_bears_on_the_cost_is_warned_of(podsim):
    bearing = {"dcn_bandwidth_limit": "1gbit", "eval_interval": 10, "dropout_rate": 0.1, "te_moe_block": True,
               "enable_emergency_checkpoint": True}
    others = {"eval_steps": 5, "dcn_bandwidth_burst": "1mb", "gradient_clipping_threshold": "1.", "hardware": "tpu",
              "override_model_config": True, "checkpoint_storage_use_zarr3": False, "mesh_axes": ["data", "fsdp"]}
    warnings = podsim.summary(maxtext(**SMALL | bearing | others))["warnings"]
    assert sorted(text.split("`")[1] for text in warnings) == sorted(bearing)


@pytest.mark.parametrize("keys, words", [
    ({"ici_tensor_parallelism": 16}, "KV heads"),
    ({"ici_data_parallelism": 2, "shard_optimizer_over_data": True}, "ZeRO-1"),
    ({"ici_context_parallelism": 2, "context_parallel_strategy": "ring"}, "use_tokamax_splash"),
    ({"base_emb_dim": 4000, "override_model_config": True}, "fsdp=64"),
])
def test_a_run_that_would_not_start_is_predicted_with_a_warning(podsim, keys, words):
    got = podsim.summary(maxtext(**SMALL | keys))
    assert set(podsim.warning_codes(got)) == {"maxtext_would_refuse"} and words in " ".join(got["warnings"])


def test_the_mesh_has_the_order_of_mesh_axes(podsim):
    def mesh(**keys):
        return podsim.summary(maxtext(**SMALL, ici_data_parallelism=2, **keys))["mesh"]

    assert mesh(ici_tensor_parallelism=4, mesh_axes=["tensor", "data", "fsdp"]) == "tensor=4,data=2,fsdp=8"
    assert mesh(ici_pipeline_parallelism=2, num_pipeline_microbatches=2) == "stage=2,data=2,fsdp=16"
    assert "no mesh axis `tensor`" in podsim.refusal(maxtext(ici_tensor_parallelism=4, mesh_axes=["fsdp"]), "check")
