"""A morph from the fern's maps to the dragon's."""

import prodsys as ps

fern, dragon = ps.load("fern"), ps.load("dragon")
ps.export(fern, "morph.webp", morph_to=dragon, frames=36, size=360, seed=1)
