"""A second net, for what the readers that follow data have lost or have no grammar for.

It needs no tree, and so reads any language. `meetings` looks for abilities that stand close
together and that honest code seldom combines, as `meetings.toml` lists them. `disguises` first
spells out what a script has encoded, and `addresses` says whom it deals with.
"""
