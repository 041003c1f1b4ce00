"""What programs do, found by following data through their syntax trees.

Start at `flow`. It asks `words` which programs can matter, and has `trees` parse those; `lowering`
turns other languages into Python's tree. A `walk` then reads each as if running it, with `values`
that hold possible texts and the marks of their origins. `syntax` says what each node does, with
`calls` and `members`. A call that leaves the skill is looked up in `library`, which points to
`sources`, `folding`, `storage`, `network` or `processes`. Data that reaches a sink is judged in
`verdicts`. A language without a grammar is cut into `statements`, whose names `chains` follows.
"""
