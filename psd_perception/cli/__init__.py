"""The `psd` command, one module a subcommand."""
