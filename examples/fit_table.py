"""Fit rules to a table of wines, print the decision list, and explain one prediction."""

from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from prodsys.classifiers import RuleClassifier

wines, growers = load_wine(return_X_y=True, as_frame=True)
growers = growers.map({0: "first", 1: "second", 2: "third"})
train, test, train_labels, test_labels = train_test_split(wines, growers, random_state=1)

for compact in (False, True):
    model = RuleClassifier(compact=compact, random_state=1).fit(train, train_labels)
    print(f"{len(model.system_.rules)} rules: {model.score(test, test_labels):.0%} test accuracy")

print(model.system_.rules, f"otherwise {model.system_.default}", sep="\n")
print("The first test row:", *model.explain(test[:1])[0])
print("The most important column:", wines.columns[model.feature_importances_.argmax()])

Path("output").mkdir(exist_ok=True)
model.system_.save("output/wines.rules")
