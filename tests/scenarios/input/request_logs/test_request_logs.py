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
    "json in seconds": table("", lambda s, i, o: json.dumps({"timestamp": s, "input_length": i, "output_length": o})),
    "json since 1970": table(
        "", lambda s, i, o: json.dumps({"timestamp": 1.7e9 + s, "input_tokens": i, "output_tokens": o})
    ),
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
    summary = serve(podsim, LOGS["mooncake"], prefix_cache=True)[1]
    assert summary["serving"]["prefix_hit_rate"] == (1024 + 512) / 3000 and "timestamp" not in str(summary["warnings"])


def test_a_benchmark_without_times_arrives_as_it_was_run(podsim):
    assert [seconds for seconds, _, _ in serve(podsim, json.dumps(BENCHMARK))[0]] == [0, 0, 0]
    totals = {"completed": 4, "total_input_tokens": 400, "total_output_tokens": 40, "max_concurrency": 1}
    requests, summary = serve(podsim, json.dumps(totals))
    assert [request[1:] for request in requests] == [(100, 10)] * 4 and summary["serving"]["mean_batch"] == 1


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


@pytest.mark.parametrize(
    "fields, gap, is_doubtful",
    [
        ({"input_length": 600, "hash_ids": [1, 2]}, 0.002, True),
        ({"input_length": 600}, 0.002, True),
        ({"input_tokens": 600}, 2, True),
        ({"input_length": 600, "chat_id": 1}, 2, False),
    ],
)
def test_a_whole_timestamp_is_milliseconds_only_in_mooncakes_form(podsim, fields, gap, is_doubtful):
    requests, summary = serve(podsim, lines(*({"timestamp": time, "output_length": 1} | fields for time in (0, 2))))
    assert requests[1][0] == gap and ("`timestamp` is taken" in str(summary["warnings"])) == is_doubtful


def test_small_blocks_match_only_from_the_start(podsim):
    ids = [[1, 2, 3, 4, 5], [1, 2, 6, 4, 5], [7, 2, 3, 4, 5]]
    log = lines(*({"input_length": 80, "output_length": 1, "hash_ids": own} for own in ids))
    assert serve(podsim, log, concurrency=1, max_model_len=256)[1]["serving"]["prefix_hit_rate"] == 32 / 240


def test_an_agents_turns_follow_each_other_and_share_ids_only_among_themselves(podsim):
    def turn(blocks, **more):
        return {"in": 64 * blocks, "out": 1, "hash_ids": list(range(blocks))} | more

    agent = {"block_size": 64, "requests": [turn(4), {"requests": [turn(5, think_time=7)]}, turn(6, think_time=3)]}
    requests, summary = serve(podsim, lines(agent, agent), concurrency=1, server={"page_tokens": 64})
    assert [round(seconds) for seconds, _, _ in requests] == [0, 7, 10, 10, 17, 20]
    assert summary["serving"]["prefix_hit_rate"] == (4 + 5) / (4 + 5 + 6)


def test_a_benchmarks_whole_load_is_kept(podsim):
    totals = {"completed": 9, "total_input_tokens": 900, "total_output_tokens": 90, "note": "NaN, Infinity"}
    ramp = {"ramp_up_strategy": "exponential", "ramp_up_start_rps": 1, "ramp_up_end_rps": 8}
    log = lines(
        totals,
        totals | ramp | {"request_rate": float("inf"), "burstiness": 0.5, "max_concurrency": 2, "std": float("nan")},
    )
    requests, summary = serve(podsim, log)
    load = {"requests_per_s": 8, "ramp": {"from": 1, "shape": "exponential"}, "burstiness": 0.5, "concurrency": 2}
    assert requests == serve(podsim, json.dumps(totals), **load)[0]
    assert "2 benchmarks' results, and the last is read" in str(summary["warnings"])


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
        (json.dumps([{"id": "a", "conversations": [{"from": "human", "value": "hi"}]}]), "need a tokeniser"),
        (json.dumps(BENCHMARK | {"output_lens": [1]}), "differ in length"),
    ],
)
def test_a_log_that_cannot_be_read_says_why(podsim, log, words):
    assert words in podsim("run", scenario(podsim, log), "--no-timeline", status=2).stderr


