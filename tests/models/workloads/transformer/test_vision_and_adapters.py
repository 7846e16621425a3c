"""Vision towers and LoRA's adapters, against their closed forms."""
import h5py
import pytest
from pytest import approx

WIDTH, HIDDEN, PATCHES, LAYERS = 1152, 4304, 4096, 27  # Of Gemma 3's tower.
TOWER = LAYERS * (4 * WIDTH**2 + 2 * WIDTH * HIDDEN) + 588 * WIDTH
PROJECTOR = WIDTH * 2560
FORWARD = 2 * PATCHES * (TOWER + LAYERS * 2 * PATCHES * WIDTH)


def step(podsim, mesh="data=4", **work):
    usual = {"model": "gemma3-4b", "batch": 4, "sequence": 2048, "override": {"layers": 2}}
    return podsim.summary({"system": {"slice": "v5p-8", "ideal": True}, "mesh": mesh,
                           "workload": {"transformer": usual | work}})


def serve(podsim, *args, status=0, **work):
    usual = {"model": "gemma3-4b", "requests": 6, "concurrency": 3, "input_tokens": 1000, "output_tokens": 4}
    file = podsim.write("s.yaml", {"system": {"slice": "v6e-1"}, "workload": {"serving": usual | work}})
    return podsim("check", file, status=2).stderr if status else podsim.json("run", file, *(args or ["--no-timeline"]))


@pytest.mark.parametrize("phase, passes", [("prefill", 1), ("decode", 0)])
def test_a_tower_is_held_and_runs_once_for_each_image(podsim, phase, passes):
    text, both = step(podsim, phase=phase), step(podsim, phase=phase, images=3)
    assert both["parameters"] - text["parameters"] == TOWER + PROJECTOR
    assert both["hbm_peak_split"]["weights"] - text["hbm_peak_split"]["weights"] == 2 * (TOWER + PROJECTOR)
    assert both["matmul_flops"] - text["matmul_flops"] == approx(3 * passes * (FORWARD + 2 * 256 * PROJECTOR))


@pytest.mark.parametrize("mesh, more", [("data=4", {}), ("stage=2,fsdp=2", {"microbatches": 2}), ("tensor=4", {})])
def test_a_frozen_tower_has_no_backward_pass_and_no_state(podsim, mesh, more):
    text, frozen, trained = [step(podsim, mesh, remat="none", **more, **own)
                             for own in ({}, {"images": 1}, {"images": 1, "train_vision": True})]
    assert text["time_s"] < frozen["time_s"] < trained["time_s"]
    if mesh != "data=4":
        return
    assert frozen["matmul_flops"] - text["matmul_flops"] == approx(FORWARD, rel=0.01)
    assert 3 < (trained["matmul_flops"] - text["matmul_flops"]) / FORWARD < 3.5  # Attention's scores are made again.
    state = [run["hbm_peak_split"]["optimizer"] - text["hbm_peak_split"]["optimizer"] for run in (frozen, trained)]
    assert state == [8 * PROJECTOR, 8 * (TOWER + PROJECTOR)]


@pytest.mark.parametrize(
    "name, config",
    [
        (
            "gemma3-4b",
            {
                "model_type": "gemma3",
                "vision_config": {
                    "hidden_size": WIDTH,
                    "intermediate_size": HIDDEN,
                    "num_hidden_layers": 27,
                    "image_size": 896,
                    "patch_size": 14,
                },
            },
        ),
        ("gemma4-e2b", {"model_type": "gemma4", "vision_config": {}}),
        ("llama4-17b-16e", {"model_type": "llama4", "vision_config": {"hidden_size": 1408, "image_size": 336}}),
        ("qwen3-vl-30b-a3b", {"model_type": "qwen3_vl_moe", "vision_config": {}}),
        ("qwen3.5-9b", {"model_type": "qwen3_5", "vision_config": {}}),
    ],
)
def test_a_configs_tower_is_its_presets(podsim, name, config):
    def of_tower(model):
        text, both = [
            step(
                podsim,
                model=model,
                phase="forward",
                sequence=4096,
                override={"layers": 24, "d_model": 1024},
                images=images,
            )
            for images in (0, 1)
        ]
        return both["parameters"] - text["parameters"], both["matmul_flops"] - text["matmul_flops"]

    assert of_tower(podsim.write("config.json", config | {"text_config": {"vocab_size": 1000}})) == approx(
        of_tower(name)
    )


def test_a_server_cuts_no_image(podsim):
    serve(podsim, "-o", "s.h5", images=3, max_step_tokens=600, concurrency=1, requests=1)
    with h5py.File(podsim.folder / "s.h5") as file:
        assert list(file["steps/prefill_tokens"][:2]) == [1000 - 2 * 256, 2 * 256]
    assert "an image" in serve(podsim, status=2, images=1, max_step_tokens=200)
    assert "no room" in serve(podsim, status=2, images=4)
    assert "no vision tower" in serve(podsim, status=2, model="gemma-2b", images=1)


@pytest.mark.parametrize("model", ["qwen3-0.6b", "bert-large"])
def test_a_request_without_output_ends_with_its_prompt(podsim, model):
    got = serve(podsim, "-o", "s.h5", model=model, output_tokens=0, input_tokens=500, max_step_tokens=1200,
                target={"first_token": "1 s"})
    assert got["tokens_per_s"] == approx(6 * 500 / got["time_s"]) and got["serving"]["max_requests_per_s"] > 0
    with h5py.File(podsim.folder / "s.h5") as file:
        assert not file["steps/decode_tokens"][:].any()
        assert model != "bert-large" or not (file["steps/prefill_tokens"][:] % 500).any()
    podsim("report", "s.h5", "--html", "s.html")


@pytest.mark.parametrize("more, per_layer", [
    ({}, 2 * (4096 + 4096) + 2 * (4096 + 1024)),
    ({"lora_matrices": ["q", "v"]}, (4096 + 4096) + (4096 + 1024)),
    ({"lora_matrices": ["experts"]}, 8 * 3 * (4096 + 14336)),
    ({"lora_matrices": ["expert_down"], "expert_method": "dense"}, 8 * (4096 + 14336)),
])
def test_adapters_have_rank_times_the_sides_of_their_matrices(podsim, more, per_layer):
    got = step(podsim, model="mixtral-8x7b", lora_rank=16, **more)
    assert got["hbm_peak_split"]["optimizer"] == 8 * 2 * 16 * per_layer


def test_maxtext_quantises_the_matrices_that_it_adapts(podsim):
    keys = {"model_name": "llama3.1-8b", "per_device_batch_size": 1, "lora.enable_lora": True, "lora.lora_rank": 8,
            "lora.lora_module_path": ".*mlp/(wi_0|wi_1|wo)", "weight_dtype": "bfloat16"}
    wide, narrow = [{"system": {"slice": "v5p-8"}, "workload": {"maxtext": {"set": keys | more}}}
                    for more in ({}, {"lora.lora_weight_qtype": "nf4", "lora.lora_tile_size": 256})]
    saved = podsim.summary(wide)["hbm_peak_split"]["weights"] - podsim.summary(narrow)["hbm_peak_split"]["weights"]
    assert saved == approx(32 * 3 * 4096 * 14336 * (2 - 0.5 - 2 / 256) / 4)
    launch = podsim("convert", "s.yaml", "--to", "launch", "-o", "-").stdout
    again = {"system": {"slice": "v5p-8"}, "workload": {"launch": {"command": launch}}}
    assert podsim.summary(again)["hbm_peak_split"] == podsim.summary(narrow)["hbm_peak_split"]
