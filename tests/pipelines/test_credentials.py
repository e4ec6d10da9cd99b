import pytest

HIDDEN = "correct/horse battery"


def test_a_secret_is_in_no_hash_and_comes_from_a_variable_before_dotenv(project, executor):
    project.pipeline("""
        AT_IMPORT = secret("LOGIN")

        @asset
        def a():
            return [len(AT_IMPORT), len(secret("LOGIN"))]
    """)
    project.write(".env", "\ufeffLOGIN=from-the-file\r\n")
    assert project.get("a").value == [13, 13]
    project.write(".env", "LOGIN=rotated\n")
    assert project.get("a", env={"LOGIN": "stop"}).steps == 0
    assert project.get("a", "--refresh", "a", env={"LOGIN": "stop"}).value == [4, 4]


def test_an_unset_secret_fails_the_step_by_name(project):
    project.pipeline("@asset\ndef a():\n    return secret('SHOP_LOGIN')\n")
    assert "the secret SHOP_LOGIN is not set" in project.error("get", "a", code=1)


def test_outside_barca_a_secret_is_looked_up_in_the_same_places(project, monkeypatch):
    import barca

    project.write(".env", "LOGIN=from-the-file\n")
    project.write("below/file", "")
    monkeypatch.chdir(project.root / "below")
    assert barca.secret("LOGIN") == "from-the-file"


def test_the_password_in_a_declared_url_is_in_no_hash(project):
    project.pipeline("@asset(env=['DB'])\ndef a():\n    return 1\n")
    urls = ["pg://me:first@host/shop", "pg://me:an@other@host/shop", "pg://you:first@host/shop"]
    assert [project.get("a", env={"DB": url}).steps for url in urls] == [1, 0, 1]


@pytest.mark.parametrize(
    ("read", "env", "dotenv"),
    [
        ("secret('LOG' + 'IN')", {"LOGIN": HIDDEN}, ""),
        ("secret('LOGIN')", {}, f"LOGIN={HIDDEN}"),
        ("secret('PEM')", {"PEM": f"first line\n{HIDDEN}\n"}, ""),
        ("os.environ['API_TOKEN']", {"API_TOKEN": HIDDEN}, ""),
        ("Path('.env').read_text()", {}, f"DB_PASSWORD={HIDDEN}"),
        ("unquote(os.environ['DB'])", {"DB": "pg://me:correct%2Fhorse%20battery@host/shop"}, ""),
    ],
)
def test_a_credential_is_masked_in_output_errors_and_records(project, read, env, dotenv):
    project.pipeline(f"""
        import subprocess
        from urllib.parse import unquote

        @asset(retries=2)
        def a():
            value = {read}
            subprocess.run(["echo", "child", value])
            print("unfinished", value, end="", flush=True)
            time.sleep(0.3)
            raise ConnectionError(value)
    """)
    project.write(".env", dotenv)
    done = project.barca("get", "a", code=1, env=env)
    assert "***" in done.stderr
    assert HIDDEN not in done.stdout + done.stderr
    stored = [path for path in (project.root / ".barca").rglob("*") if path.is_file()]
    assert [path for path in stored if HIDDEN.encode() in path.read_bytes()] == []
