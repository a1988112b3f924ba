"""RuleClassifier and RuleRegressor: the scikit-learn interface, accuracy and invalid input."""

import copy
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import prodsys as ps
from prodsys.classifiers import RuleClassifier, RuleRegressor

SMALL = {"population": 150, "random_state": 0}
both_forms = pytest.mark.parametrize("compact", [False, True])


def create_loans(count, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age (years)": rng.integers(18, 70, count),
            "income": rng.lognormal(10, 0.5, count).round(),
            "home": rng.choice(["owns", "rents", "with: family", None], count),
            "member": rng.random(count) < 0.5,
            "name": [f"person {seed}-{n}" for n in range(count)],
        }
    )
    frame.loc[rng.random(count) < 0.1, "income"] = np.nan
    granted = (frame["age (years)"] > 30) & (frame.home == "owns") | frame.income.isna()
    return frame, np.where(granted, "yes", "no")


@functools.cache
def fit_on_loans(estimator_class, compact):
    frame, labels = create_loans(500, 0)
    numbers = 100 * (labels == "yes") + frame["age (years)"] / 2
    model = estimator_class(compact=compact, population=800, random_state=0)
    return model.fit(frame, labels if estimator_class is RuleClassifier else numbers)


@pytest.mark.filterwarnings("ignore:Skipping check")
@pytest.mark.parametrize(
    "model",
    [RuleClassifier(**SMALL), RuleRegressor(**SMALL), RuleClassifier(compact=True, **SMALL)],
)
def test_passes_scikit_learn_estimator_checks(model):
    check_estimator(model)


@both_forms
def test_frame_with_text_and_missing_values_is_learned(compact):
    frame, labels = create_loans(1000, 1)
    assert fit_on_loans(RuleClassifier, compact).score(frame, labels) > 0.99
    numbers = 100 * (labels == "yes") + frame["age (years)"] / 2
    assert fit_on_loans(RuleRegressor, compact).score(frame, numbers) > 0.96


def test_compact_list_recovers_the_generating_rules():
    system = fit_on_loans(RuleClassifier, True).system_
    assert sorted(f"{rule.condition} -> {rule.result}" for rule in system.rules) == [
        "`age (years)` > 30 & home is owns -> yes",
        "income is missing -> yes",
    ]
    assert system.default == "no"


def test_digits_accuracy_is_near_random_forest_and_list_exceeds_decision_tree():
    digits = datasets.load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(*digits, random_state=0)
    vote, decision_list, forest, tree = models = [
        RuleClassifier(random_state=0),
        RuleClassifier(compact=True, random_state=0),
        RandomForestClassifier(random_state=0),
        DecisionTreeClassifier(random_state=0),
    ]
    scores = {model: model.fit(train, train_labels).score(test, test_labels) for model in models}
    assert scores[vote] > scores[forest] - 0.025
    assert scores[decision_list] > scores[tree]
    assert len(decision_list.system_.rules) < tree.get_n_leaves() / 3
    assert vote.predict_proba(test).max(axis=1).mean() == pytest.approx(scores[vote], abs=0.04)


@both_forms
@pytest.mark.parametrize("estimator_class", [RuleClassifier, RuleRegressor])
def test_the_saved_system_predicts_exactly_as_the_estimator(estimator_class, compact, tmp_path):
    model = fit_on_loans(estimator_class, compact)
    frame, _ = create_loans(300, 2)
    frame.loc[:20, "home"], frame.loc[10:40, "age (years)"] = "boat", np.nan
    model.system_.save(tmp_path / "m.rules")
    loaded = ps.load(tmp_path / "m.rules")
    assert loaded == model.system_
    assert loaded.predict(frame).tolist() == model.predict(frame).tolist()
    assert "person" not in loaded.to_text()


@both_forms
def test_probabilities_and_explanations_agree_with_the_prediction(compact):
    model = fit_on_loans(RuleClassifier, compact)
    frame, _ = create_loans(60, 3)
    predictions, probabilities = model.predict(frame), model.predict_proba(frame)
    assert (model.classes_[probabilities.argmax(axis=1)] == predictions).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    for row, rules in zip(frame.to_numpy(), model.explain(frame), strict=True):
        *_, step = model.system_.trace(start=row)
        fired = [match.rule for match in step.fired]
        assert rules == fired or (not fired and str(*rules) == "any -> no")


@both_forms
def test_many_categories_are_distinguished(compact):
    codes = np.random.default_rng(0).integers(100, size=1500)
    frame = pd.DataFrame({"shop": pd.Categorical(codes), "noise": np.arange(1500) % 7})
    model = RuleClassifier(compact=compact, population=600, random_state=0)
    assert cross_val_score(model, frame, codes % 3 == 0, cv=2).min() > 0.95


def test_max_rules_caps_the_list():
    model = RuleClassifier(max_rules=2, **SMALL).fit(*datasets.load_digits(return_X_y=True))
    assert len(model.system_.rules) == 2


@both_forms
@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e200])
def test_the_scale_of_a_column_does_not_matter(scale, compact):
    rows = np.random.default_rng(0).normal(size=(100, 2))
    model = RuleClassifier(compact=compact, **SMALL).fit(rows * scale, rows[:, 0] > 0.3)
    assert model.score(rows * scale, rows[:, 0] > 0.3) > 0.97


