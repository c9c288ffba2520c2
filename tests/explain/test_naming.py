"""Names and titles on the text and pictures."""

import numpy as np
import pytest

import splitwood as sw
from samples import PENGUINS, mixed

X, Y = np.arange(40.0).reshape(20, 2), np.arange(20) > 12


def plotted(model, **names):
    return " ".join(text.get_text() for text in sw.plot_tree(model, **names).texts)


@pytest.mark.parametrize("export", [sw.export_text, sw.export_rules, sw.export_svg, sw.export_dot, plotted])
@pytest.mark.parametrize(
    ("columns", "classes"),
    [
        (np.array(["age", "pay"]), np.array(["stayed", "left"])),
        ({0: "age"}, {0: "stayed", 1: "left"}),
        ({"x0": "age"}, {False: "stayed", "true": "left"}),
    ],
)
def test_names_and_a_title_are_shown(export, columns, classes, figures):
    model = sw.DecisionTreeClassifier(max_depth=1).fit(X, Y)
    text = export(model, feature_names=columns, class_names=classes, title="Who goes\x1b")
    assert [word for word in ("age", "stayed", "left", "Who goes\\") if word not in text] == []
    assert "x0" not in text
    assert "x0" in export(model)


def test_a_boosted_tree_s_steps_are_renamed():
    model = sw.GradientBoostingClassifier(n_estimators=1).fit(X, Y)
    for names in ["stayed", "left"], {0: "stayed", 1: "left"}:
        assert "step for left" in sw.export_text(model, tree=0, class_names=names)
        assert "step for left" in sw.export_text(model.estimators_[0], class_names=names)


def test_a_stack_s_trees_are_renamed():
    model = sw.StackingClassifier().fit(*mixed(100))
    names = [f"column{place}" for place in range(model.n_features_in_)]
    assert "column" in sw.export_text(model, tree=0, feature_names=names)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"feature_names": ["age"]}, "2 names"),
        ({"feature_names": "ab"}, "2 names"),
        ({"feature_names": 2}, "2 names"),
        ({"class_names": {"a", "b"}}, "2 names"),
        ({"feature_names": {"x00": "age"}}, "Did you mean 'x0'"),
        ({"class_names": {2: "gone"}}, "the classes are 'False', 'True'"),
    ],
)
def test_wrong_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        sw.export_text(sw.DecisionTreeClassifier().fit(X, Y), **names)


def test_the_command(cli):
    cli("fit", PENGUINS, "--target", "species", "--set", "max_depth=2", "-o", "m")
    names = "--title", "Birds", "--feature-name", "flipper_length_mm=Flipper", "--class-name", "Gentoo=Papua"
    for words in ["show"], ["show", "--rules"], ["export", "--to", "svg"], ["export", "--to", "dot"]:
        text = cli(*words, "m", *names).out
        assert all(word in text for word in ("Birds", "Flipper", "Papua"))
        assert not any(word in text for word in ("flipper_length_mm", "Gentoo"))
    for form in "sql", "python", "onnx":
        assert "for pictures" in cli("export", "m", "--to", form, *names[:2], ok=False).err
