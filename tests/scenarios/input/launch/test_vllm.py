"""vLLM's commands, in and out."""
import json
import random
import subprocess

import pytest
import yaml
from pytest import approx

LLAMA = "vllm serve meta-llama/Llama-3.1-8B-Instruct -tp 8"
EXPERTS = "vllm serve Qwen/Qwen3-30B-A3B-Instruct-2507-FP8 --max-model-len 2K -tp 8"
LOAD = "\nvllm bench serve --num-prompts 4"


def launch(command, **more):
    return {"system": {"slice": "v6e-8"}, "workload": {"launch": {"command": command} | more}}


def read(podsim, command, **more):
    checked = yaml.safe_load(podsim("check", podsim.write("s.yaml", launch(command, **more))).stdout)
    return checked["workload"]["serving"] | {"mesh": checked["mesh"]}


def attention(**more):
    return (
        " --additional-config '"
        + json.dumps({"sharding": {"sharding_strategy": {"enable_dp_attention": True} | more}})
        + "'"
    )


@pytest.mark.parametrize(
    "command, fields",
    [
        (LLAMA, {"model": "llama3.1-8b", "max_model_len": 131072, "mesh": "data=1,tensor=8", "concurrency": 4}),
        (
            LLAMA + " --max_num_seqs=32 --no-enable-prefix-caching --max-model-len 4k &",
            {"max_batch": 32, "prefix_cache": False, "max_model_len": 4000},
        ),
        (
            "M=qwen3-8b\nnohup vllm serve --trust-remote-code $M --api-key $KEY -dp 2 -pp 4 > log 2>&1",
            {"model": "qwen3-8b", "mesh": "data=2,stage=4", "router": "least_loaded"},
        ),
        (
            "python -m vllm.entrypoints.openai.api_server --served-model-name a b --model google/gemma-2-9b -tp 8",
            {"model": "gemma2-9b"},
        ),
        (
            "VLLM_TPU_BUCKET_PADDING_GAP=256 " + LLAMA + " --gpu-memory-utilization 0.95 --block-size 64",
            {"server": {"bucket_gap": 256, "memory_share": 0.95, "page_tokens": 64}},
        ),
        ("ENV MIN_TOKEN_BUCKET=64\nCMD " + LLAMA, {"server": {"least_token_bucket": 64}}),
        (EXPERTS, {"weights": "fp8", "max_model_len": 2048, "mesh": "data=1,tensor=8"}),
        (EXPERTS + " --enable-expert-parallel", {"mesh": "data=1,expert=8", "expert_axis_splits": "tensor"}),
        (
            EXPERTS + " -ep --kv-cache-dtype fp8_e4m3" + attention(),
            {"mesh": "data=1,expert=4,tensor=2", "whole_experts": True},
        ),
        (EXPERTS + attention(attn_dp_size=8), {"mesh": "data=1,expert=8", "whole_experts": False}),
        (LLAMA + " --kv-transfer-config.kv_connector TPUOffloadConnector", {"host_cache_pages": 1024}),
    ],
)
def test_a_servers_flags_become_its_fields(podsim, command, fields):
    assert read(podsim, command + LOAD).items() >= fields.items()


@pytest.mark.parametrize(
    "flags, fields",
    [
        ("--request-rate inf --max-concurrency 2", {"input_tokens": 1024, "output_tokens": 128, "concurrency": 2}),
        (
            "--request-rate 3 --burstiness 0.5 --random-prefix-len 100 --input-len 50",
            {"requests_per_s": 3, "burstiness": 0.5, "input_tokens": 150},
        ),
        ("--temperature 0", {"server": {"sampling_passes": 0}}),
        ("--dataset-name prefix_repetition", {"shared_prefix": {"tokens": 256, "groups": 10}, "input_tokens": 512}),
        (
            "--ramp-up-strategy linear --ramp-up-start-rps 1 --ramp-up-end-rps 5",
            {"ramp": {"from": 1, "shape": "linear"}, "requests_per_s": 5},
        ),
        ("--goodput ttft:500 e2el:9000 --seed 7", {"target": {"first_token": "500 ms"}, "seed": 7}),
    ],
)
def test_a_benchmarks_flags_become_its_load(podsim, flags, fields):
    assert read(podsim, f"{LLAMA}{LOAD} {flags}").items() >= fields.items()


def test_the_scenario_gives_what_no_command_can(podsim):
    beside = {"concurrency": 2, "input_tokens": 9, "output_tokens": 9, "speculation": {"acceptance": 0.5}}
    got = read(
        podsim, LLAMA + """ --speculative-config '{"method": "ngram", "num_speculative_tokens": 3}'""", serving=beside
    )
    assert got["speculation"] == {"tokens": 3, "acceptance": 0.5} and got["server"] == {"overlap_host": False}


