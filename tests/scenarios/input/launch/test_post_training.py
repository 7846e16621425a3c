"""MaxText's trainers for reinforcement learning, preferences and distillation."""
import pytest
import yaml
from pytest import approx

TRAINERS = "python3 -m maxtext.trainers.post_train."
RL = TRAINERS + "rl.train_rl model_name=qwen3-0.6b batch_size=16 rl.num_generations=4 "
SYSTEM = {"slice": "v5p-16"}


def read(podsim, command, system=SYSTEM, **more):
    own = {"system": system, "workload": {"launch": {"command": command} | more}}
    return yaml.safe_load(podsim("check", podsim.write("s.yaml", own)).stdout)["workload"]


@pytest.mark.parametrize("keys, fields", [
    ("", {"prompts": 16, "generations": 4, "input_tokens": 256, "max_output_tokens": 768, "sampler_share": 0.5,
          "steps": 4, "sampler_calls": 1, "reference": True}),
    ("trainer_devices_fraction=1 sampler_devices_fraction=1 rl.grpo_beta=0", {"sampler_share": 0, "reference": False}),
    ("use_pathways=false train_micro_batch_size=4", {"sampler_share": 0, "sampler_calls": 4}),
    ("rl.use_agentic_rollout=true rl.off_policy_steps=1", {"staleness": 1}),
    ("max_seq_token_per_tpu=4096 rl.num_iterations=2", {"packing": True, "iterations": 2}),
])
def test_the_keys_of_train_rl_become_a_step(podsim, keys, fields):
    got = read(podsim, RL + keys)["rl"]
    assert {key: got[key] for key in fields} == fields
    assert (got["trainer"]["weights"], got["trainer"]["flash_attention"]) == ("bf16", False)


def test_roles_may_have_whole_slices_and_the_scenario_gives_the_lengths(podsim):
    keys = "num_trainer_slices=1 num_samplers_slices=3 rollout_tensor_parallelism=4"
    got = read(podsim, RL + keys, SYSTEM | {"slices": 4}, rl={"output_tokens": 100})["rl"]
    assert (got["sampler_share"], got["output_tokens"], got["max_output_tokens"]) == (0.75, 100, 768)
    assert (got["sampler"]["mesh"], got["sampler"]["max_model_len"]) == ("data=-1,tensor=4", 1280)


def test_a_config_gives_what_its_command_does(podsim):
    podsim.write("mine.yml", {"base_config": "rl.yml", "model_name": "qwen3-0.6b", "batch_size": 16,
                              "rl": {"num_generations": 4}})
    times = [podsim.summary({"system": SYSTEM, "workload": work})["time_s"]
             for work in ({"maxtext": {"path": "mine.yml"}}, {"launch": {"command": RL}})]
    assert times[0] == approx(times[1], rel=0.01)


@pytest.mark.parametrize("command, teacher, sequences", [
    ("dpo.train_dpo", "qwen3-0.6b", 4),
    ("dpo.train_dpo model_name=qwen3-0.6b dpo.algo=orpo", None, 4),
    ("distillation.train_distill student_overrides.model_name=qwen3-0.6b teacher_overrides.model_name=qwen3-4b",
     "qwen3-4b", 2),
    ("distillation.train_distill student_overrides.model_name=qwen3-0.6b offline_data_dir=gs://logits", None, 2),
])
def test_preferences_and_distillation_have_a_frozen_model(podsim, command, teacher, sequences):
    got = read(podsim, TRAINERS + command)["transformer"]
    assert (got["model"], got.get("teacher"), got["batch_per_device"]) == ("qwen3-0.6b", teacher, sequences)


@pytest.mark.parametrize("key", ["batch_size=64", "rl.num_generations=4"])
def test_pre_training_stays_pre_training(podsim, key):
    assert "transformer" in read(podsim, "python3 -m maxtext.trainers.pre_train.train model_name=qwen3-0.6b " + key)


def test_a_teacher_adds_its_weights_and_its_forward_pass(podsim):
    def run(**more):
        work = {"model": "qwen3-0.6b", "batch": 8, "sequence": 1024, "weights": "bf16", "flash_attention": False} | more
        return podsim.summary({"system": SYSTEM, "mesh": "fsdp=-1", "workload": {"transformer": work}})

    plain, taught, teacher = run(), run(teacher="qwen3-4b"), run(model="qwen3-4b", phase="forward")
    one_hot = 2 * 8 * 1024 * (151936 / 8) * 2560  # In training, a device multiplies by its own rows of the embedding.
    assert taught["matmul_flops"] == approx(plain["matmul_flops"] + teacher["matmul_flops"] + one_hot)
    assert taught["mfu"] * taught["time_s"] == approx(sum(own["mfu"] * own["time_s"] for own in (plain, teacher)))
    assert taught["hbm_peak_split"]["optimizer"] == plain["hbm_peak_split"]["optimizer"]
    assert taught["hbm_peak_split"]["weights"] >= (plain["parameters"] + teacher["parameters"]) * 2 / 8


@pytest.mark.parametrize("command, words", [
    (RL + "sampler_devices_fraction=0.25", "add up to 1"),
    (RL + "num_trainer_slices=1 num_samplers_slices=1", "the system has 1"),
    (RL + "train_micro_batch_size=5", "does not divide"),
    (RL + "max_target_length=256", "no room for an answer"),
    (TRAINERS + "distillation.train_distill student_overrides.model_name=qwen3-0.6b", "one tokenizer"),
])
def test_what_cannot_run_is_refused(podsim, command, words):
    own = {"system": SYSTEM, "workload": {"launch": {"command": command}}}
    assert words in podsim.refusal(own, "check")
