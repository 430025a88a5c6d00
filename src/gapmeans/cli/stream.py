"""`gapmeans stream`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from gapmeans.cli import options as o
from gapmeans.cli.console import working

Count = Annotated[
    o.Text, o.option("N", "The number of clusters; not needed to resume.", "-k", "--clusters")
]
Method = Annotated[
    o.Text,
    o.option(
        "NAME", "online-mixture (the default), online-pds, online-ocs or online-pcm.", "--method"
    ),
]
State = Annotated[
    Path | None, o.option("FILE", "Keep the model here, and go on from it next time.", "--state")
]
Model = Annotated[Path | None, o.option("FILE", "Score the rows with this saved model.", "--model")]
Learn = Annotated[bool, Option("--learn", help="With --model: go on learning from the rows.")]
Force = Annotated[
    bool, Option("--force", help="With --model: go on despite changed units or absent columns.")
]
SaveEvery = Annotated[
    float, Option("--save-every", metavar="SECONDS", help="How often the state is saved.")
]
Forget = Annotated[
    o.Text, o.option("F", "Follow drift: 0.999 remembers about 1,000 rows.", "--forget")
]
Grow = Annotated[bool, Option("--grow", help="Add a cluster when a new regime appears.")]
Seed = Annotated[int | None, o.option("N", "The same seed gives the same result.", "--seed")]


@o.reads_a_table("sheet", "ordinal", "order", "continuous")
def stream(
    file: Annotated[
        str, Argument(metavar="FILE", help="A CSV or JSON Lines file, or - for standard input.")
    ],
    k: Count = None,
    method: Method = None,
    model: Model = None,
    learn: Learn = False,
    force: Force = False,
    names: o.Names = None,
    state: State = None,
    save_every: SaveEvery = 2.0,
    forget: Forget = None,
    grow: Grow = False,
    use: o.Use = None,
    ignore: o.Ignore = None,
    m: o.Fuzzifier = None,
    scale: o.Scale = None,
    published: o.Published = False,
    settings: o.Settings = None,
    seed: Seed = None,
    **reading: Any,
) -> None:
    """Cluster rows as they arrive, and write a line for each.

    Without --model, the first 20 rows a cluster are answered together, once they give a model.
    To follow a log: tail -n +1 -f log.csv | gapmeans stream - -k 3 --state s.json
    """
    with working():
        from gapmeans.loading import load
        from gapmeans.stream.feed.run import Start, run

        named = {"method": method, "use": use, "ignore": ignore, "random_state": seed, **reading}
        named |= {"grow": grow or None, "published": published or None, "names": names}
        given = {name: value for name, value in named.items() if value is not None}
        given |= o.settings_of(settings, n_clusters=k, m=m, scale=scale, forget=forget)
        start = Start(load(model) if model else None, learn, force)
        stopped_by = run(file, given, state, save_every, start)
    if stopped_by:
        raise Exit(128 + stopped_by)