def test_a_folder_is_found_beside_the_script(podsim):
    (podsim.folder / "jobs/mine").mkdir(parents=True)
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 2, "num_attention_heads": 8}
    podsim.write(
        "jobs/mine/config.json", sizes | {"model_type": "llama", "vocab_size": 999, "max_position_embeddings": 3000}
    )
    script = podsim.write("jobs/serve.sh", "vllm serve mine -tp 8" + LOAD)
    got = podsim.summary({"system": {"slice": "v6e-8"}, "workload": {"launch": {"path": script}}})
    assert got["serving"]["max_model_len"] == 3000 and got["parameters"] < 1e8
    written = podsim("convert", podsim.write("jobs/s.yaml", server(model="mine/")), "--to", "launch", "-o", "-").stdout
    assert "--max-model-len 3000" in written and f"MODEL={podsim.folder}/jobs/mine" in written


def test_a_server_allows_all_that_its_benchmark_could_draw(podsim):
    scenario = server(input_tokens=30000, length_spread=0.5, shared_prefix={"tokens": 10000}, requests=2, concurrency=1)
    written = podsim("convert", podsim.write("s.yaml", scenario), "--to", "launch", "-o", "-").stdout
    assert f"--max-model-len {10000 + 30000 + 30}" in written and "--random-prefix-len 10000" in written


def test_only_what_may_change_the_cost_is_warned_of_and_no_value_is_shown(podsim):
    command = f"export USE_MOE_EP_KERNEL=1 HF_TOKEN=secret\n{LLAMA}"
    command += f" --port 80 --api-key secret --enable-lora --lora-modules secret{LOAD}"
    done = podsim("run", podsim.write("s.yaml", launch(command)), "-o", "s.h5", "--json")
    assert [text.split(": ")[1] for text in json.loads(done.stdout)["warnings"]] == [
        "--enable-lora, --lora-modules, USE_MOE_EP_KERNEL"
    ]
    assert b"secret" not in (podsim.folder / "s.h5").read_bytes() + podsim("check", "s.yaml").stdout.encode()


@pytest.mark.parametrize(
    "command, words",
    [
        (LLAMA, "has no load"),
        (LOAD, "has no server"),
        (LLAMA + " -tp 4" + LOAD, "uses 4 devices"),
        (LLAMA + LOAD + """ --random-range-ratio '{"input": 0.1}'""", "one spread"),
        (LLAMA + "\n  --max-num-seqs 8" + LOAD, "command:2:3: error: this flag is not part"),
        (LLAMA + " \\\n --max-num-seqs $N" + LOAD, "command:2:17: error: --max-num-seqs depends on $N"),
        (LLAMA + " --max-num-seqs many" + LOAD, "a whole number"),
        (LLAMA + " \\\n --gpu-memory-utilization 92" + LOAD, "command:2:27: error"),
        (LLAMA + " \\\n --max-model-len 1000" + LOAD, "command:2:18: error: the server would refuse"),
        (LLAMA + " $MORE" + LOAD, "depends on $MORE"),
        (LLAMA + " --additional-config '{'" + LOAD, "no JSON object"),
        (LLAMA + " --kv-transfer-config.kv_connector TPUConnector" + LOAD, "`prefill_replicas`"),
        (LLAMA + LOAD + " --dataset-name sharegpt", "need a tokeniser"),
        (LLAMA + LOAD + LOAD, "a second benchmark"),
        ("vllm serve Qwen/Qwen3-8B-AWQ" + LOAD, "config.json"),
    ],
)
def test_a_command_that_cannot_be_known_says_why(podsim, command, words):
    assert words in podsim("run", podsim.write("s.yaml", launch(command)), "--no-timeline", status=2).stderr


def server(mesh="tensor=8", **fields):
    work = {"model": "llama3.1-8b", "requests": 30, "concurrency": 8, "input_tokens": 600, "output_tokens": 20}
    return {"system": {"slice": "v6e-8"}, "mesh": mesh, "workload": {"serving": work | fields}}


