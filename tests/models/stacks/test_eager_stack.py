"""An eager stack fuses no kernels."""


def test_an_eager_stack_moves_more_bytes_for_the_same_flops(podsim):
    work = {"transformer": {"model": "bert-base", "phase": "forward", "batch": 8, "sequence": 384, "precision": "f16"}}
    scenario = {"system": {"chip": "t4", "shape": "1"}, "workload": work}
    compiled = podsim.summary(scenario)
    eager = podsim.summary(scenario | {"stack": podsim.write("eager.yaml", {"fuse": False})})
    dispatched = podsim.summary(scenario | {"stack": podsim.write("dispatched.yaml", {"dispatch_time": "1 ns"})})

    def hbm_seconds(run):
        return run["utilization"]["hbm_bandwidth"] * run["time_s"]

    # At the least, each layer's activation function now reads and writes 8 x 384 x 3072 numbers, at 320 GB/s or less.
    assert hbm_seconds(eager) - hbm_seconds(compiled) > 12 * 2 * 8 * 384 * 3072 * 2 / 320e9
    assert eager["matmul_flops"] == compiled["matmul_flops"]
    assert abs(hbm_seconds(dispatched) / hbm_seconds(compiled) - 1) < 1e-6
