"""The job that is launched is the job that was priced. MaxText 0.2.5 has lowered steps of each kind here."""

import random
import shlex
import subprocess

import pytest
import yaml
from pytest import approx

SYSTEM = {"slice": "v5p-128", "override": {"hbm_capacity": "4 TiB"}}
FIGURES = ["time_s", "hbm_peak_bytes", "total_time_s"]


def scenario(mesh="fsdp=-1", system=SYSTEM, **work):
    return {"system": system, "mesh": mesh, "workload": {"transformer": {"batch": 64, "sequence": 2048} | work}}


def keys_of(script):
    words = shlex.split(script[script.index("python3"):].replace("\\\n", " "))
    return dict(word.split("=", 1) for word in words if "=" in word)


def round_trip(podsim, own, form="launch"):
    priced = podsim.summary(own)
    podsim("convert", "s.yaml", "--to", form, "-o", "run.yml")
    system = {key: value for key, value in own["system"].items() if key != "clock_state"}
    got = podsim.summary({"system": system, "workload": {form: {"path": "run.yml"}}})
    assert [got.get(key) for key in FIGURES] == approx([priced.get(key) for key in FIGURES], rel=0.01), own
    assert not {"ignored_key", "ignored_flag", "maxtext_would_refuse"} & {notice["code"] for notice in got["notices"]}
    text = (podsim.folder / "run.yml").read_text()
    return keys_of(text) if form == "launch" else yaml.safe_load(text)


def test_each_of_maxtexts_models_is_written_by_its_name_and_by_its_shape(podsim):
    cycles = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2, "llama4": 4, "olmo3": 4, "qwen3.5-3": 4}
    for entry in podsim.json("models")["models"]:
        name = entry["name"]
        if entry.get("architecture", {}).get("source", "").endswith(f"/{name}.yml"):
            work = {"model": name, "sequence": 256, "scan_layers": not name.startswith("gemma4-e")}
            work |= {"remat_layers": layers for family, layers in cycles.items() if name.startswith(family)}
            podsim.write("s.yaml", scenario(**work))
            assert keys_of(podsim("convert", "s.yaml", "--to", "launch", "-o", "-").stdout)["model_name"] == name
            podsim.write("s.yaml", scenario(**work, override={"vocab": 1024}))
            assert (
                yaml.safe_load(podsim("convert", "s.yaml", "--to", "maxtext", "-o", "-").stdout)["vocab_size"] == 1024
            )


@pytest.mark.parametrize("form", ["launch", "maxtext"])
@pytest.mark.parametrize(
    "mesh, more",
    [
        ("data=2,fsdp=8,context=4", {"context_method": "ring", "keep": ["q", "mlp_in"], "total_tokens": 1e12}),
        ("context=4,fsdp=16", {"context_method": "ulysses", "lora_rank": 8}),
        ("stage=4,data=16", {"schedule": "gpipe", "virtual_stages": 2, "microbatches": 4, "shard_optimizer": True}),
        (
            "fsdp=8,expert=8",
            {"expert_axis_splits": "context", "precision": "int8", "gradients": "bf16", "expert_buffer": 2},
        ),
        ("fsdp=16,expert=4", {"expert_method": "ring", "expert_chunks": 2, "rules": "fsdp-as-dp-for-attn"}),
        ("data=2,fsdp=32", {"logit_tiles": 4, "scan_layers": False, "expert_method": "dense", "keep": ["mlp_gate"]}),
        ("tensor=4,fsdp=16", {"capacity_factor": 1.25, "offload": ["layer_input", "optimizer"], "sequence": 1536}),
    ],
)
def test_settings_come_back_as_they_were_written(podsim, form, mesh, more):
    round_trip(podsim, scenario(mesh, model="mixtral-8x7b", override={"layers": 8}, **more), form)


def test_drawn_steps_come_back_or_are_refused_by_a_rule(podsim):
    draw, written = random.Random(7), 0
    for _ in range(24):
        axes = [f"{axis}=2" for axis in draw.sample(["data", "tensor", "context", "fsdp_transpose"], 2)] + ["fsdp=-1"]
        own = scenario(
            ",".join(draw.sample(axes, 3)),
            {"slice": draw.choice(["v5e-16", "v6e-16", "tpu7x-16"])},
            model=draw.choice(["qwen3-8b", "gemma4-26b", "deepseek2-16b", "gpt3-6b"]),
            override={"layers": 6},
            sequence=draw.choice([640, 1024, 4096]),
            remat=draw.choice(["full", "minimal", "none"]),
            microbatches=draw.choice([1, 2]),
        )
        done = podsim("convert", podsim.write("s.yaml", own), "--to", "launch", "-o", "-", status=(0, 2))
        assert "nearest settings" not in done.stderr, own
        written += done.returncode == 0
    assert written >= 16


