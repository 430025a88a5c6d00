"""The drawing behind `gapmeans.report.plot`, one file for each kind of picture."""