@both_forms
def test_uninformative_table_predicts_the_majority_or_mean(compact):
    rows = pd.DataFrame({"same": [1] * 9, "empty": [None] * 9})
    classifier = RuleClassifier(compact=compact, **SMALL)
    regressor = RuleRegressor(compact=compact, **SMALL)
    assert set(classifier.fit(rows, [*"aabbbbbbb"]).predict(rows)) == {"b"}
    assert set(classifier.fit(rows, ["only"] * 9).predict(rows)) == {"only"}
    assert set(regressor.fit(rows, [2.5] * 9).predict(rows)) == {2.5}


def test_columns_are_matched_by_name():
    model = fit_on_loans(RuleClassifier, False)
    frame, _ = create_loans(50, 4)
    assert (model.predict(frame.assign(extra=1).iloc[:, ::-1]) == model.predict(frame)).all()
    with pytest.raises(ps.ProdsysError, match="no column 'income'"):
        model.predict(frame.drop(columns="income"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*map(str, range(39)), "tbd"], "'tbd' is not a number"),
        (pd.date_range("2020", periods=40), "convert it to numbers"),
        ([*range(39), np.inf], "finite"),
    ],
)
def test_malformed_column_is_rejected(column, message):
    with pytest.raises(ps.ProdsysError, match=message):
        RuleClassifier(**SMALL).fit(pd.DataFrame({"x": column}), [0, 1] * 20)


@pytest.mark.parametrize(
    "parameters",
    [{"population": -1}, {"population": 1e12}, {"trials": 0}, {"max_rules": 0}, {"compact": "no"},
     {"random_state": -1}, {"class_weight": "auto"}, {"class_weight": {"Yes": 2}},
     {"class_weight": {"yes": -1}}],
)  # fmt: skip
def test_invalid_parameter_raises_and_keeps_the_previous_fit(parameters):
    model = copy.copy(fit_on_loans(RuleClassifier, False))
    frame, labels = create_loans(50, 5)
    before = model.predict_proba(frame)
    with pytest.raises(ps.ProdsysError, match=f"{next(iter(parameters))}|seed"):
        model.set_params(**parameters).fit(frame.iloc[:, :2], labels)
    assert (model.predict_proba(frame) == before).all()


@pytest.mark.parametrize("estimator_class", [RuleClassifier, RuleRegressor])
def test_column_name_in_place_of_labels_is_explained(estimator_class):
    with pytest.raises(ps.ProdsysError, match=r"fit\(X.drop\(columns='home'\), X\['home'\]\)"):
        estimator_class().fit(create_loans(10, 0)[0], "home")


def test_unknown_class_weight_key_lists_the_classes():
    with pytest.raises(ps.ProdsysError, match=r"'Yes'; the classes are \['no', 'yes'\]$"):
        RuleClassifier(class_weight={"Yes": 3}).fit([[0], [1]], ["no", "yes"])


@pytest.mark.parametrize("rows", [[{"age": 1}, {"age": 2}], {"age": [1, 2]}])
def test_dicts_are_rejected_with_the_conversion(rows):
    message = r"^X must be an array.*pandas.DataFrame\(X\)$"
    with pytest.raises(ps.ProdsysError, match=message):
        RuleRegressor().fit(rows, [0, 1])
    with pytest.raises(ps.ProdsysError, match=message):
        fit_on_loans(RuleClassifier, False).predict(rows)


def test_out_of_range_prediction_does_not_modify_the_model():
    model = fit_on_loans(RuleClassifier, False)
    frame, _ = create_loans(50, 6)
    before = model.system_.to_text()
    model.predict(frame.assign(income=-1e9, home="tent"))
    assert model.system_.to_text() == before


def test_the_layout_of_an_array_does_not_matter():
    rows, labels = datasets.load_wine(return_X_y=True)
    layouts = [rows, np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2], rows.tolist()]
    assert len({RuleClassifier(**SMALL).fit(variant, labels).system_ for variant in layouts}) == 1


def test_models_share_no_random_stream():
    def fit_model(seed):
        return RuleClassifier(population=150, random_state=seed).fit(*create_loans(100, 0))

    with ThreadPoolExecutor(2) as threads:
        first, second, unseeded, other = threads.map(fit_model, [1, 1, None, None])
    assert first.system_ == second.system_ == fit_model(1).system_
    assert unseeded.system_ != other.system_
    assert fit_model(unseeded.seed_).system_ == unseeded.system_


@pytest.mark.parametrize("estimator_class", [RuleClassifier, RuleRegressor])
def test_prediction_is_never_nan(estimator_class):
    with pytest.raises(ps.ProdsysError, match="row 3 has no label"):
        estimator_class(**SMALL).fit(np.eye(3), [0, 1, np.nan])
    model = estimator_class(**SMALL).fit(np.eye(3), [0, 1, 1])
    assert 0 <= model.predict([[np.nan] * 3])[0] <= 1


@both_forms
def test_an_unknown_category_counts_as_missing(compact):
    model = fit_on_loans(RuleClassifier, compact)
    frame, _ = create_loans(50, 7)
    unknown = model.predict_proba(frame.assign(home="boat"))
    missing = model.predict_proba(frame.assign(home=None))
    assert (unknown == missing).all()


def test_cross_validation_stratifies():
    rows, labels = datasets.load_iris(return_X_y=True)  # sorted by class
    names, model = np.array(["c", "a", "b"])[labels], RuleClassifier(**SMALL)
    assert is_classifier(model)
    assert clone(model).fit(rows, names).classes_.tolist() == ["a", "b", "c"]
    assert cross_val_score(model, rows, names, cv=3).min() > 0.85
