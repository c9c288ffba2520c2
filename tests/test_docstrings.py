"""Every public name documents its parameters in numpydoc's form, and its examples run."""

import doctest
import inspect
import shutil

import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.base import BaseEstimator

import splitwood as sw
from samples import ESTIMATORS, ROOT

PUBLIC = {name: getattr(sw, name) for name in sw.__all__}


def documented(thing, section):
    entries = NumpyDocString(inspect.getdoc(thing))[section]
    assert all(entry.desc for entry in entries)
    return [name.strip("* \\") for entry in entries for name in entry.name.split(",")]


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - {"Model"}))
def test_parameters(name):
    assert sorted(documented(PUBLIC[name], "Parameters")) == sorted(
        inspect.signature(PUBLIC[name]).parameters
    )


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)])
def test_returns(name):
    assert documented(PUBLIC[name], "Returns") or inspect.signature(PUBLIC[name]).return_annotation is None


@pytest.mark.parametrize("kind", [kind for tasks in ESTIMATORS.values() for kind in tasks.values()])
def test_attributes_and_methods(kind, penguins):
    X, y = penguins[0][::8], penguins[1][::8]
    estimator = kind().fit(X, y if "Classifier" in kind.__name__ else y.str.len())
    fitted = {
        name for name in dir(estimator) if name[0] != "_" and name[-1] == "_" and hasattr(estimator, name)
    }
    assert fitted <= set(documented(kind, "Attributes"))
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if name[0] != "_" and method.__module__.startswith("splitwood") and not hasattr(BaseEstimator, name):
            assert sorted(["self", *documented(method, "Parameters")]) == sorted(
                inspect.signature(method).parameters
            )


@pytest.mark.parametrize("name", PUBLIC)
def test_examples(name, tmp_path, monkeypatch, figures):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        runner.run(test)
    assert runner.failures == 0 < runner.tries
