"""XCS determines the number of clusters (after Tamee, Bull and Pinngern, 2007).

On eight separated blobs it finds eight clusters and matches k-means with k = 8. It often merges
blobs that overlap.
"""

import functools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from prodsys.classifiers import RuleClusterer

MIN_DISTANCES = {"separated": 7, "overlapping": 3}  # between centers, in standard deviations
SEEDS = range(1, 11)


def generate_blobs(seed, min_distance):
    rng, centers = np.random.default_rng(seed), []
    while len(centers) < 8:
        center = rng.uniform(0, 4 * min_distance, 2)
        if all(np.linalg.norm(center - other) > min_distance for other in centers):
            centers.append(center)
    return make_blobs(400, centers=np.array(centers), random_state=seed)


@functools.cache
def run_experiment(seed, min_distance=MIN_DISTANCES["separated"]):
    """Return the fitted model, its adjusted Rand index, and that of k-means with k = 8."""
    points, true_labels = generate_blobs(seed, min_distance)
    model = RuleClusterer(random_state=seed).fit(points)
    kmeans = KMeans(8, n_init=10, random_state=seed).fit(points)
    return model, *(adjusted_rand_score(true_labels, fitted.labels_) for fitted in (model, kmeans))


def main():
    figure = Figure((8.5, 4.2), layout="constrained")
    for axes, (name, distance) in zip(figure.subplots(1, 2), MIN_DISTANCES.items(), strict=True):
        runs = [run_experiment(seed, distance) for seed in SEEDS]
        models, scores, kmeans_scores = zip(*runs, strict=True)
        print(f"{name}: clusters found", *(model.n_clusters_ for model in models))
        print(f"  adjusted Rand {np.mean(scores):.3f}; k-means, {np.mean(kmeans_scores):.3f}")
        points, _ = generate_blobs(SEEDS[0], distance)
        axes.scatter(*points.T, 12, models[0].labels_, cmap="tab10", vmin=0, vmax=10)
        axes.set(title=f"8 {name} blobs: {models[0].n_clusters_} found", aspect="equal")
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/clustering.png")


if __name__ == "__main__":
    main()
