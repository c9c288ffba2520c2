"""What an imported model can do, the names that it is given, and what is refused."""

import json
import pickle

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, pipeline, tree

import splitwood as sw
from splitwood.interop.foreign import last_double_within
from targets import RUNNERS, check

LIGHT = {"n_estimators": 5, "verbose": -1, "min_data_per_group": 5, "n_jobs": 1}
EXTREME = {"n_estimators": 5, "enable_categorical": True, "n_jobs": 1}


@pytest.fixture
def table(penguins):
    X, y = penguins
    return X.astype({"island": "category", "sex": "category"}), np.unique(y, return_inverse=True)[1]


@pytest.fixture(params=["lightgbm", "xgboost", "scikit-learn"])
def peer(request, table):
    return {
        "lightgbm": lightgbm.LGBMClassifier(**LIGHT),
        "xgboost": xgboost.XGBClassifier(**EXTREME),
        "scikit-learn": ensemble.HistGradientBoostingClassifier(max_iter=5),
    }[request.param].fit(*table)


@pytest.mark.parametrize("inclusive", [False, True])
def test_a_moved_threshold_is_the_last_double_that_float32_lets_through(inclusive):
    rng = np.random.default_rng(0)
    limits = np.r_[rng.normal(size=2000) * 10.0 ** rng.integers(-44, 37, 2000), -1, 0, 1, 2**24]
    limits = np.r_[limits, limits.astype(np.float32)]
    found, passes = last_double_within(limits, inclusive), np.less_equal if inclusive else np.less
    assert last_double_within(np.array([np.nan]), inclusive) < -1e300
    assert passes(found.astype(np.float32), limits).all()
    assert not passes(np.nextafter(found, np.inf).astype(np.float32), limits).any()


@pytest.mark.parametrize("target", RUNNERS)
def test_exports(target, peer, table):
    X = table[0].astype({"island": object, "sex": object})
    X.loc[::9, "island"] = "Elsewhere"
    check(target, sw.import_model(peer), X)


def test_shap_values_are_the_library_s_own(table):
    X, y = table
    light, extreme = lightgbm.LGBMClassifier(**LIGHT).fit(X, y), xgboost.XGBClassifier(**EXTREME).fit(X, y)
    for peer, wanted in [
        (light, light.predict(X, pred_contrib=True).reshape(len(X), 3, -1)),
        (
            extreme,
            extreme.get_booster().predict(xgboost.DMatrix(X, enable_categorical=True), pred_contribs=True),
        ),
    ]:
        found = sw.shap_values(sw.import_model(peer), X)
        np.testing.assert_allclose(found.values.swapaxes(1, 2), wanted[:, :, :-1], atol=1e-5)
        np.testing.assert_allclose(found.base_values, wanted[:, :, -1], atol=1e-5)


def test_it_is_shown_scored_and_reported(peer, table):
    X, y = table
    model = pickle.loads(pickle.dumps(sw.import_model(peer)))
    assert model.score(X, y) == peer.score(X, y) == sw.evaluate(model, X, y)["accuracy"]
    assert "step for 1" in sw.export_text(model, tree=1)
    assert f"Gradient boosting from {model.origin}" in sw.export_html(model, X, y)
    assert model.apply(X).shape == (len(X), 15)


def test_thresholds_are_shown_in_the_library_s_precision():
    X, y = [[-1, 0.1], [1, 0.1], [1, 0.2]] * 30, [0, 5, 6] * 30
    texts = [
        sw.export_text(sw.import_model(peer.fit(X, y)), tree=0)
        for peer in (
            lightgbm.LGBMRegressor(**LIGHT),
            xgboost.XGBRegressor(n_estimators=1),
            tree.DecisionTreeRegressor(),
        )
    ]
    for text, first, second in zip(
        texts, ["0", "0.99999994", "0"], ["0.15", "0.19999999", "0.14999999"], strict=True
    ):
        assert f"x0 <= {first} " in text
        assert f"x1 <= {second} " in text


