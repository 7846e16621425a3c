"""Plots a column of a sweep over the number of chips. Usage: plot_sweep.py FOLDER PICTURE.png [COLUMN]"""
import sys

import h5py
from matplotlib.figure import Figure


def plot(folder: str, picture: str, column: str = "time_s") -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    with h5py.File(f"{folder}/results.h5") as results:
        chip, fits = results["chip"].asstr()[:], results["status"].asstr()[:] == "ok"
        for name in dict.fromkeys(chip[fits]):
            own = fits & (chip == name)
            axes.loglog(results["chips"][:][own], results[column][:][own], marker="o", label=name)
    axes.set(xlabel="chips", ylabel=column)
    axes.legend(frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    plot(sys.argv[1], sys.argv[2], *sys.argv[3:4])
