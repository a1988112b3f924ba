"""The fern's fronds unroll."""

import prodsys as ps

ps.export(ps.load("lady-fern"), "fern-growth.webp", animate="growth", frames=40, size=360, seed=1)
