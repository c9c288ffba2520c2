"""The editor in a browser: a small server on loopback, and what it tells the page."""

from importlib.util import find_spec


def require_flask() -> None:
    if find_spec("flask") is None:
        raise ModuleNotFoundError("Editing in a browser needs the Flask package: pip install flask.")
