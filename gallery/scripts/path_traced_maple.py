"""Another seed of the maple, path-traced with Mitsuba."""

import prodsys as ps

ps.export(ps.load("maple"), "maple.png", size=720, seed=2, renderer="mitsuba", samples=48)
