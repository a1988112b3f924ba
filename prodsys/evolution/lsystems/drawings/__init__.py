"""The search for a plain bracketed grammar that draws a picture's lines.

`centerlines` analyses the picture once, and `roots` ranks the points where a plant may start. A
grammar is a string (`genes`), whose drawing is sampled without a derivation (`expansion`), compared
with the lines (`placement`) and aligned to them (`poses`). A plant grows from a random seed
(`seeds`) by local search (`greedy_search`, `neighborhoods`). A curve is read along its line by a
beam search (`curves`, `beam_search`, `hypotheses`) over tracked paths (`calibration`, `tracker`,
`kalman`). `operators` combines these and `mutations` for the evolutionary search, and `conversion`
turns the results into L-systems.
"""
