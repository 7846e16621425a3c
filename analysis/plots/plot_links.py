"""Draws the load of the links that carry most, over time. Usage: plot_links.py RUN.h5 PICTURE.png"""
import sys

import xarray
from matplotlib.figure import Figure

MOST_LINKS = 400


def plot(timeline: str, picture: str) -> None:
    links, usage = (xarray.open_dataset(timeline, group=group, engine="netcdf4") for group in ("links", "usage"))
    busiest = links.sortby(links.bytes / links.bandwidth).tail(link_id=MOST_LINKS).sortby(["kind", "axis", "direction"])
    load = usage.link.isel(link_row=busiest.row).T
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    extent = (float(usage.time[0]), float(usage.time[-1]) + usage.bin_s, 0, len(load))
    image = axes.imshow(load, aspect="auto", origin="lower", extent=extent, cmap="magma_r", vmin=0, vmax=1)
    axes.set(xlabel="time (s)", ylabel="links, by kind and axis")
    figure.colorbar(image, label="share of nominal bandwidth")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    plot(sys.argv[1], sys.argv[2])