@pytest.mark.parametrize("seed", range(12))
def test_a_drawn_server_comes_back_as_it_was_written(podsim, seed):
    draw = random.Random(seed)
    experts = {"model": "qwen3-30b-a3b"}
    mesh, fields = draw.choice(
        [
            ("tensor=8", {}),
            ("data=2,stage=2,tensor=2", {"router": "least_loaded"}),
            ("expert=8", experts),
            ("expert=8", experts | {"expert_axis_splits": "tensor"}),
            ("expert=4,tensor=2", experts | {"whole_experts": True}),
        ]
    )
    for choices in [
        [{"kv_cache": "fp8"}, {"weights": "fp8", "precision": "fp8"}, {"host_cache": "8 GB"}],
        [
            {"max_batch": 4, "max_step_tokens": 512},
            {"max_model_len": 2048},
            {"server": {"memory_share": 0.8, "bucket_gap": 128}},
        ],
        [
            {"length_spread": 0.5},
            {"shared_prefix": {"tokens": 512, "groups": draw.choice([1, 3])}},
            {"requests_per_s": 9, "burstiness": 2},
        ],
    ]:
        fields = fields | draw.choice(choices)
    priced = podsim.summary(server(mesh, **fields))
    podsim("convert", "s.yaml", "--to", "launch", "-o", "serve.sh")
    subprocess.run(["bash", "-n", podsim.folder / "serve.sh"], check=True)
    got = podsim.summary({"system": {"slice": "v6e-8"}, "workload": {"launch": {"path": "serve.sh"}}})
    assert (got["time_s"], got["hbm_peak_bytes"]) == approx((priced["time_s"], priced["hbm_peak_bytes"]), rel=0.01)


@pytest.mark.parametrize("fields", [{"output_tokens": 0}, {"model": "gemma3-4b", "images": 2}])
def test_a_server_of_embeddings_or_images_comes_back_too(podsim, fields):
    priced = podsim.summary(server("data=2,tensor=4", router="least_loaded", **fields))
    podsim("convert", "s.yaml", "--to", "launch", "-o", "serve.sh")
    got = podsim.summary({"system": {"slice": "v6e-8"}, "workload": {"launch": {"path": "serve.sh"}}})
    assert (got["time_s"], got["parameters"]) == approx((priced["time_s"], priced["parameters"]))


def test_a_log_of_prompts_alone_is_embedded(podsim):
    podsim.write("log.csv", "arrival_s,input_tokens\n0,100\n1,300\n")
    got = podsim.summary(launch(LLAMA + " --runner pooling", serving={"path": "log.csv"}))
    assert got["tokens_per_s"] * got["time_s"] == approx(400)


def test_traffic_that_the_benchmark_cannot_send_leaves_only_the_server(podsim):
    done = podsim("convert", podsim.write("s.yaml", server(conversation={"turns": 3})), "--to", "launch", "-o", "-")
    assert "vllm serve" in done.stdout and "bench" not in done.stdout and "only starts the server" in done.stderr


@pytest.mark.parametrize(
    "scenario, words",
    [
        (server("fsdp=8"), "no axis like `fsdp`"),
        (server(weights="int8"), "only from a checkpoint"),
        (server(kv_cache="int8"), "bf16 or fp8"),
        (server(model="llama3-8b", input_tokens=9000), "at most 8192 tokens"),
        (server(override={"layers": 2}), "has none"),
        (server(max_step_tokens=128), "at least `max_batch`"),
        (server("data=2,tensor=4", prefill_replicas=1), "need a proxy"),
        (server("expert=4,tensor=2", model="qwen3-30b-a3b"), "`whole_experts: true`"),
        (server("data=8", max_model_len=131072), "would not start"),
        (server(server={"host_time": "50 ms"}), "with the nearest settings"),
        (server() | {"stack": "sglang-jax"}, "is vLLM's"),
    ],
)
def test_a_server_that_vllm_would_not_run_is_not_written(podsim, scenario, words):
    assert words in podsim("convert", podsim.write("s.yaml", scenario), "--to", "launch", "-o", "x.sh", status=2).stderr
    assert not (podsim.folder / "x.sh").exists()


def test_a_plan_writes_a_server_that_starts_and_has_the_most_headroom_of_its_ties(podsim):
    work = {"model": "llama3.1-8b", "requests_per_s": 1, "requests": 300, "input_tokens": 500, "output_tokens": 20}
    work |= {"target": {"first_token": "1 s"}}
    podsim.write("s.yaml", {"system": {}, "plan": {"chips": ["v5e"], "max_chips": 4}, "workload": {"serving": work}})
    first, *others = podsim.json("plan", "s.yaml", "--launch", "best.sh")["candidates"]
    assert first["chips"] == 4, "on one chip, the weights pass vLLM's share of HBM"
    ties = [other for other in others if other["why"].startswith("a tie")]
    assert ties and all(first["headroom"] >= other["headroom"] for other in ties)
    assert all(flag in (podsim.folder / "best.sh").read_text() for flag in ["--max-model-len 768", "ttft:1000"])


def test_a_plan_tries_experts_over_the_tensor_devices_and_warns_of_what_is_unmeasured(podsim):
    scenario = server("expert=8", model="qwen3-30b-a3b", concurrency=1, requests=2, input_tokens=8000)
    best = podsim.json("plan", podsim.write("s.yaml", scenario))["candidates"][0]
    assert "expert_axis_splits:tensor" in best["choices"] and "no measured server" in str(best["warnings"])
