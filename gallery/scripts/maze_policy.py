"""The moves that XCS learned in Maze5, seeing only the eight cells round it."""

from prodsys.classifiers import XCS, draw_policy
from prodsys.environments import Maze

maze = Maze.named("maze5")
draw_policy(maze, XCS(seed=1).learn(maze, trials=5000)).save("maze-policy.png")