def test_an_imported_tree_is_pruned_and_edited(penguins):
    X, y = penguins[0].select_dtypes("number"), penguins[1]
    model = sw.import_model(tree.DecisionTreeClassifier(random_state=0).fit(X, y))
    assert sw.prune(model, "cost_complexity", max_leaf_nodes=3).get_n_leaves() == 3
    assert (sw.TreeEditor(X, y, start=model).model.predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "peer",
    [lightgbm.LGBMClassifier(**LIGHT), xgboost.XGBClassifier(**EXTREME), ensemble.RandomForestClassifier(3)],
)
def test_labels_in_any_order(peer, classes, table):
    X, y = table[0].select_dtypes("number"), table[1] % classes
    labels = ["c", "a", "b"][:classes]
    model = sw.import_model(peer.fit(X, y), classes=labels)
    assert model.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(
        model.predict_proba(X), peer.predict_proba(X)[:, np.argsort(labels)], atol=1e-6
    )


def test_the_best_round_counts_where_the_library_heeds_it(table, tmp_path):
    X, y = table[0], np.random.default_rng(0).normal(size=len(table[1]))
    held_out = [(X[::2], y[::2])]
    extreme = xgboost.XGBRegressor(n_estimators=50, early_stopping_rounds=5, enable_categorical=True)
    extreme.fit(X[1::2], y[1::2], eval_set=held_out, verbose=False).save_model(tmp_path / "model.json")
    light = lightgbm.train(
        {"verbose": -1},
        lightgbm.Dataset(X[1::2], y[1::2]),
        valid_sets=[lightgbm.Dataset(*held_out[0])],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    booster = extreme.get_booster()
    for given, wanted in [
        (extreme, extreme.predict(X)),
        (tmp_path / "model.json", extreme.predict(X)),
        (booster, booster.inplace_predict(X)),
        (xgboost.Booster(model_file=tmp_path / "model.json"), booster.inplace_predict(X)),
        (light, light.predict(X)),
    ]:
        np.testing.assert_allclose(sw.import_model(given).predict(X), wanted, atol=1e-6)
    assert sw.import_model(extreme).tree_count < sw.import_model(booster).tree_count


def test_categories_that_xgboost_lost_are_asked_for(table, tmp_path):
    X, y = table
    X = X.assign(island=X.island.cat.rename_categories({"Biscoe": "Biscoé"}))
    peer = xgboost.XGBClassifier(**EXTREME).fit(X, y)
    saved = json.loads(peer.get_booster().save_raw("json"))
    if saved["version"] >= [3, 4]:
        assert "Biscoé" in sw.import_model(peer).schema.columns[0].categories
    (tmp_path / "model").write_text(json.dumps(saved | {"version": [3, 2, 0]}))
    with pytest.raises(ValueError, match="lacks the categories of 'island'"):
        sw.import_model(tmp_path / "model")
    model = sw.import_model(peer, categories={"island": X.island.cat.categories})
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_a_part_of_xgboost_s_that_is_unknown_is_refused(table, tmp_path):
    saved = json.loads(xgboost.XGBRegressor(**EXTREME).fit(*table).get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["tree_scales"] = [2] * 5
    (tmp_path / "model").write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="a model with 'tree_scales'"):
        sw.import_model(tmp_path / "model")


@pytest.mark.parametrize("target", RUNNERS)
def test_several_quantiles(target, table):
    X, y = table[0], np.random.default_rng(0).random(len(table[1]))
    peer = xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.49, 0.5], **EXTREME).fit(
        X, y
    )
    np.testing.assert_allclose((model := sw.import_model(peer)).predict(X), peer.predict(X), atol=1e-6)
    found = sw.shap_values(model, X)
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(X))
    check(target, model, X.astype({"island": object, "sex": object}))


