"""Plots a timeline's usage and memory. Usage: plot_timeline.py RUN.h5 PICTURE.png"""
import json
import sys

import h5py
from matplotlib.figure import Figure


def plot(timeline: str, picture: str) -> None:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    busy, memory = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    with h5py.File(timeline) as file:
        usage, summary = file["usage"], json.loads(file["summary"][()])
        time, share = usage["time"][:], usage["device_count"][:] / summary["devices"]
        for name, label in [("mxu", "MXU"), ("hbm_bandwidth", "HBM bandwidth")]:
            busy.step(time, usage[name][:] @ share, where="post", label=label, linewidth=0.8)
        busy.step(time, usage["link"][:].max(axis=1), where="post", label="busiest link", linewidth=0.8)
        memory.fill_between(time, usage["hbm_bytes"][:].max(axis=1) / 2**30, step="post", color="0.6", linewidth=0)
    busy.set(
        ylabel="busy share", ylim=(0, 1.2), title=f"{summary['chip']} {summary['shape']}: {summary['time_s']:.3g} s"
    )
    busy.legend(loc="upper right", ncols=3, frameon=False)
    memory.set(xlabel="time (s)", ylabel="HBM (GiB)", xlim=(0, summary["time_s"]), ylim=(0, None))
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    plot(sys.argv[1], sys.argv[2])
