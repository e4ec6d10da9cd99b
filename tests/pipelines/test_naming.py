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
