"""The measures of a pivoted table that were taken at several visits."""

from gapmeans.results.diagnostics.findings import Course
from gapmeans.tables import Table


def find_courses(table: Table) -> list[Course]:
    """A course for each measure with numbers at two visits or more, clustered or described."""
    if table.pivot is None:
        return []
    outcomes = table.aside["describe"].rules if "describe" in table.aside else ()
    numbers = {rule.name for rule in (*table.rules, *outcomes) if rule.kind == "number"}
    axis, courses = table.pivot.axes[-1], []
    across = f"days from the first {axis.column}" if axis.days == "subject" else axis.column
    for measure, every in table.pivot.trajectories().items():
        if len(columns := [column for column in every if column.name in numbers]) > 1:
            courses.append(
                Course(
                    measure=measure,
                    unit=columns[0].unit,
                    across=across,
                    columns=[column.name for column in columns],
                    visits=[column.visit or "" for column in columns],
                    times=[c.levels[-1] if c.time is None else c.time for c in columns],
                )
            )
    return courses
