"""Neural rules, fuzzy rules and clustering, each against a baseline, in CPU seconds."""

from functools import partial

import numpy as np
from measure import measure_seconds, print_table
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from prodsys.classifiers import ELF, XCSF, FuzzyLCS, Networks, NeuralLCS, RuleClusterer
from prodsys.environments import Cart, Multiplexer, Table

ROWS = np.random.default_rng(1).random((2000, 2))
SURFACE = Table(ROWS, np.sin(3 * ROWS[:, 0]) * ROWS[:, 1])


def measure_fit(fit, score):
    """Return the time that `fit` takes, and the score of its result."""
    results = []
    return measure_seconds(lambda: results.append(fit()), 2), float(score(results[0]))


def compare_fits(name, baseline_name, fit, fit_baseline, score):
    result, baseline = measure_fit(fit, score), measure_fit(fit_baseline, score)
    return name, *result, baseline_name, *baseline, baseline[0] / result[0]


def fit_xcsf_networks():
    import xcsf

    layer = {"type": "connected", "evolve_weights": True}
    layers = {"layer_0": layer | {"activation": "relu", "n_init": 4}}
    layers["layer_1"] = layer | {"activation": "logistic", "n_init": 1}
    agent = xcsf.XCS(
        x_dim=2, y_dim=1, n_actions=1, omp_num_threads=1, random_state=1, pop_size=400,
        max_trials=10_000, perf_trials=10_000, e0=0.002, action={"type": "integer"},
        condition={"type": "neural", "args": layers}, prediction={"type": "rls_linear"},
    )  # fmt: skip
    agent.fit(ROWS, SURFACE.labels[:, None], verbose=False)
    return lambda rows: agent.predict(np.array(rows))[:, 0]


def search_kmeans(rows):
    labelings = (KMeans(k, n_init=3, random_state=1).fit_predict(rows) for k in range(2, 16))
    return max(labelings, key=lambda labels: silhouette_score(rows, labels, sample_size=1000))


def play_reference_episodes(agent, task, count):
    task.evaluate(
        lambda rows: [agent.system.run(start=row, seed=0) for row in np.asarray(rows)], count
    )
    return agent


def run_benchmarks():
    multiplexer, cart = Multiplexer(6), Cart()
    yield compare_fits(
        "NeuralLCS, 6-multiplexer (accuracy)",
        "scikit-learn's MLP, 24 units",
        lambda: NeuralLCS(seed=1).learn(multiplexer),
        lambda: MLPClassifier(24, max_iter=5000, random_state=1).fit(*multiplexer.cases),
        multiplexer.score,
    )
    yield compare_fits(
        "XCSF with Networks, 10,000 trials (R²)",
        "xcsf's neural conditions",
        lambda: XCSF(seed=1, condition=Networks(4), population=400).learn(SURFACE, 10_000),
        fit_xcsf_networks,
        SURFACE.score,
    )
    yield compare_fits(
        "FuzzyLCS, two inputs (R²)",
        "scikit-learn's MLP",
        lambda: FuzzyLCS(seed=1).learn(SURFACE),
        lambda: MLPRegressor(random_state=1).fit(*SURFACE.cases),
        SURFACE.score,
    )
    controller = ELF(seed=1).learn(cart, 20_000)
    yield compare_fits(
        "ELF, learning from 10 more episodes (return)",
        "10 episodes with the reference step",
        partial(controller.learn, cart, 10),
        partial(play_reference_episodes, controller, cart, 10),
        cart.score,
    )
    for shape in (1000, 2), (100_000, 10):
        points, labels = make_blobs(*shape, centers=8, center_box=(-40, 40), random_state=1)
        yield compare_fits(
            f"RuleClusterer, {shape[0]:,} by {shape[1]} (adjusted Rand)",
            "k-means for k = 2 to 15, by silhouette",
            partial(RuleClusterer(random_state=1).fit_predict, points),
            partial(search_kmeans, points),
            partial(adjusted_rand_score, labels),
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        header = ["Workload (score)", "s", "Score", "Baseline", "s", "Score", "Speedup"]
        print_table(header, run_benchmarks())
