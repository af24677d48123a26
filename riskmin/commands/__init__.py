"""One module for each subcommand, with `add_flags(parser)` and `run(arguments)`.

A command imports what is slow to load inside `run`, so that its `--help` does not wait for that.
"""
