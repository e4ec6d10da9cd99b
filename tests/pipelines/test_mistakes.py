import pytest

SOUND = """
@asset(partitions={"k": partitions(["ab", "cd"])})
def parts(k):
    Path("ran").touch()

@asset(inputs={"_parts": collect(parts)})
def whole(_parts):
    pass

@task()
def deploy():
    pass
"""


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("get whoel", ["'whole'"]),
        ("gte whole", ["'get'"]),
        ("get whole --refesh parts", ["'--refresh'"]),
        ("get deploy", ["p.py:13", "barca run deploy"]),
        ("run whole", ["barca get whole"]),
        ("run", ["deploy"]),
        ("get p.py whole", ["barca get whole p.py"]),
        ("get whole parts", ["barca get whole,parts"]),
        ("get whole nowhere.py", ["nowhere.py"]),
        ("get parts --refresh whole", ["does not depend", "parts"]),
        ("get whole --refresh prts", ["'parts'"]),
        ("get whole --no-cascade", ["--refresh"]),
        ("get parts --partition k=abb", ["'ab'"]),
        ("get parts --partition region=ab", ["The dimensions are: k"]),
        ("get parts --partition ab", ["region=emea"]),
        ("get whole --partition k=ab", ["collects every key"]),
        ("get parts --batch parts=2", ["batch="]),
        ("get whole -j 0", ["--jobs", "1 or more"]),
        ("get whole -o vlaue", ["'value'"]),
        ("get whole --executor pol", ["'pool'"]),
        ("get whole --env ../up", ["environment"]),
        ("get whole --refresh", ["--refresh"]),
    ],
)
def test_a_wrong_command_line_says_what_to_type(project, command, words):
    project.pipeline(SOUND)
    message = project.error(*command.split())
    assert all(word in message for word in words), message
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("@asset(inputs={'x': deploy})\ndef bad(x): ...", ["p.py:16", "task"]),
        ("@asset(inputs={'x': parts})\ndef bad(x): ...", ["p.py:16", "collect"]),
        ("@asset(retrys=2)\ndef bad(): ...", ["p.py:16", "retries"]),
        ("@asset(serializer='jsno')\ndef bad(): ...", ["p.py:16", "'json'"]),
        (
            "@asset(partitions={'k': partitions([7, '7'])}, inputs={'_w': whole})\ndef bad(k, _w): ...",
            ["p.py:16", "k=7"],
        ),
        (
            "@asset(partitions={'k': partitions(os.nope)}, inputs={'_w': whole})\ndef bad(k, _w): ...",
            ["p.py:16", "nope"],
        ),
        ("@asset(partitions={'k': partitions([n for n in range(10**12)])})\ndef bad(k): ...", ["5,000,000"]),
    ],
)
def test_a_wrong_pipeline_stops_before_any_step(project, source, words):
    project.pipeline(SOUND + source)
    message = project.error("get")
    assert all(word in message for word in words), message
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[cache]\nmax_sise = 1", ["barca.toml:2", "cache.max_size"]),
        ("pool_size = 2", ["barca.toml:1", "execution.pool_size"]),
        ("[execution]\npool_size = true", ["barca.toml:2", "whole number"]),
        ("[cache]\nmax_size = 'lots'", ["20GB"]),
        ("[cache", ["barca.toml"]),
        ("require_env = true", ["--env"]),
        ("[plugins]\ndisable = ['pickel']", ["'pickle'"]),
        ("[plugins.pool]\nfrok = false", ["'fork'"]),
    ],
)
def test_a_wrong_setting_is_named_and_help_still_works(project, settings, words):
    project.pipeline(SOUND)
    project.write("barca.toml", settings)
    message = project.error("get", "whole")
    assert all(word in message for word in words), message
    assert "Examples:" in project.barca("get", "--help").stdout
    assert not (project.root / "ran").exists()


def test_a_flag_beats_a_variable_which_beats_the_file(project):
    project.pipeline(SOUND)
    (project.root / "barca.toml").write_bytes(b'\xef\xbb\xbfdefault_env = "file"\r\n')

    def path(*flags, **env):
        return project.barca("get", "whole", "-o", "path", *flags, env=env).stdout

    assert "/envs/file/" in path()
    assert "/envs/variable/" in path(BARCA_ENV="variable")
    assert "/envs/flag/" in path("--env=flag", BARCA_ENV="variable")
    assert project.barca("get", "whole", env={"BARCA_OUTPUT": "pretty"}).stdout.startswith("Run ")
    assert project.barca("get", "whole", "--json", "-j1", env={"BARCA_OUTPUT": "pretty"}).steps == 0
