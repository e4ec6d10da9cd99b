"""Connections over TCP, to servers on loopback."""

import socket
import sys
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

ASK = """
    import ctypes, socket, struct, subprocess
    def ask(port, host="127.0.0.1"):
        with socket.create_connection((host, port)) as connection:
            return connection.recv(10).decode()
    def ask_natively(port):
        with socket.socket() as connection:
            address = struct.pack("=H", socket.AF_INET) + port.to_bytes(2) + bytes([127, 0, 0, 1]) + bytes(8)
            assert ctypes.CDLL(None).connect(connection.fileno(), address, 16) == 0
            return connection.recv(10).decode()
"""


@pytest.fixture
def server():
    """Answers each connection with how many there have been."""

    class Handler(BaseRequestHandler):
        def handle(self):
            self.server.count += 1
            self.request.sendall(b"%d" % self.server.count)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.count, server.port = 0, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def pipeline(project, text):
    project.pipeline(ASK + text.replace("\n        ", "\n    "))


def services(project):
    return {node["name"]: node["services"] for node in project.barca("status", "--json").json["nodes"]}


def warned(done):
    return sorted(
        each["node"].partition(":")[2] for each in done.json["warnings"] if each["kind"] == "unwatched_service"
    )


@pytest.mark.parametrize("kernel", ["1", "0"])
def test_services_are_listed_and_warned_of_but_not_asked_again(project, server, kernel):
    project.env["BARCA_KERNEL_TRACKING"] = kernel
    pipeline(
        project,
        f"""
        @asset()
        def named():
            return ask({server.port}, "localhost")
        @asset()
        def native():
            return ask_natively({server.port})
        @asset()
        def own():
            with socket.create_server(("127.0.0.1", 0)) as listener:
                socket.create_connection(listener.getsockname()).close()
        @asset()
        def datagram():
            with socket.socket(type=socket.SOCK_DGRAM) as unanswered:
                unanswered.connect(("127.0.0.1", {server.port}))
        """,
    )
    native = [f"127.0.0.1:{server.port}"] if kernel == "1" else []
    assert warned(project.get()) == ["named", "native"][: 1 + len(native)]
    assert (project.get().ran, server.count) == ([], 2)
    assert services(project) == {"named": [f"localhost:{server.port}"], "native": native, "own": [], "datagram": []}
    assert project.barca("why", "named", "--json").json["services"] == [f"localhost:{server.port}"]


def test_a_server_that_the_step_starts_is_no_service(project):
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); s.accept()"
    )
    pipeline(
        project,
        f"""
        @asset()
        def out():
            with subprocess.Popen([sys.executable, "-c", {serve!r}], stdout=subprocess.PIPE) as child:
                return ask(int(child.stdout.readline()))
        """,
    )
    assert (warned(project.get()), services(project)) == ([], {"out": []})


def test_each_remedy_ends_the_warning_and_a_tick_runs_only_what_nothing_else_refreshes(project, server):
    every = 'freshness=Schedule("* * * * * *")'
    options = {
        "sensed": f'inputs={{"_v": version}}, {every}',
        "aged": f'max_age="forever", {every}',
        "pinned": "freshness=Manual",
        "scheduled": every,
    }
    lines = ["", "@sensor()", "def version(): return 1"]
    for name, option in options.items():
        lines += f"@asset({option})", f"@sink('{name}.json')", f"def {name}(_v=None): return ask({server.port})"
    pipeline(project, "\n        ".join(lines))
    assert warned(project.get()) == []
    first = {name: project.read(f"{name}.json") for name in options}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serving = project.start("serve", "--port", str(port))
    project.wait_until(lambda: server.count >= len(options) + 2)
    serving.terminate()
    project.finish(serving)
    assert [name for name in options if project.read(f"{name}.json") != first[name]] == ["scheduled"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who listens")
def test_a_server_that_the_step_waits_for_is_still_its_own(project):
    project.pipeline("""
        import socket
        @asset()
        def out():
            with socket.socket() as server:
                server.bind(("127.0.0.1", 0))
                refused = socket.socket().connect_ex(server.getsockname())
                server.listen()
                return [bool(refused), socket.socket().connect_ex(server.getsockname())]
    """)
    done = project.get("out")
    assert (done.value, done.json["warnings"]) == ([True, 0], [])
