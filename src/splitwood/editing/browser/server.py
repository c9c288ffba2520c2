"""Serves the page to one user on this machine. Other sites and other users can reach the port too."""

import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from splitwood.editing.browser.page import Page, StaleRequest
from splitwood.report.assets import asset, script_hash
from splitwood.threads import abandon_on, stop_if_abandoned
from splitwood.wording import printable

_HOST = "127.0.0.1"
_TOKEN_HEADER = "X-Splitwood-Token"
_LARGEST_REQUEST = 16 * 2**20


class Server:
    """Listens from the moment that it is made, and answers while `serve_forever` runs."""

    def __init__(self, page: Page, port: int = 0) -> None:
        self.token = secrets.token_urlsafe(32)
        self._is_stopping, self._idle, self._answering = threading.Event(), threading.Condition(), 0
        with socket.create_server((_HOST, port)) as listener:  # Werkzeug would exit if the port is taken
            self.http: BaseWSGIServer = make_server(
                _HOST, port, self._make_app(page), True, request_handler=_Quiet, fd=listener.fileno()
            )

    @property
    def origin(self) -> str:
        return f"http://{_HOST}:{self.http.port}"

    @property
    def address(self) -> str:
        return f"{self.origin}/?token={self.token}"

    def stop_answering(self) -> None:
        """Cancel what is being worked out, and wait for it. Python would abort if it exited in the core."""
        self._is_stopping.set()
        with self._idle:
            self._idle.wait_for(lambda: not self._answering)

    @contextmanager
    def _working(self) -> Iterator[None]:
        abandon_on(self._is_stopping)
        with self._idle:
            self._answering += 1
        try:
            stop_if_abandoned()
            yield
        except CancelledError:
            abort(503, "The editor has stopped. Its terminal says where your edits are.")
        finally:
            with self._idle:
                self._answering -= 1
                self._idle.notify_all()

    def _make_app(self, page: Page) -> Flask:
        app = Flask(__name__, static_folder=None)
        app.config.update(MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
        markup, policy = _markup_and_policy()
        app.before_request(self._admit)

        @app.get("/")
        def show() -> str:
            return markup

        @app.post("/api/<action>")
        @self._working()
        def answer(action: str) -> Any:
            if action not in page.actions:
                abort(404)
            try:
                return page.answer(action, request.get_json())
            except StaleRequest as error:
                return {"error": str(error), "tree": page.answer("tree", {})}, 409
            except (ValueError, TypeError) as error:
                return {"error": printable(str(error))}, 400
            except OSError as error:
                return {"error": printable(f"{error.filename}: {error.strerror}.")}, 500

        @app.errorhandler(HTTPException)
        def refuse(error: HTTPException) -> Any:
            return {"error": error.description}, error.code

        @app.after_request
        def protect(response: Response) -> Response:
            response.headers["Content-Security-Policy"] = policy
            response.headers["Cache-Control"] = "no-store"
            response.headers["Referrer-Policy"] = "same-origin"
            response.headers["X-Content-Type-Options"] = "nosniff"
            return response

        return app

    def _admit(self) -> None:
        """Refuse a request unless it has the token, and comes to this address from this page."""
        # A site can point its own name at 127.0.0.1, but the browser then sends that name as the host.
        if request.host not in (f"{name}:{self.http.port}" for name in (_HOST, "localhost")):
            abort(403, "The editor answers only at its own address.")
        if request.headers.get("Origin", own := f"http://{request.host}") != own:
            abort(403, "The editor answers only its own page.")
        given = (
            request.args.get("token") if request.endpoint == "show" else request.headers.get(_TOKEN_HEADER)
        )
        if not secrets.compare_digest((given or "").encode(), self.token.encode()):
            abort(403, "The token is wrong or missing. Open the whole address that Splitwood printed.")


class _Quiet(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing, since a request's line holds the token."""


def _markup_and_policy() -> tuple[str, str]:
    """Return the page, which holds nothing of the user's, and the policy that lets it load nothing."""
    package = str(__package__)
    own = (
        asset(name, package)
        for name in ("requests.js", "column.js", "categories.js", "thresholds.js", "node.js", "editor.js")
    )
    script = "".join([asset("elements.js"), asset("tree_view.js"), *own])
    markup = Template(asset("editor.html", package)).substitute(
        style=asset("report.css") + asset("editor.css", package), view=asset("tree_view.html"), script=script
    )
    policy = (
        f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src 'sha256-{script_hash(script)}'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return markup, policy


def serve(page: Page, port: int, open_browser: bool) -> None:
    """Serve the page until Ctrl-C, and then say where the work is."""
    server = Server(page, port)
    print(f"The editor is at {server.address}\nPress Ctrl-C here when you have finished.", flush=True)
    with TemporaryDirectory() as folder:
        if open_browser:
            _open(server.address, Path(folder))
        try:
            server.http.serve_forever()
        finally:
            server.stop_answering()
            print(printable(page.files.describe()), file=sys.stderr)


def _open(address: str, private_folder: Path) -> None:
    """Open the page by way of a file, since other users can read the command line that starts a browser."""
    forward = private_folder / "splitwood.html"
    forward.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">', "utf-8")
    # Some browsers don't return until they are closed.
    threading.Thread(target=webbrowser.open, args=(forward.as_uri(),), daemon=True).start()
