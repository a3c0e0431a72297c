"""One module per subcommand, each with a click command named `command`.

`tagreuse --help` imports them all, so they import heavy libraries inside their functions.
"""
