"""A step that stages its inputs as links depends on what they lead to."""

import sys

import pytest

STAGING = """
    import glob, multiprocessing, shutil, subprocess, tempfile
    import barca
    def sh(command):
        return subprocess.run(command, shell=True, text=True, capture_output=True, check=True).stdout.strip()
    def linked(target, folder=None):
        os.symlink(os.path.abspath(target), link := f"{folder or tempfile.mkdtemp(dir='..')}/link")
        return Path(link)
    def removing(link, read):
        try:
            return read(link)
        finally:
            shutil.rmtree(link.parent)
    def inside(link):
        return (link / 'n').read_text()
    def moved(link):
        return link.rename(link.with_name("moved")).read_text()
    def in_fresh_child(link):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(Path.read_text, [link])
    def already_there():
        try:
            os.symlink("data/n", "kept")
        except FileExistsError:
            return open("kept").read()
    def replaced(link):
        link.unlink()
        link.write_text("own")
        return link.read_text()
"""
BY_PYTHON = {
    "file": "removing(linked('data/n'), Path.read_text)",
    "folder": "removing(linked('data'), inside)",
    "listing": "removing(linked('names'), lambda link: os.path.basename(max(glob.glob(f'{link}/*'))))",
    "chain": "removing(linked('current'), Path.read_text)",
    "renamed": "removing(linked('data/n'), moved)",
    "failed": "already_there()",
    "output": "removing(linked('data', tempfile.mkdtemp(dir=barca.output_dir())), inside)",
}
BY_PROGRAMS = {
    "read_by_program": "removing(linked('data/n'), lambda link: sh(f'cat {link}'))",
    "read_by_child": "removing(linked('data/n'), in_fresh_child)",
    "shell": "sh('mkdir w1; ln -s ../data w1/in; cat w1/in/n; rm -r w1')",
    "retargeted": "sh('mkdir w2; ln -s ../p.py w2/in; ln -sf ../data/n w2/in; cat w2/in; rm -r w2')",
    "shell_output": """sh(f'cd "{barca.output_dir()}"; ln -s "$OLDPWD/data" in; cat in/n; rm in')""",
}


@pytest.mark.parametrize(
    "steps",
    [BY_PYTHON, pytest.param(BY_PROGRAMS, marks=pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp"))],
    ids=["python", "programs"],
)
def test_what_is_read_through_a_link_that_the_step_made_counts(project, steps):
    bodies = {**steps, "unread": "removing(linked('data/n'), replaced)"}
    project.pipeline(
        STAGING
        + "".join(f"    @asset()\n    def {name}():\n        return {body}\n" for name, body in bodies.items())
        + f"    @asset(inputs={{{', '.join(f'{name!r}: {name}' for name in bodies)}}})\n"
        + "    def out(**values):\n        return values\n"
    )
    (project.root / "kept").symlink_to("data/n")
    for text in "12":
        for name in ("data/n", f"names/{text}", f"versions/{text}"):
            project.write(name, text)
        (project.root / "current").unlink(missing_ok=True)
        (project.root / "current").symlink_to(f"versions/{text}")
        done = project.get("out")
        assert done.value == {**dict.fromkeys(steps, text), "unread": "own"}
        assert project.get("out").steps == 0
    assert "unread" not in done.ran