def test_an_ordered_column_that_could_be_either_of_two_is_asked_for():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(300, 2))
    X = pd.DataFrame({"count": codes[:, 0], "size": pd.Categorical.from_codes(codes[:, 1], [5, 7, 9], True)})
    peer = lightgbm.LGBMRegressor(**LIGHT).fit(X, codes @ [1, 2])
    with pytest.raises(ValueError, match="which columns held pandas categories"):
        sw.import_model(peer)
    np.testing.assert_allclose(
        sw.import_model(peer, categories={"size": [5, 7, 9]}).predict(X), peer.predict(X)
    )


@pytest.mark.parametrize("last", [["f", "t"], ["x", "y"]])
def test_lists_find_their_columns_among_those_that_lightgbm_had_no_use_for(last, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"rare": ["t"] + ["f"] * 299, "a": rng.choice(["f", "t"], 300), "b": rng.choice(last, 300)}
    )
    X = X.astype("category").assign(constant=0.0)
    peer = lightgbm.LGBMRegressor(**LIGHT).fit(X, X.a.cat.codes + 2 * X.b.cat.codes)
    (tmp_path / "dump").write_text(json.dumps(peer.booster_.dump_model()))
    np.testing.assert_allclose(sw.import_model(peer).predict(X), peer.predict(X))
    if last == ["f", "t"]:  # a dump doesn't say that the first column is categorical
        np.testing.assert_allclose(sw.import_model(tmp_path / "dump").predict(X), peer.predict(X))
    else:
        with pytest.raises(ValueError, match="which columns"):
            sw.import_model(tmp_path / "dump")


def test_none_is_a_category_to_scikit_learn_s_encoder():
    X = pd.DataFrame({"plan": pd.Series(["a", "b", None, "b", "b", "a"] * 30, dtype=object)})
    peer = ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[0]).fit(
        X, [0, 3, 9, 3, 3, 0] * 30
    )
    X.loc[0, "plan"] = "never seen"
    np.testing.assert_allclose(sw.import_model(peer).predict(X), peer.predict(X))


def test_a_column_of_codes_takes_its_categories(table):
    X, y = table
    coded = X.assign(island=X.island.cat.codes).drop(columns="sex")
    peer = ensemble.RandomForestClassifier(5, random_state=0).fit(coded, y)
    model = sw.import_model(peer, categories={"island": X.island.cat.categories})
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(coded))


@pytest.mark.parametrize("peer", [lightgbm.LGBMRegressor(**LIGHT), xgboost.XGBRegressor(**EXTREME)])
def test_an_array_holds_codes_as_it_does_for_the_library(peer, table):
    X, y = table[0][["island", "bill_length_mm"]], table[1]
    codes = X.assign(island=X.island.cat.codes).to_numpy()
    np.testing.assert_allclose(sw.import_model(peer.fit(X, y)).predict(codes), peer.predict(X), atol=1e-6)
    numbered = X.assign(island=X.island.cat.rename_categories([2, 0, 1]))
    with pytest.raises(ValueError, match="categories or their codes"):
        sw.import_model(peer.fit(numbered, y)).predict(codes)


@pytest.mark.parametrize("code", [-1, 2, np.nan])
@pytest.mark.parametrize(
    "peer", [lightgbm.LGBMRegressor(**LIGHT), xgboost.XGBRegressor(**EXTREME), tree.DecisionTreeRegressor()]
)
def test_the_code_of_a_missing_value(peer, code):
    X = pd.DataFrame({"plan": ["a", "b", None, "b", "b", "a"] * 30})
    coded = X.assign(plan=X.plan.map({"a": 0, "b": 1}).astype(float).fillna(code))
    given = {-1: ["a", "b"], 2: {0: "a", 1: "b", 2: np.nan}}.get(code, {0: "a", 1: "b"})
    model = sw.import_model(peer.fit(coded, [0, 3, 9, 3, 3, 0] * 30), categories={"plan": given})
    for rows in X, coded:
        np.testing.assert_allclose(model.predict(rows), peer.predict(coded), atol=1e-6)
    with pytest.raises(ValueError, match="dict by code"):
        sw.import_model(peer, categories={"plan": ["a", "b", np.nan]})


