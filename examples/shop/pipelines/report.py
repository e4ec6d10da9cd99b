"""A task: it runs every time that it is asked for."""

from pathlib import Path

from formatting import money
from pipelines.sales import summary

from barca import task


@task(inputs={"summary": summary})
def report(summary: dict) -> str:
    lines = [f"Revenue: {money(summary['revenue'])}, led by {summary['best_category']}"]
    lines += [f"- {region}: {percent}% of target" for region, percent in summary["percent_of_target"].items()]
    path = Path("reports/sales.md")
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")
    return str(path)
