"""Finds the strongest frequency of each channel in an HDF5 file."""

import json

import h5py
import numpy as np

from barca import asset


@asset()
def spectra() -> dict[str, np.ndarray]:
    with h5py.File("data/experiment.h5") as file:
        return {name: np.abs(np.fft.rfft(channel[:])) for name, channel in file["channels"].items()}


@asset(inputs={"spectra": spectra})
def report(spectra: dict[str, np.ndarray]) -> dict[str, int]:
    return {name: int(spectrum.argmax()) for name, spectrum in spectra.items()}


if __name__ == "__main__":
    print(json.dumps(report(spectra())))
