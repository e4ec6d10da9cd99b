"""Counts the cells on each slide of a folder, and writes the mask that it counted them in."""

import json
from pathlib import Path

import cv2

from barca import asset, collect, partitions

SLIDES = sorted(path.stem for path in Path("slides").glob("*.png"))


@asset(partitions={"slide": partitions(SLIDES)})
def cells(slide: str) -> int:
    image = cv2.GaussianBlur(cv2.imread(f"slides/{slide}.png", cv2.IMREAD_GRAYSCALE), (5, 5), 0)
    _, mask = cv2.threshold(image, 0, 255, cv2.THRESH_OTSU)
    cv2.imwrite(f"masks/{slide}.png", mask)
    return len(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


@asset(inputs={"counts": collect(cells)})
def report(counts: list[int]) -> list[int]:
    return counts


if __name__ == "__main__":
    print(json.dumps(report([cells(slide) for slide in SLIDES])))
