import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy(name, project):
    ignored = shutil.ignore_patterns(".barca", "reports", "__pycache__")
    shutil.copytree(EXAMPLES / name, project.root, dirs_exist_ok=True, ignore=ignored)


def test_the_quick_start(project):
    copy("quickstart", project)
    assert project.get("longest").value == {"word": "outdated", "letters": 8}
    assert project.get("longest").steps == 0


def test_the_shop_reruns_only_what_each_edit_reaches(project):
    copy("shop", project)
    assert project.barca("run", "report").steps == 11
    assert project.read("reports/sales.md").startswith("Revenue: $8,718.00, led by kitchen\n- north: 90% of target")
    assert project.barca("run", "report").ran == ["report", "targets"]
    project.replace("data/targets.json", "400000", "200000")
    assert project.barca("run", "report").by_name["attainment"]["partitions"]["will_run_keys"] == ["region=north"]
    project.replace("data/products.csv", "lamp,living,6400", "lamp,living,64000")
    done = project.get("summary")
    assert done.value["best_category"] == "living"
    assert (done.by_name["orders"]["status"], done.by_name["products"]["detail"]) == (
        "cached",
        "data/products.csv changed",
    )
    orders = project.read("data/orders.csv")
    project.write("data/orders.csv", orders + orders.splitlines()[1])
    assert "1 offending row" in project.error("run", "report", code=1)


def test_the_daily_project_follows_a_late_file(project):
    copy("daily", project)
    assert project.get("--as-of", "2025-03-03").steps == 22
    project.write("landing/2025-02-27.csv", "item,cents\ncoffee,20000\n")
    done = project.get("report,balance,weekly_average", "--as-of", "2025-03-03")
    assert done.steps == 1 + 4 + 4 + 1
    report = {"cents": 78300, "best_day": "2025-02-27", "days_open": 5}
    assert done.json["targets"]["report"]["final_output"] == {"month=2025-02": report}


def test_the_experiments_sweep_and_promote_a_model(project):
    copy("experiments", project)
    assert project.get("best").value["accuracy"] > 0.9
    assert project.get("best", "--set", "train.degrees=[2, 4]").ran == ["best", "metrics", "model"]
    project.barca("tag", "model", "production", "--partition", "degree=2")
    assert project.get("scores").value == [True, True, False]
    project.replace("params.yaml", "epochs: 200", "epochs: 1")
    assert project.get("best").value["accuracy"] < 0.9
    assert project.get("scores").steps == 0
