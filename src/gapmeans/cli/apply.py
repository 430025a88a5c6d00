"""`gapmeans apply`."""

from typing import Annotated, Any

from typer import Argument, Option

from gapmeans.cli import options as o
from gapmeans.cli.console import show, working
from gapmeans.errors import quietly


@o.reads_a_table("categorical", "ordinal", "order", "continuous", "as_typed")
def apply(
    model: Annotated[str, Argument(metavar="MODEL", help="The model.json of an earlier fit.")],
    file: o.File,
    out: o.Out = None,
    force: Annotated[
        bool, Option("--force", help="Go on even if units seem changed or most columns are absent.")
    ] = False,
    names: o.Names = None,
    id: o.Id = None,
    weights: o.Weights = None,
    describe: o.Describe = None,
    covariates: o.Covariates = None,
    xlsx: o.Xlsx = False,
    scheduler: o.Scheduler = None,
    transpose: o.Transpose = False,
    **reading: Any,
) -> None:
    """Put the rows of another table into a saved model's clusters."""
    with working(), quietly():
        from gapmeans.loading import load

        reading |= {"transpose": transpose, "weights": weights, "describe": describe}
        reading |= {"covariates": covariates, "names": names}
        result = load(model).apply(
            file, force, id=id, out=out, xlsx=xlsx, scheduler=scheduler, **reading
        )
        summary = result.summary()
    show(summary, result, out)
