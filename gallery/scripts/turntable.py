"""The leafy bush, turning."""

import prodsys as ps

ps.export(ps.load("leafy-bush"), "turntable.webp", animate="turntable", size=360, seed=1)
