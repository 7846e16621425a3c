def test_a_chain_of_ops_past_the_limit_and_the_kept_spans_is_refused_before_it_runs(podsim):
    ops = [{"to_host": 1, "async": True}, {"repeat": {"times": 20_000_000 + 1000 + 1, "ops": [{"delay": "1 us"}]}}]
    scenario = {"system": {"slice": "v6e-1"}, "options": {"max_spans": 1000},
                "workload": {"program": {"ops": ops}}}
    assert "critical paths pass the limit" in podsim("run", podsim.write("s.yaml", scenario), status=2).stderr
