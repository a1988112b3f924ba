"""XCS learns the 11-multiplexer: its rules, its learning curves, and a picture of each."""

from pathlib import Path

from prodsys.classifiers import XCS, experiment
from prodsys.environments import Multiplexer

task = Multiplexer(11)
runs = experiment([XCS(seed=seed) for seed in range(10)], task, trials=20_000, points=40)
agent = runs.best.learn(task, trials=50_000)  # more trials leave fewer rules
print(f"{task.score(agent):.0%} correct, with {agent.size} rules. The best:")
for rule in agent.system.rules[:16]:
    print(f"  {rule.condition} -> {rule.result}   predicts {rule.attributes['prediction']:.0f}")

Path("output").mkdir(exist_ok=True)
agent.save("output/multiplexer.rules")
agent.system.render().save("output/multiplexer-rules.png")
runs.plot().save("output/multiplexer-curves.png")