@pytest.mark.parametrize("target", RUNNERS)
@pytest.mark.parametrize(
    "peer", [lightgbm.LGBMRegressor(**LIGHT), xgboost.XGBRegressor(**EXTREME), tree.ExtraTreeRegressor()]
)
def test_booleans_in_files_and_exports(peer, target, penguins, tmp_path):
    X = pd.get_dummies(penguins[0][["island", "sex"]]).assign(share=np.linspace(0, 0.9, 344))
    model = sw.import_model(peer.fit(X, penguins[1].str.len() + X.sex_male + X.share))
    check(target, model, X.astype(float) if target == "onnx" else X)
    X.to_csv(tmp_path / "table.csv", index=False)
    found = model.predict(sw.read_table(tmp_path / "table.csv", like=model))
    np.testing.assert_allclose(found, peer.predict(X), atol=1e-5)


def test_lightgbm_rounds_an_array_of_integers():
    X = 1_700_000_000 + np.random.default_rng(0).integers(3000, size=(500, 1))
    peer = lightgbm.LGBMRegressor(**LIGHT).fit(X.astype(float), X[:, 0] % 1000)
    for rows in X, X.astype(float):
        np.testing.assert_allclose(sw.import_model(peer).predict(rows), peer.predict(rows))


def test_an_offset(table):
    X, y = table
    offset = np.linspace(-1, 1, len(y))
    light = lightgbm.LGBMRegressor(objective="poisson", **LIGHT).fit(X, y, init_score=offset)
    extreme = xgboost.XGBRegressor(objective="count:poisson", **EXTREME).fit(X, y, base_margin=offset)
    for peer, wanted in (
        (light, light.predict(X) * np.exp(offset)),
        (extreme, extreme.predict(X, base_margin=offset)),
    ):
        found = sw.import_model(peer, offset="log years").predict(X.assign(**{"log years": offset}))
        np.testing.assert_allclose(found, wanted, rtol=1e-5)
        with pytest.raises(ValueError, match="Import the model with offset"):
            sw.import_model(peer).predict(X, offset=offset)


def test_class_weights_are_not_taken_for_drift(penguins):
    X, y = penguins[0].select_dtypes("number"), penguins[1] == "Chinstrap"
    model = sw.import_model(tree.DecisionTreeClassifier(max_depth=2, class_weight="balanced").fit(X, y))
    assert sum(segment.psi for segment in sw.gains_table(model, X, y)) < 1e-12


def test_a_report_withholds_what_few_rows_have(table):
    X, y = table[0], np.array(["first", "second", "third"], dtype=object)[table[1]]
    y[0] = "Zygmunt"
    assert "Zygmunt" not in sw.export_html(sw.import_model(lightgbm.LGBMClassifier(**LIGHT).fit(X, y)), X, y)
    model = sw.import_model(xgboost.XGBClassifier(**EXTREME).fit(*table))
    assert sw.export_text(model, tree=0).split()[0] == "cover"
    with pytest.raises(ValueError, match="no counts of rows"):
        sw.export_html(model, tree=0)


def test_a_subclass_that_predicts_in_its_own_way_is_refused():
    class OfLogarithms(tree.DecisionTreeRegressor):
        def predict(self, X):
            return np.exp(super().predict(X))

    with pytest.raises(ValueError, match="a predict of its own"):
        sw.import_model(OfLogarithms().fit([[0]], [0]))