def test_a_launch_has_the_clock_the_flags_and_the_rules(podsim):
    own = scenario("fsdp=-1,tensor=4", {"slice": "tpu7x-64", "slices": 2}, model="llama3.1-8b", sequence=16384,
                   collective_matmul=False, axis_rules=[{"axes": "embed_attn", "over": []}])
    assert round_trip(podsim, own | {"dcn_mesh": "data=2"})["logical_axis_rules"] == "[[embed_attn, []]]"
    assert "--xla_tpu_dvfs_p_state=7" in (podsim.folder / "run.yml").read_text()
    round_trip(podsim, scenario(system={"slice": "tpu7x-64", "clock_state": "standard"}, model="qwen3-8b"))
    assert "dvfs" not in (podsim.folder / "run.yml").read_text()


def test_a_launch_replaces_a_models_own_key_and_a_config_cannot(podsim):
    keys = round_trip(podsim, scenario(model="gpt3-6b"))
    assert (keys["max_target_length"], keys["override_model_config"]) == ("2048", "true")
    assert "write a launch" in podsim("convert", "s.yaml", "--to", "maxtext", "-o", "-", status=2).stderr


@pytest.mark.parametrize("mesh, work, words", [
    ("fsdp=-1", {"override": {"d_model": 4000}}, "fsdp=32"),
    ("fsdp=-1", {"model": "deepseek2-16b", "override": {"d_model": 2080, "kv_rank": 520}}, "fsdp=8,"),
    ("fsdp=-1,tensor=16", {}, "tensor=8"),
    ("data=2,fsdp=-1", {"shard_optimizer": True}, "ZeRO-1"),
    ("stage=4,fsdp=-1", {"microbatches": 4}, "schedule: gpipe"),
    ("stage=4,fsdp=-1", {"microbatches": 4, "schedule": "gpipe", "remat": "none"}, "remat: minimal"),
    ("stage=4,fsdp=-1", {"microbatches": 2, "schedule": "gpipe"}, "the next is 4"),
    ("stage=4,fsdp=-1", {"microbatches": 4, "schedule": "gpipe", "model": "deepseek2-16b"}, "stage=2"),
    ("stage=2,fsdp=-1", {"microbatches": 2, "schedule": "gpipe", "model": "gpt-oss-20b"}, "alternate"),
    ("data=2,stage=2,fsdp=-1", {"microbatches": 2, "schedule": "gpipe"}, "stage, data, fsdp"),
    ("fsdp=-1,context=16", {"context_method": "ulysses"}, "8 KV heads"),
    ("fsdp=-1,context=2", {"context_method": "ring", "model": "gemma4-31b"}, "all_gather"),
    ("fsdp=-1,expert=8", {"model": "mixtral-8x7b", "expert_chunks": 2}, "expert_method: ring"),
    ("fsdp=-1", {"model": "gemma4-e2b"}, "scan_layers: false"),
    ("fsdp=-1", {"model": "gemma3-4b", "remat_layers": 1}, "remat_layers: 6"),
    ("fsdp=-1", {"sequence": 1000}, "the next is 1024"),
    ("fsdp=-1", {"sequence": 1536, "kernels": {"attention_block": 1024}}, "blocks of 768"),
    ("fsdp=-1", {"optimizer": "lion", "weight_gather": "fp8"}, "also:"),
    ("fsdp=-1", {"model": "palm-8b"}, "decoder blocks"),
    ("fsdp=-1", {"phase": "prefill"}, "training step"),
])
def test_what_maxtext_would_not_run_is_refused_with_the_nearest_that_it_would(podsim, mesh, work, words):
    podsim.write("s.yaml", scenario(mesh, **{"model": "llama3.1-8b"} | work))
    refusal = podsim("convert", "s.yaml", "--to", "launch", "-o", "run.sh", status=2).stderr
    assert refusal.startswith("s.yaml:1:") and words in refusal
    assert not (podsim.folder / "run.sh").exists()


def test_a_shell_passes_a_launchs_keys_and_flags_on(podsim):
    podsim.write("s.yaml", scenario("tensor=4,fsdp=-1", model="qwen3-8b"))
    script = podsim("convert", "s.yaml", "--to", "launch", "-o", "-").stdout
    python = 'python3() { printf "%s\\n" "$LIBTPU_INIT_ARGS" "$@"; }\n'
    flags, *words = subprocess.check_output(["sh", "-c", python + script, "sh", "mine=1"], text=True).splitlines()
    assert all(flag.startswith("--xla_") for flag in flags.split())
    assert dict(word.split("=", 1) for word in words[3:]) == keys_of(script) | {"mine": "1"}


