"""RuleClassifier and RuleRegressor against scikit-learn's random forest and decision tree.

python benchmarks/tables.py                   scikit-learn's tables and generated ones
python benchmarks/tables.py DIRECTORY         each CSV there; its last column is the label
python benchmarks/tables.py --regression ...  RuleRegressor, scored by 100 times R squared
python benchmarks/tables.py --interactions    parity among irrelevant columns, and random labels
python benchmarks/tables.py --large           time and memory on 100,000 rows
python benchmarks/tables.py --folds N ...     only the first N of the five folds

The letter recognition table (Frey and Slate, UCI) is `LetterRecognition` in R's package mlbench.
"""

import argparse
import resource
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import get_cpu_seconds, print_table
from sklearn import datasets, ensemble, model_selection, tree

from prodsys.classifiers import RuleClassifier, RuleRegressor

# The distribution of the columns, the order of the interaction, and the column count.
INTERACTIONS = [
    ("uniform 0-2", 2, 1000),
    ("uniform 0-2", 3, 100),
    ("binomial 0-2", 2, 1000),
    ("binomial 0-2", 3, 100),
    ("normal", 2, 1000),
    ("normal", 3, 100),
    ("normal", 0, 50),
]
TRAINING_ROW_COUNT, TEST_ROW_COUNT = 1600, 4000


def create_customers(row_count):
    """Return numbers, categories and missing values, with a noisy label from a few rules."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 16)).round(3)).add_prefix("n")
    for name, count in {"plan": 3, "channel": 6, "region": 12, "shop": 80}.items():
        frame[name] = [f"{name}{code}" for code in rng.integers(count, size=row_count)]
    logits = 3 * ((frame.n0 > 0.3) & (frame.plan != "plan0")) + 1.5 * frame.n1 * (frame.n2 > 0)
    logits += 2 * frame.shop.str.endswith(("1", "4", "7")) - 2 * (frame.region < "region3") - 0.5
    frame.loc[rng.random(row_count) < 0.1, "n1"] = np.nan
    return frame, np.where(rng.logistic(size=row_count) < 1.5 * logits, "leaves", "stays")


def create_interaction(distribution, order, column_count, rng):
    """Return rows, a parity label with 10% flipped (random at order 0), and the true columns.

    With binomial or normal columns, no proper subset of the true columns has an effect.
    """
    shape = TRAINING_ROW_COUNT + TEST_ROW_COUNT, column_count
    if distribution == "normal":
        rows = rng.normal(size=shape)
    else:
        rows = (
            rng.binomial(2, 0.5, shape)
            if "binomial" in distribution
            else rng.integers(3, size=shape)
        )
    columns = rng.choice(column_count, order, replace=False)
    bits = rows[:, columns] > 0 if distribution == "normal" else rows[:, columns] == 1
    return rows, bits.sum(axis=1) % 2 ^ (rng.random(len(rows)) < (0.1 if order else 0.5)), columns


def iterate_tables(directory, is_regression):
    if directory:
        for path in sorted(directory.glob("*.csv")):
            frame = pd.read_csv(path)
            yield path.stem, frame.iloc[:, :-1], frame.iloc[:, -1]
    elif is_regression:
        yield "diabetes", *datasets.load_diabetes(return_X_y=True)
        yield "friedman1", *datasets.make_friedman1(2000, noise=1, random_state=0)
        yield "friedman3", *datasets.make_friedman3(1000, noise=0.1, random_state=0)
    else:
        for name in ("iris", "wine", "breast_cancer", "digits"):
            yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
        options = {"n_informative": 8, "n_classes": 3, "random_state": 0}
        yield "clusters", *datasets.make_classification(5000, 30, **options)
        yield "customers", *create_customers(3000)


def create_models(is_regression):
    """Return the vote, the forest, the decision list and the tree."""
    suffix = "Regressor" if is_regression else "Classifier"
    estimator_class = RuleRegressor if is_regression else RuleClassifier
    return [
        estimator_class(random_state=0),
        getattr(ensemble, f"RandomForest{suffix}")(random_state=0),
        estimator_class(compact=True, random_state=0),
        getattr(tree, f"DecisionTree{suffix}")(random_state=0),
    ]


def measure_model(model, rows, labels, folds):
    """Return the mean score, CPU seconds to fit, and size. A list's default counts as a rule."""
    has_rules, labels, results = hasattr(model, "compact"), np.asarray(labels), []
    rows = pd.DataFrame(rows) if has_rules else pd.get_dummies(pd.DataFrame(rows), dtype=float)
    for train, test in folds:
        start_time = get_cpu_seconds()
        model.fit(rows.iloc[train], labels[train])
        seconds = get_cpu_seconds() - start_time
        size = len(model.system_.rules) + 1 if has_rules else getattr(model, "get_n_leaves", int)()
        results.append([100 * model.score(rows.iloc[test], labels[test]), seconds, size])
    return np.mean(results, axis=0)


def compare_on_tables(directory, is_regression, fold_count):
    splitter = model_selection.KFold if is_regression else model_selection.StratifiedKFold
    results = []
    for name, rows, labels in iterate_tables(directory, is_regression):
        folds = [*splitter(5, shuffle=True, random_state=0).split(rows, labels)][:fold_count]
        vote, forest, compact, single_tree = (
            measure_model(model, rows, labels, folds) for model in create_models(is_regression)
        )
        ensembles = [vote[0], forest[0], vote[1], forest[1]]
        results.append(
            [*ensembles, compact[0], single_tree[0], compact[2], single_tree[2], compact[1]]
        )
        yield name, "{} x {}".format(*rows.shape), *results[-1]
    yield "mean", "", *np.mean(results, axis=0)


def compare_on_interactions():
    rng = np.random.default_rng(101)
    folds = [(range(TRAINING_ROW_COUNT), range(-TEST_ROW_COUNT, 0))]
    for distribution, order, column_count in INTERACTIONS:
        rows, labels, columns = create_interaction(distribution, order, column_count, rng)
        vote, forest, compact, _ = create_models(is_regression=False)
        cells = [distribution, order, column_count]
        for model in (vote, compact):
            accuracy, seconds, _ = measure_model(model, rows, labels, folds)
            confidence = 100 * model.predict_proba(rows[-TEST_ROW_COUNT:]).max(axis=1).mean()
            cells += [accuracy, confidence, seconds]
        top_columns = np.argsort(-vote.feature_importances_)[:order]
        yield (
            *cells,
            set(top_columns) == set(columns),
            measure_model(forest, rows, labels, folds)[0],
        )


def compare_on_large_table():
    rows, labels = create_customers(120_000)
    vote, forest, compact, single_tree = create_models(is_regression=False)
    for model in (vote, compact, single_tree, forest):
        results = measure_model(model, rows, labels, [(range(100_000), range(100_000, 120_000))])
        yield model, *results, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    for flag in ("--regression", "--interactions", "--large"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    create_models(arguments.regression)[2].fit(np.eye(20), np.arange(20) % 2)  # compiles
    if arguments.large:
        header = ["model", "accuracy", "CPU s", "size", "peak MB so far"]
        print_table(header, compare_on_large_table())
    elif arguments.interactions:
        header = ["columns", "order", "count", "vote", "confidence", "CPU s", "compact"]
        header += ["confidence", "CPU s", "true columns first", "forest"]
        print_table(header, compare_on_interactions())
    else:
        header = ["table", "shape", "vote", "forest", "CPU s", "forest's s", "compact", "tree"]
        header += ["rules", "leaves", "compact's s"]
        results = compare_on_tables(arguments.directory, arguments.regression, arguments.folds)
        print_table(header, results)
