"""What shell commands do: those of scripts, of Markdown and of settings files.

There are two ways in. `settings` finds the commands in JSON, YAML and TOML, and says which of them
a host runs unasked. `scripts` reads a piece of code, in three steps:

1. `gate` passes over code that has none of the words that a rule needs, which is most code.
2. `dialects` lowers the rest to the one small `form`, with `bash` or `powershell` and `syntax`.
3. `walk` steps through that form. It runs nothing, and keeps in a `state` where values came from.

The walk asks `outputs` and `decoding` what each command prints or writes, and shows it to the
rules: `network` (what is sent), `running` (what is run), `changes` (what lasts) and `redirects`
(where packages come from). A new rule needs its words in `gate`, or it is never asked.
"""
