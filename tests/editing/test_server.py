"""Who the editor's server answers, and the command that runs it."""

import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import splitwood as sw
from samples import PENGUINS

SPLIT = {"version": 0, "kind": "split", "node": 0, "feature": 3, "at": [1200]}


def call(address, path, body=None, **headers):
    """Return the status, and the answer's JSON or else its text."""
    connection = HTTPConnection(urlsplit(address).netloc)
    headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): one for name, one in headers.items()
    }
    connection.request(
        "GET" if body is None else "POST", path, body if body is None else json.dumps(body), headers
    )
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, json.loads(text) if text.startswith("{") else text


@pytest.fixture
def editor(table):
    return sw.TreeEditor(*table)


def test_strangers_are_refused(editor, serve):
    server = serve(editor)
    token, port = server.token, server.http.port
    assert server.http.socket.getsockname()[0] == "127.0.0.1"
    assert token != serve(editor).token
    for headers in (
        {},
        {"X_Splitwood_Token": token[:-1] + "é"},
        {"X_Splitwood_Token": token, "Origin": "http://example.invalid"},
        {"X_Splitwood_Token": token, "Origin": f"http://127.0.0.1:{port + 1}"},
        {"X_Splitwood_Token": token, "Origin": "null"},
        {"X_Splitwood_Token": token, "Host": f"example.invalid:{port}"},
    ):
        for action in "tree", "edit", "save":
            assert call(server.origin, f"/api/{action}?token={token}", SPLIT, **headers)[0] == 403
    assert call(server.origin, "/")[0] == call(server.origin, "/?token=x")[0] == 403
    assert call(server.origin, f"/?token={token}", Host="example.invalid")[0] == 403
    assert len(editor.history) == 1
    assert call(server.origin, "/api/edit", SPLIT, X_Splitwood_Token=token, Origin=server.origin)[0] == 200


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"version": 1}, 409, "another tab"),
        ({"node": 5}, 400, "no node"),
        ({"node": [0]}, 400, "no node"),
        ({"feature": "amount"}, 400, "no column"),
        ({"feature": 99}, 400, "no column"),
        ({"at": [1e9]}, 400, "empty"),
        ({"at": ["__import__('os')"]}, 400, "finite numbers"),
        ({"at": [10**400]}, 400, "finite numbers"),
        ({"at": {"a": 1}}, 400, "finite numbers"),
        ({"kind": "serve"}, 400, "no edit"),
        ({"kind": "grow", "model": "os:system"}, 400, "no method"),
        ({"kind": "grow", "max_depth": "deep"}, 400, "max_depth"),
    ],
)
def test_a_bad_request_changes_nothing(editor, serve, change, status, message):
    server = serve(editor)
    found, answer = call(server.origin, "/api/edit", SPLIT | change, X_Splitwood_Token=server.token)
    assert found == status
    assert message in answer["error"]
    assert len(editor.history) == 1


def test_the_spare_copy_is_there_while_edits_are_unsaved(editor, tmp_path):
    (tmp_path / "tree_unsaved").write_text("an earlier one")
    page = editor._page(tmp_path / "tree", None)
    for action, has_spare in ("edit", True), ("undo", False), ("redo", True), ("save", False), ("undo", True):
        page.answer(action, SPLIT | {"version": page.version})
        assert (tmp_path / "tree_unsaved2").exists() == has_spare
    assert (tmp_path / "tree_unsaved").read_text() == "an earlier one"


def test_a_barred_column_holds_for_every_tab(editor, tmp_path):
    page = editor.grow(0, drop="city")._page(tmp_path / "tree", None)
    page.answer("bar", {"feature": 3, "isBarred": True})
    page.answer("edit", {"version": 0, "kind": "grow", "node": 0})
    assert editor.model.used_features == [0, 2, 4]


def test_a_stopped_server_starts_no_work(editor, serve):
    server = serve(editor)
    server.stop_answering()
    assert call(server.origin, "/api/edit", SPLIT, X_Splitwood_Token=server.token)[0] == 503


def test_the_page_can_t_say_where_to_save(editor, serve, tmp_path):
    server, elsewhere = serve(editor), str(tmp_path / "elsewhere")
    call(
        server.origin,
        "/api/save",
        {"version": 0, "path": elsewhere, "script": elsewhere},
        X_Splitwood_Token=server.token,
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy.splitwood", "policy_edits.py"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_command_keeps_edits_that_weren_t_saved(tmp_path, stop):
    words = "edit", PENGUINS, "--target", "species", "-o", "tree.splitwood", "--no-browser"
    with subprocess.Popen(
        [sys.executable, "-m", "splitwood", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            address = process.stdout.readline().split()[-1]
            token = address.partition("token=")[2]
            _, tree = call(
                address, "/api/edit", {"version": 0, "kind": "grow", "node": 0}, X_Splitwood_Token=token
            )
        finally:
            process.send_signal(stop)
        said = process.stderr.read()
    assert "tree_unsaved.splitwood" in said or stop == signal.SIGKILL
    assert token not in said
    assert sw.load(tmp_path / "tree_unsaved.splitwood").tree_.node_count == len(tree["nodes"]) > 1
    assert not (tmp_path / "tree.splitwood").exists()


def test_the_command_s_mistakes(cli, editor, serve):
    words = "edit", PENGUINS, "--target", "species"
    cli("fit", *words[1:], "-o", "start")
    assert "is an input" in cli(*words, "--start", "start", "-o", "start", ok=False).err
    assert "no folder" in cli(*words, "-o", "absent/model", ok=False).err
    assert "can't both" in cli(*words, "-o", "model", "--script", "model", ok=False).err
    editor.save("model")
    assert "python model_edits.py DATA model --edit" in cli(*words, "-o", "model", ok=False).err
    Path("model_edits.py").unlink()
    assert "in use" in cli(*words, "-o", "model", "--port", serve(editor).http.port, ok=False).err