def with_prompts(prompts, place=3, end="\n"):
    rows = [["arrival_s", "input_tokens", "output_tokens"], *(list(map(str, request)) for request in REQUESTS)]
    return "".join(",".join(row[:place] + [text] + row[place:]) + end for row, text in zip(rows, ["prompt", *prompts]))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    "prompts, line",
    [
        (['"To be or not', "hello", 'say "hi" to me'], 2),
        (['"To be, or not', "hello", 'a nail of 5"'], 2),
        (["hello", '"', '"'], 3),
        (['"To be or not', '"two\nlines"', "hello"], 2),
        (["hello", "hello", '"To be or not'], 4),
    ],
)
def test_a_stray_quote_is_refused_at_its_line(podsim, prompts, line, place, end):
    error = podsim("run", scenario(podsim, with_prompts(prompts, place, end)), "--no-timeline", status=2).stderr
    assert f"log:{line}:" in error and "remove the quote" in error


@pytest.mark.parametrize("rows", ['0,100,10,"a\n1,200,10,b', '0,100,10,"a\n1,200,10', '# so,"far\n1,200,10,b'])
def test_a_quote_that_closes_in_a_comment_hides_no_rows(podsim, rows):
    log = f'arrival_s,input_tokens,output_tokens,note\n{rows}\n# end"\n3,1,1,d\n'
    error = podsim("run", scenario(podsim, log), "--no-timeline", status=2).stderr
    assert "log:2:" in error and "remove the quote" in error


def test_a_quote_in_a_comment_hides_no_rows(podsim):
    log = with_prompts(["hello", 'a nail of 5"', "hello"]).replace("\n", '\n# so far,"so good\n', 1)
    assert "log:2:10: error: this quote" in podsim("run", scenario(podsim, log), "--no-timeline", status=2).stderr


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    "prompt",
    [
        '"Dear Sir,\n\nsay ""hi"", please\n"',
        '"Sum these:\n1,2,3,4\n5,6,7,8\nThanks"',
        '"Go on:\n1, 2, 3, 4, 5"',
        '"Buy\n1 apple, 2 pears, 3 plums, and milk"',
        '"\n1,2,3,4\n"',
        '"# A heading\nand text"',
        '"Text,\nmore text\n# and a heading"',
        '"Well, well" she said',
        'a nail of 5"',
    ],
)
def test_prompts_may_hold_lines_and_quotes(podsim, prompt, place):
    assert serve(podsim, with_prompts([prompt] * 3, place))[0] == REQUESTS


def at_times(times, header="timestamp,input_tokens,output_tokens"):
    return "\n".join([header, *(f"{time},5,5" for time in times)])


@pytest.mark.parametrize(
    "log",
    [
        at_times([45678.5, 45678.50002]),
        at_times([45678, 45679]),
        at_times([45678.5, 0]),
        at_times([45678.5, "2025-01-21 12:00:01"]),
        at_times([45678.5, 45678.6], "Timestamp,Request tokens,Response tokens"),
        "arrived_at;input_tokens;output_tokens\n45678,5;5;5\n",
        "\n" + mooncake(45.6785, 600, 1),
    ],
)
def test_serial_dates_are_refused(podsim, log):
    error = podsim("run", scenario(podsim, log, requests_per_s=1), "--no-timeline", status=2).stderr
    assert "log:2:" in error and "serial date" in error and "`arrival_s`" in error


@pytest.mark.parametrize(
    "log, gap",
    [
        (at_times([45678.5, 45680], "arrival_s,input_tokens,output_tokens"), 1.5),
        (at_times(["45678.5 s", "45680 s"]), 1.5),
        (at_times([36525, 36526.5]), 1.5),
        (at_times([45678, 45680], "Timestamp,Request tokens,Response tokens"), 2),
        (mooncake(45, 600, 1) + "\n" + mooncake(46.5, 600, 1), 1.5),
    ],
)
def test_seconds_of_that_size_are_read_where_the_log_shows_it(podsim, log, gap):
    assert [seconds for seconds, _, _ in serve(podsim, log)[0]] == [0, gap]


def test_times_that_a_spreadsheet_rounded_are_refused(podsim):
    log = at_times(["1.70016E+12", "1.70016E+12"])
    assert "has rounded" in podsim("run", scenario(podsim, log), "--no-timeline", status=2).stderr
