"""The report: `findings` makes the runs, `sections` their tables, and `page` the HTML."""
