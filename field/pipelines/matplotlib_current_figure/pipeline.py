"""Two steps that draw on pyplot's current figure, and never close it."""

import json

import matplotlib.pyplot as plt

from barca import asset


@asset()
def visits() -> list[int]:
    counts = [120, 180, 150]
    plt.plot(counts, label="visits")
    plt.savefig("visits.png")
    return counts


@asset(inputs={"visits": visits})
def report(visits: list[int]) -> list[str]:
    plt.plot([count / visits[0] for count in visits], label="growth")
    legend = plt.legend()
    plt.savefig("growth.png")
    return [text.get_text() for text in legend.get_texts()]


if __name__ == "__main__":
    counted = visits()
    plt.close("all")  # Each step starts from what the import left.
    print(json.dumps(report(counted)))
