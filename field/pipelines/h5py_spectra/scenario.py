import numpy as np
from scenarios import Scenario, Stage


def channels(**frequencies):
    def write(project):
        import h5py

        with h5py.File(project.path("data/experiment.h5"), "w") as file:
            for name, frequency in frequencies.items():
                wave = np.sin(np.linspace(0, 2 * np.pi * frequency, 256))
                file.create_dataset(f"channels/{name}", data=wave, compression="gzip")

    return write


SCENARIO = Scenario(
    [
        Stage("new", channels(left=5, right=12), {"spectra", "report"}),
        Stage("data_edited", channels(left=5, right=30), {"spectra", "report"}),
    ]
)