@pytest.mark.parametrize(
    ("key", "value"),
    [("split_indices", 2**32), ("left_children", 0), ("right_children", 1), ("categories_sizes", 10**6)],
)
def test_a_tree_that_makes_no_sense(key, value, table, tmp_path):
    peer = xgboost.XGBRegressor(**EXTREME).fit(table[0][["island"]], table[1])
    saved = json.loads(peer.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["trees"][0][key][0] = value
    (tmp_path / "model").write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="damaged"):
        sw.import_model(tmp_path / "model")


def test_text_is_refused_where_the_model_knows_only_codes(table):
    X, y = table
    coded = X.assign(island=X.island.cat.codes)[["island"]]
    model = sw.import_model(lightgbm.LGBMClassifier(**LIGHT).fit(coded, y, categorical_feature=["island"]))
    with pytest.raises(ValueError, match="'island' holds numbers"):
        model.predict(X)


def squared(y, raw):
    return raw - y, np.ones_like(raw)


@pytest.mark.parametrize(
    ("peer", "message"),
    [
        (lightgbm.LGBMRegressor(linear_tree=True, **LIGHT), "linear leaves"),
        (lightgbm.LGBMRegressor(objective=squared, **LIGHT), "custom objective"),
        (lightgbm.LGBMRegressor(reg_sqrt=True, **LIGHT), "reg_sqrt"),
        (lightgbm.LGBMRegressor(objective="cross_entropy", **LIGHT), "cross_entropy"),
        (lightgbm.LGBMClassifier(objective="multiclassova", num_class=2, **LIGHT), "multiclassova"),
        (xgboost.XGBRegressor(n_estimators=2, booster="gblinear"), "gblinear"),
        (xgboost.XGBRegressor(n_estimators=2, objective="reg:logistic"), "reg:logistic"),
        (xgboost.XGBClassifier(n_estimators=2, objective="binary:hinge"), "binary:hinge"),
        (ensemble.GradientBoostingRegressor(n_estimators=2, init=linear_model.Ridge()), "init is a Ridge"),
        (ensemble.BaggingRegressor(linear_model.Ridge()), "of Ridge"),
        (pipeline.make_pipeline(tree.DecisionTreeRegressor()), "last step"),
        (linear_model.Ridge(), "can't import a Ridge"),
    ],
)
def test_what_can_t_be_carried_over_is_refused_by_name(peer, message):
    X = np.random.default_rng(0).normal(size=(200, 2))
    with pytest.raises(ValueError, match=message):
        sw.import_model(peer.fit(X, (X[:, 0] > 0) * 1))


def test_a_category_of_empty_text_is_refused_until_it_has_a_name():
    X = pd.DataFrame({"plan": pd.Categorical(["", "a", "b"] * 50)})
    peer = lightgbm.LGBMRegressor(**LIGHT).fit(X, [9, 0, 1] * 50)
    with pytest.raises(ValueError, match="the category '' of 'plan'"):
        sw.import_model(peer)
    model = sw.import_model(peer, categories={"plan": ["none", "a", "b"]})
    assert model.predict({"plan": "none"}) == pytest.approx(peer.predict(X[:1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["a", "b"]}, "3 different labels"),
        ({"classes": "abc"}, "needs a list"),
        ({"names": ["a"] * 7}, "7 different names"),
        ({"categories": {"islnd": ["a"]}}, "Did you mean 'island'"),
        ({"categories": {"island": ["a"]}}, "needs at least"),
    ],
)
def test_wrong_names(options, message, peer):
    with pytest.raises((ValueError, TypeError), match=message):
        sw.import_model(peer, **options)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The pickle was opened.",)


