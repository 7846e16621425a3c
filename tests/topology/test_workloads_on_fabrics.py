"""A small instance of each kind of workload, on each family of fabric."""
from pathlib import Path

import pytest

PROFILE = Path(__file__).parents[2] / "scenarios/examples/data/synthetic.xplane.pb.gz"
CHAKRA = Path(__file__).parents[1] / "models/workloads/hlo/trace_cases/chakra_group_zero/pairs.0.et"
RING = [{"from": chip, "to": (chip + 1) % 8} for chip in range(8)]

# Each system, with its count of devices.
FABRICS = {
    "torus": ({"slice": "v5p-128"}, 64),
    "mesh": ({"slice": "v5e-8"}, 8),
    "twisted": ({"chip": "v5p", "shape": "4x4x8", "twisted": True}, 128),
    "two_devices_a_chip": ({"chip": "tpu7x", "shape": "2x2x1"}, 8),
    "tpu8i": ({"chip": "tpu8i", "shape": "8"}, 16),
    "boardfly": ({"chip": "v5p", "topology": {"boardfly": {"chips": 64}}}, 64),
    "hyperx": ({"chip": "v5p", "topology": {"hyperx": {"shape": "2x4"}}}, 8),
    "dragonfly": ({"chip": "v5p", "topology": {"dragonfly": {"groups": 2, "group_size": 4}}}, 8),
    "fat_tree": ({"chip": "v5p", "topology": {"fat_tree": {"leaves": 2, "chips_per_leaf": 4}}}, 8),
    "cable_table": ({"chip": "v5p", "topology": {"path": "star.csv"}}, 8),
    "links": ({"chip": "v5p", "links": RING}, 8),
    "slices": ({"slice": "v5e-4", "slices": 2}, 8),
    "slices_of_a_graph": ({"chip": "v5p", "topology": {"hyperx": {"shape": "2x2"}}, "slices": 2}, 8),
    "switched_hosts": ({"chip": "h100", "shape": "16"}, 16),
    "pcie_hosts": ({"chip": "v4i", "shape": "8"}, 8),
}

MODEL = {"model": "llama3-8b", "override": {"layers": 2}}
MAXTEXT_KEYS = {"base_num_decoder_layers": 2, "per_device_batch_size": 1, "max_target_length": 256}
COLLECTIVE = {"kind": "all_reduce", "size": "1 MB"}
SAMPLES = {"prompts": 64, "generations": 2, "input_tokens": 64, "output_tokens": 8}
JOB = {"box": {"shape": "2"}, "workload": {"collective": COLLECTIVE}}

WORKLOADS = {
    "collective": {"collective": {"kind": "all_to_all", "size": "1 MB"}},
    "traffic": {"traffic": {"pattern": "uniform", "size": "1 MB", "load": 0.2, "duration": "100 us"}},
    "program": {"program": {"ops": [{"matmul": {"m": 512, "k": 512, "n": 512}}, {"collective": COLLECTIVE}]}},
    "hlo": {"hlo": {"path": "sum.hlo"}},
    "chakra": {"chakra": {"path": "trace"}},
    "transformer": {"transformer": MODEL | {"batch_per_device": 1, "sequence": 256}},
    "unet": {"diffusion": {"model": "sdxl-base", "batch_per_device": 1, "steps": 1}},
    "diffusion_transformer": {"diffusion": {"model": "flux.1-schnell", "batch_per_device": 1, "steps": 1}},
    "network": {"network": {"phase": "train", "batch": 1024, "layers": [{"dense": {"inputs": 64, "outputs": 64}}]}},
    "serving": {"serving": MODEL | {"concurrency": 4, "requests": 8, "input_tokens": 64, "output_tokens": 8}},
    "profile": {"profile": {"path": str(PROFILE)}},
    "rl_on_shared_chips": {"rl": MODEL | SAMPLES},
    "rl_on_split_chips": {"rl": MODEL | SAMPLES | {"sampler_share": 0.5}},
    "maxtext": {"maxtext": {"set": MAXTEXT_KEYS}},
    "launch": {"launch": {"command": "python3 -m maxtext.trainers.pre_train.train base.yml "
                          + " ".join(f"{key}={value}" for key, value in MAXTEXT_KEYS.items())}},
    "jobs": {"jobs": [JOB]},
}
FLEET = {"fleet": {"horizon": "1 day", "seeds": 2, "jobs": [{"shape": "4x4x4"}]}}


def write_inputs(podsim, devices):
    podsim.write("star.csv", "from,to\n" + "".join(f"{chip},hub\n" for chip in range(8)))
    podsim.write("sum.hlo", f"""HloModule m, num_partitions={devices}
        sum {{
          a = f32[] parameter(0)
          b = f32[] parameter(1)
          ROOT c = f32[] add(a, b)
        }}
        ENTRY main_spmd {{
          x = f32[1000] parameter(0)
          ROOT y = f32[1000] all-reduce(x), channel_id=1, replica_groups=[1,{devices}]<=[{devices}],
            use_global_device_ids=true, to_apply=sum
        }}""")
    for rank in range(devices):
        podsim.write(f"trace.{rank}.et", CHAKRA.read_bytes())


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("fabric", FABRICS)
def test_a_workload_runs_on_a_fabric(podsim, fabric, workload):
    system, devices = FABRICS[fabric]
    write_inputs(podsim, devices)
    summary = podsim.summary({"system": system, "workload": WORKLOADS[workload]})
    assert summary["devices"] == devices and summary["time_s"] > 0


@pytest.mark.parametrize("fabric", FABRICS)
def test_a_fleet_needs_one_pod_of_whole_cubes(podsim, fabric):
    system, devices = FABRICS[fabric]
    write_inputs(podsim, devices)
    scenario = podsim.write("s.yaml", {"system": system, "workload": FLEET})
    if fabric in ("torus", "twisted"):
        podsim("run", scenario, "--no-timeline")
    else:
        assert "one pod of whole cubes" in podsim("run", scenario, "--no-timeline", status=2).stderr
