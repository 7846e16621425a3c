import h5py
import pytest
from pytest import approx

STEP = {"transformer": {"model": "llama3-8b", "override": {"layers": 2}, "batch": 16, "sequence": 1024}}


def across(size):
    return {"collective": {"kind": "all_reduce", "size": size, "axes": "slice"}}


def test_a_job_on_a_slice_of_its_own_runs_as_it_would_alone(podsim):
    alone = podsim.summary({"system": {"slice": "v5e-16"}, "mesh": "fsdp=16", "workload": STEP})
    jobs = [
        {"slices": [0], "mesh": "fsdp=16", "workload": STEP},
        {"slices": [1], "mesh": "fsdp=16", "workload": STEP, "start": "1 s", "name": "late"},
    ]
    both = podsim.summary({"system": {"slice": "v5e-16", "slices": 2}, "workload": {"jobs": jobs}}, "-o", "a.h5")
    assert [job["name"] for job in both["jobs"]] == ["job0", "late"]
    for key in ["time_s", "hbm_peak_bytes", "mfu", "cost_usd"]:
        assert [job[key] for job in both["jobs"]] == approx([alone[key]] * 2, rel=1e-6), key
    assert both["time_s"] == approx(1 + alone["time_s"], rel=1e-6)
    with h5py.File(podsim.folder / "a.h5") as file:
        assert list(file["devices/job"]) == [0] * 16 + [1] * 16


def test_jobs_share_a_core_that_blocks(podsim):
    """Two slices exchange the array both ways, for each of their 16 devices."""
    system = {"slice": "v5e-16", "slices": 4, "ideal": True, "dcn_core": "1 GB/s"}
    jobs = [{"slices": slices, "workload": across("100 MB")} for slices in ([0, 1], [2, 3])]
    for count in (1, 2):
        got = podsim.summary({"system": system, "workload": {"jobs": jobs[:count]}})["jobs"]
        assert [job["time_s"] for job in got] == approx([count * 2 * 16 * 0.1] * count, rel=1e-3)


def test_jobs_in_one_slice_share_the_links_that_both_cross(podsim):
    """On a fat tree with one uplink's worth for each leaf, two jobs that each span both leaves halve it."""
    tree = {"fat_tree": {"leaves": 2, "chips_per_leaf": 4, "oversubscription": 4}}
    exchange = {"collective": {"kind": "all_to_all", "size": "1 GB"}}
    jobs = [{"box": {"origin": [x, 0, 0], "shape": "2x2"}, "workload": exchange} for x in (0, 2)]
    system = {"chip": "v5p", "ideal": True, "topology": tree}
    alone, shared = (
        podsim.summary({"system": system, "workload": {"jobs": some}})["time_s"] for some in (jobs[:1], jobs)
    )
    assert shared == approx(2 * alone, rel=1e-3)


def test_no_chip_is_given_to_two_jobs(podsim):
    scenario = {"system": {"slice": "v5e-16"}, "workload": {"jobs": [{"workload": STEP}, {"workload": STEP}]}}
    assert "job0" in podsim.refusal(scenario)


def test_carbon_has_its_closed_form(podsim):
    figures = {
        "power_idle": "100 W",
        "power_peak": "200 W",
        "host_power": "40 W",
        "network_power": "10 W",
        "embodied_kg": 600,
    }
    site = {"pue": 1.5, "grams_per_kwh": 400, "lifetime_years": 5}
    system = {"slice": "v6e-4", "override": figures, "site": site}
    got = podsim.summary({"system": system, "workload": {"program": {"ops": [{"delay": "10 days"}]}}})
    kwh = 1.5 * 4 * 0.150 * 240
    assert got["site_energy_j"] == approx(kwh * 3.6e6)
    assert got["carbon"] == approx({"operational_kg": 0.4 * kwh, "embodied_kg": 4 * 600 * 10 / (5 * 365.25)}, rel=1e-3)


def test_bits_on_links_cost_energy(podsim):
    def run(picojoules):
        system = {"slice": "v5p-128", "override": {"ici_pj_per_bit": picojoules}}
        return podsim.summary({"system": system, "workload": {"collective": {"kind": "all_reduce", "size": "1 GB"}}})

    free, paid = run(0), run(10)
    assert paid["energy_j"] - free["energy_j"] == approx(8 * paid["link_bytes"] * 10e-12)


@pytest.mark.parametrize("chip, shape", [("tpu8t", "4x4x4"), ("tpu8i", "32")])
def test_a_run_on_provisional_figures_says_so(podsim, chip, shape):
    got = podsim.summary(
        {
            "system": {"chip": chip, "shape": shape},
            "mesh": "fsdp=16,data=-1",
            "workload": {"transformer": STEP["transformer"] | {"batch": 64}},
        }
    )
    assert any("provisional" in warning for warning in got["warnings"])


def test_weights_that_live_on_the_chip_are_not_read_from_hbm(podsim):
    work = {"network": {"batch": 1, "layers": [{"dense": {"inputs": 4096, "outputs": 4096}}]}}

    def hbm_seconds(room):
        system = {"slice": "v5e-1", "ideal": True, "override": {"weight_memory": room}}
        got = podsim.summary({"system": system, "workload": work})
        return got["utilization"]["hbm_bandwidth"] * got["time_s"]

    assert hbm_seconds("64 MiB") < 0.01 * hbm_seconds("1 KiB")


def test_xpks_name_of_a_slice_gives_its_shape(podsim):
    assert podsim.json("topology", "tpu7x-4x4x8")["chips"] == 128


@pytest.mark.parametrize(
    "chip, watts, grams", [("v5e", 146, 7.6), ("v6e", 272, 13.2), ("v4", 292, 13.2), ("v5p", 544, 20.9)]
)
def test_carbon_agrees_with_googles_study(podsim, chip, watts, grams):
    """From arXiv 2502.01671: a chip's mean power with its host's share, and its embodied carbon for each hour."""

    def run(op):
        system = {"chip": chip, "shape": 1, "site": {"pue": 1}}
        return podsim.summary({"system": system, "workload": {"program": {"ops": [op]}}})

    idle, busy = run({"delay": "1 h"}), run({"matmul": {"m": 16384, "k": 16384, "n": 16384}})
    assert idle["site_energy_j"] / 3600 < watts < 1.05 * busy["site_energy_j"] / busy["time_s"]
    assert 1000 * idle["carbon"]["embodied_kg"] == approx(grams, abs=0.06)
