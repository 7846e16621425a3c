"""The same three requests, in each form of log. All data here is made up."""
import json

import h5py
import pytest

REQUESTS = [(0, 1100, 10), (1.5, 1300, 4), (2, 600, 7)]


def table(header, row):
    return "\n".join([header, *(row(*request) for request in REQUESTS)]) + "\n"


def mooncake(seconds, inputs, outputs):
    ids = [0, 1, inputs][: inputs // 512] + [inputs + 1]
    return json.dumps({"timestamp": 1000 * seconds, "input_length": inputs, "output_length": outputs, "hash_ids": ids})


BENCHMARK = {"request_rate": "inf", "max_concurrency": None, "completed": 3, "errors": ["", "", "", "timeout"]}
BENCHMARK |= {"input_lens": [1100, 1300, 600, 9], "output_lens": [10, 4, 7, 2]}
LOGS = {
    "azure": table(
        "TIMESTAMP,ContextTokens,GeneratedTokens", lambda s, i, o: f"2023-12-31 23:59:{50 + s:010.7f},{i},{o}"
    ),
    "zones": "timestamp,input_tokens,output_tokens\n2024-02-29T23:59:59Z,1100,10\n"
    "2024-03-01 01:00:00.5+01:00,1300,4\n2024-03-01 00:00:01+00:00,600,7\n",
    "burstgpt": table(
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n4,GPT-4,80,0,80,API log",
        lambda s, i, o: f"{5 + s},ChatGPT,{i},{o},{i + o},Conversation log",
    ),
    "vidur": table("arrived_at,num_prefill_tokens,num_decode_tokens", lambda s, i, o: f"{s},{i},{o}"),
    "epoch": table("arrival_s,input_tokens,output_tokens", lambda s, i, o: f"{1.7e9 + s},{i},{o}"),
    "epoch in ms": table("timestamp;input_tokens;output_tokens", lambda s, i, o: f"{1.7e12 + 1000 * s:.0f};{i};{o}"),
    "unsorted": "arrival_s,input_tokens,output_tokens\n12,600,7\n10,1100,10\n11.5,1300,4\n",
    "mooncake": table("", mooncake),
    "vllm": json.dumps(BENCHMARK | {"start_times": [77, 78.5, 79, 80]}, indent=1),
}


def scenario(podsim, log, **fields):
    work = {"model": "gemma-2b", "path": podsim.write("log", log)} | fields
    return podsim.write("s.yaml", {"system": {"slice": "v6e-1"}, "workload": {"serving": work}})


def serve(podsim, log, **fields):
    summary = podsim.json("run", scenario(podsim, log, **fields), "-o", "s.h5")
    with h5py.File(podsim.folder / "s.h5") as file:
        columns = [file["requests/arrival_ps"][:] / 1e12, file["requests/input_tokens"], file["requests/output_tokens"]]
        return list(zip(*columns)), summary


@pytest.mark.parametrize("form", LOGS)
def test_each_form_gives_the_same_requests(podsim, form):
    requests, summary = serve(podsim, LOGS[form])
    assert requests == REQUESTS
    assert any("1 failed request" in warning for warning in summary["warnings"]) == (form in ("burstgpt", "vllm"))


def test_a_log_is_rescaled_or_cut_short(podsim):
    assert [seconds for seconds, _, _ in serve(podsim, LOGS["azure"], requests_per_s=4)[0]] == [0, 0.375, 0.5]
    assert serve(podsim, LOGS["azure"], requests=2)[0] == REQUESTS[:2]


def test_equal_ids_are_an_equal_prefix(podsim):
    assert serve(podsim, LOGS["mooncake"], prefix_cache=True)[1]["serving"]["prefix_hit_rate"] == (1024 + 512) / 3000


def test_a_benchmark_without_times_arrives_as_it_was_run(podsim):
    assert [seconds for seconds, _, _ in serve(podsim, json.dumps(BENCHMARK))[0]] == [0, 0, 0]
    totals = {"completed": 4, "total_input_tokens": 400, "total_output_tokens": 40, "max_concurrency": 1}
    requests, summary = serve(podsim, json.dumps(totals))
    assert [request[1:] for request in requests] == [(100, 10)] * 4 and summary["serving"]["mean_batch"] == 1


@pytest.mark.parametrize(
    "log, words",
    [
        ("num_prefill_tokens,num_decode_tokens\n5,5\n", "give `requests_per_s` or `concurrency`"),
        ("timestamp,input_tokens,output_tokens\n01/02/2024 10:00,5,5\n", "log:2:1: error"),
        ("arrival_s,input_tokens,output_tokens\n#DIV/0!,5,5\n1,5,5\n", "#DIV/0!"),
        ("arrival_s,input_tokens,output_tokens\n0,5,5\n1e7,5,5\n", "to rescale it"),
        ("arrival_s,input_tokens,output_tokens\n0,5,0\n", "no requests"),
        (mooncake(0, 600, 1) + '\n{"timestamp": 1, "input_length": 5}', "log:2:1: error: `output_length` is missing"),
        (mooncake(0, 600, 1) + '\n{"timestamp": 1, "inp', "log:2:1: error: this is no valid JSON"),
        (json.dumps(BENCHMARK | {"output_lens": [1]}), "differ in length"),
    ],
)
def test_a_log_that_cannot_be_read_says_why(podsim, log, words):
    assert words in podsim("run", scenario(podsim, log), "--no-timeline", status=2).stderr
