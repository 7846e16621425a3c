"""Jobs that wait for one another, and servers among them."""
import pytest
from pytest import approx

SYSTEM = {"slice": "v6e-4", "slices": 3}
SERVER = {"model": "qwen3-0.6b", "requests": 16, "concurrency": 1, "input_tokens": 4000, "output_tokens": 8}


def job(name, slices, *ops, **more):
    return {"name": name, "slices": slices, "workload": {"program": {"ops": list(ops)}}} | more


def server(**more):
    return {"name": "serve", "slices": [0], "mesh": "tensor=4", "workload": {"serving": SERVER}} | more


def run(podsim, *jobs, system=SYSTEM):
    return podsim.summary({"system": system, "workload": {"jobs": list(jobs)}})


def test_a_job_starts_at_the_later_of_its_time_and_the_end_of_those_that_it_follows(podsim):
    first = job("a", [0], {"delay": "2 s"})
    got = run(podsim, first, job("b", [1], {"delay": "1 s"}, after=["a"], start="1 s"),
              job("c", [2], {"delay": "1 s"}, after=["a", "b"], start="5 s"))
    assert [(own["start_s"], own["time_s"]) for own in got["jobs"]] == [(0, 2), (2, 1), (5, 1)] and got["time_s"] == 6


def test_a_server_takes_what_it_does_alone_whenever_it_starts(podsim):
    want = podsim.summary({"system": {"slice": "v6e-4"}, "mesh": "tensor=4", "workload": {"serving": SERVER}})
    got = run(podsim, job("a", [1], {"delay": "2 s"}), server(after=["a"]))
    assert got["time_s"] == approx(2 + want["time_s"])
    assert got["jobs"][1]["serving"]["first_token"] == approx(want["serving"]["first_token"])


def test_a_program_may_take_a_servers_requests_in_parts(podsim):
    trips = {"times": 4, "ops": [{"wait_for_job": {"job": "serve", "parts": 4}}, {"delay": "1 s"}]}
    got = run(podsim, server(), job("b", [1], {"repeat": trips}))
    assert got["time_s"] == approx(got["jobs"][0]["time_s"] / 4 + 4, rel=1e-3)


def test_caches_contend_with_another_jobs_collective(podsim):
    system = {"slice": "v6e-4", "slices": 4, "dcn_core": "10 GB/s"}
    apart = server(slices=[0, 1], dcn_mesh="data=2", workload={"serving": SERVER | {"prefill_replicas": 1}})
    busy = {"name": "b", "slices": [2, 3], "workload": {"collective": {"kind": "all_reduce", "size": "50 GB"}}}
    quiet, crowded = run(podsim, apart, system=system), run(podsim, apart, busy, system=system)
    assert crowded["jobs"][0]["time_s"] > 1.1 * quiet["jobs"][0]["time_s"]
    assert crowded["jobs"][1]["time_s"] > run(podsim, busy, system=system)["time_s"]


@pytest.mark.parametrize("jobs, status, words", [
    ([job("a", [0], after=["b"]), job("b", [1])], 2, "no job before this one"),
    ([job("a", [0], {"wait_for_job": {"job": "c"}}), job("b", [1])], 2, 'there is no job "c"'),
    ([job("a", [0], {"wait_for_job": {"job": "b"}}), job("b", [1], after=["a"])], 3, "waits for"),
])
def test_a_wait_that_cannot_end_is_refused(podsim, jobs, status, words):
    own = podsim.write("s.yaml", {"system": SYSTEM, "workload": {"jobs": jobs}})
    assert words in podsim("run", own, "--no-timeline", status=status).stderr