def test_other_files_are_named(table, tmp_path):
    path, booster = tmp_path / "model.txt", xgboost.XGBClassifier(**EXTREME).fit(*table).get_booster()
    for write, message in [
        (lambda: path.write_bytes(pickle.dumps(Trap())), "a pickle"),
        (lambda: path.write_bytes(pickle.dumps(Trap(), 0)), "a pickle"),
        (lambda: joblib.dump(Trap(), path, compress=3), "a pickle"),
        (lambda: path.write_bytes(booster.save_raw("ubj")), "binary format"),
        (lambda: booster.dump_model(path), "XGBoost's dump"),
        (lambda: booster.dump_model(path, dump_format="json"), "XGBoost's dump"),
        (lambda: sw.save(sw.import_model(booster), path), "Splitwood model already"),
        (lambda: path.write_text("x,y\n1,2\n"), "neither"),
        (lambda: path.write_text(""), "neither"),
        (lambda: path.write_text("[" * 100_000), "nested too deeply"),
    ]:
        write()
        with pytest.raises(ValueError, match=message):
            sw.import_model(path)


@pytest.fixture(params=["text", "dump", "xgboost"])
def content(request, table):
    if request.param == "xgboost":
        return bytes(xgboost.XGBClassifier(**EXTREME).fit(*table).get_booster().save_raw("json"))
    booster = lightgbm.LGBMClassifier(**LIGHT).fit(*table).booster_
    return (
        booster.model_to_string() if request.param == "text" else json.dumps(booster.dump_model())
    ).encode()


def test_a_file_from_windows(content, table, tmp_path):
    (tmp_path / "plain").write_bytes(content)
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    plain, windows = (
        sw.import_model(tmp_path / name).predict_proba(table[0]) for name in ("plain", "windows")
    )
    assert (plain == windows).all()


def test_a_file_that_is_cut_short(content, tmp_path):
    for size in [*range(40, len(content) - 2, len(content) // 60), len(content) - 5]:
        (tmp_path / "model").write_bytes(content[:size])
        with pytest.raises(ValueError, match="damaged"):
            sw.import_model(tmp_path / "model")


def test_a_file_without_its_last_line_needs_its_categories(tmp_path):
    X = pd.DataFrame({"shop no": pd.Categorical([10, 20, 30] * 50)})
    peer = lightgbm.LGBMRegressor(**LIGHT).fit(X, [9, 0, 1] * 50)
    (tmp_path / "model").write_text(peer.booster_.model_to_string().partition("pandas_categorical")[0])
    with pytest.raises(ValueError, match="lacks the categories of 'shop_no'"):
        sw.import_model(tmp_path / "model")
    model = sw.import_model(tmp_path / "model", categories={"shop no": [10, 20, 30]})
    np.testing.assert_allclose(model.predict(X), peer.predict(X))


def test_a_changed_byte_gives_a_working_model_or_a_message(content, table, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        changed = bytearray(content)
        changed[rng.integers(len(content))] = rng.choice(list(b"0123456789-e ,\n\xff"))
        (tmp_path / "model").write_bytes(changed)
        try:
            probabilities = sw.import_model(tmp_path / "model").predict_proba(table[0])
        except ValueError:
            refused += 1
        else:
            np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert 0 < refused < 300


def test_the_command(cli, penguins, table):
    X, y = table
    peer = lightgbm.LGBMClassifier(**LIGHT).fit(X.rename(columns=lambda name: name.replace("_", " ")), y)
    peer.booster_.save_model("model.txt")
    penguins[0].assign(species=penguins[1]).to_csv("penguins.csv", index=False)
    told = cli(
        "import", "model.txt", "-o", "m", "--target", "species", "--classes", "Adelie, Chinstrap,Gentoo"
    )
    assert "Gradient boosting from LightGBM: 15 trees on 7 columns" in told.out
    assert "Accuracy" in cli("evaluate", "m", "penguins.csv").out
    predicted = cli("predict", "m", "penguins.csv").table
    np.testing.assert_allclose(predicted.iloc[:, -3:], peer.predict_proba(X), atol=1e-6)
    assert "--classes needs 3" in cli("import", "model.txt", "-o", "m", "--classes", "a", ok=False).err
    assert "is an input" in cli("import", "model.txt", "-o", "model.txt", ok=False).err
