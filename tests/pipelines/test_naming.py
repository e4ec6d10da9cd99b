def test_names_references_groups_and_notes_change_no_result(project, executor):
    project.pipeline("@asset(name='base')\n@unsafe\ndef first():\n    return 2\n", "lib/source.py")
    project.pipeline("""
        @asset(inputs={"n": asset_ref("lib/source.py:first")}, description="Twice", tags={"team": "data"})
        async def doubled(n):
            return n * 2
    """)
    done = project.get("doubled")
    assert (done.value, [step["id"] for step in done.json["steps"]]) == (4, ["base", "p.py:doubled"])
    project.write("p.py", project.read("p.py") + 'g = group("G", members=[doubled], output=doubled)\n')
    project.replace("lib/source.py", "'base'", "'renamed'")
    assert project.get("doubled").steps == 0
    assert project.get("renamed").value == 2


def test_a_file_that_calls_something_at_import_still_gets_its_own_helpers_and_drops_its_script(project):
    head = "import barca, helpers, os\nHERE = os.getcwd()\n@barca.asset\n"
    for name in ("east", "west"):
        project.write(f"{name}/helpers.py", f"NAME = {name!r}")
        project.write(f"{name}/p.py", f"{head}def {name}(): return HERE and helpers.NAME\nbarca.get({name!r})")
    targets = project.get("east,west", "-j", "1").json["targets"]
    assert {name: each["final_output"] for name, each in targets.items()} == {"east": "east", "west": "west"}