@pytest.mark.parametrize(
    "model, system", [("gemma3-12b", "v6e-16"), ("qwen3-30b-a3b", "v5p-64"), ("llama2-7b", "v5p-8")]
)
def test_the_winner_of_a_plan_launches(podsim, model, system):
    own = scenario(system={"slice": system, "slices": 2}, model=model, total_tokens=1e11)
    del own["mesh"]
    best = podsim.json("plan", podsim.write("s.yaml", own), "--launch", "run.sh")["candidates"][0]
    got = podsim.summary(
        {"system": yaml.safe_load(best["scenario"])["system"], "workload": {"launch": {"path": "run.sh"}}}
    )
    assert [got[key] for key in FIGURES] == approx([best[key] for key in FIGURES], rel=0.01)


def test_a_plan_keeps_what_a_launch_chose_and_tells_what_it_ignores(podsim):
    command = (
        "python3 -m MaxText.train model_name=qwen3-0.6b max_target_length=8192 num_vocab_tiling=1 dropout_rate=0.1"
    )
    own = {"system": {"slice": "v5p-8"}, "workload": {"launch": {"command": command}}}
    best = podsim.json("plan", podsim.write("s.yaml", own))["candidates"][0]
    assert "logit_tiles:" not in best["choices"] and "dropout_rate" in " ".join(best["warnings"])


@pytest.mark.parametrize("model", ["qwen3.5-9b", "gemma3-4b", "gemma4-e2b"])
def test_a_plan_gives_a_model_its_own_checkpoints(podsim, model):
    work = {"model": model, "batch": 4, "sequence": 256, "remat": "full"}
    podsim.write("s.yaml", {"system": {"slice": "v5p-8"}, "mesh": "fsdp=4", "workload": {"transformer": work}})
    podsim("plan", "s.yaml", "--launch", "run.sh")
    assert keys_of((podsim.folder / "run.sh").read_text())["model_name"] == model


@pytest.mark.parametrize("command", [("convert", "--to", "launch", "-o"), ("plan", "--launch")])
def test_a_fine_tune_stays_one_and_its_other_keys_are_named(podsim, command):
    keys = "model_name=qwen3-0.6b per_device_batch_size=1 max_target_length=512 learning_rate=1e-6"
    script = podsim.write("in.sh", f"python3 -m maxtext.trainers.post_train.sft.train_sft sft.yml {keys}")
    podsim.write("s.yaml", {"system": {"slice": "v5p-8"}, "workload": {"launch": {"path": script}}})
    assert "pass these on to it: learning_rate" in podsim(command[0], "s.yaml", *command[1:], "out.sh").stderr
    assert "train_sft src/maxtext/configs/post_train/sft.yml" in (podsim.folder / "out.sh").read_text()


@pytest.mark.parametrize("command", [("convert", "--to", "launch", "-o"), ("plan", "--launch")])
def test_a_job_that_cannot_fit_has_no_launch(podsim, command):
    podsim.write("s.yaml", scenario(system={"slice": "v5e-4"}, model="llama3-70b"))
    podsim(command[0], "s.yaml", *command[1:], "out.sh", status=2)
    assert not (podsim.folder / "out.sh").exists()


def test_a_period_that_rests_on_other_storage_is_warned_of(podsim):
    checkpoints = {"storage_bandwidth": "1 GB/s", "every_steps": 2}
    podsim.write("s.yaml", scenario(model="llama3-70b", total_tokens=1e10, checkpoints=checkpoints))
    assert "default storage" in podsim("convert", "s.yaml", "--to", "launch", "-o", "-").stderr


def test_slices_whose_batches_grow_with_them_are_ranked_by_the_token(podsim):
    command = "python3 -m MaxText.train model_name=qwen3-0.6b per_device_batch_size=2 remat_policy=full steps=100"
    own = {
        "system": {"chip": "v6e"},
        "plan": {"min_chips": 4, "max_chips": 16},
        "workload": {"launch": {"command": command}},
    }
    best = podsim.json("plan", podsim.write("s.yaml", own))["candidates"][0]
    assert (best["chips"], best["batch"]) == (16, 32)


def test_a_launch_names_the_shape_of_a_topology(podsim):
    system = {"chip": "v5p", "topology": {"hyperx": {"shape": "2x4"}}}
    podsim.write("s.yaml", scenario(system=system, model="llama3-8b", batch=8, sequence=1024))
    assert "For 1 slice of v5p 2x4x1, where" in podsim("convert", "s.yaml", "--to", "launch", "-o", "-").stdout
