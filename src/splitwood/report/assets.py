"""Reads the markup, styles and scripts that the pages are made of."""

import base64
import hashlib
from importlib.resources import files


def asset(name: str, package: str = "splitwood.report") -> str:
    return files(package).joinpath(name).read_text("utf-8")


def script_hash(script: str) -> str:
    """Return the hash by which a content security policy allows this script, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
