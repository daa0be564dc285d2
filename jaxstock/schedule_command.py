"""What `jaxstock schedule` does with its parsed options."""

from argparse import Namespace

from jaxstock import commands


def schedule(options: Namespace) -> None:
    from jaxstock.api.schedule import schedule as make_schedule
    from jaxstock.report.export import write_table
    from jaxstock.report.terminal import print_schedule

    inputs = {"--data": options.data, "--orders": options.orders}
    out = commands._destination(options, {"slot", "shares", "remaining"}, inputs)
    commands._start_jax(devices=1)
    table = make_schedule(
        options.run,
        options.data,
        options.orders,
        tables=options.tables,
        reading=commands._reading(options),
        model=commands._model(options),
        overrides=options.overrides,
    )
    if out:
        write_table(table, out)
    print_schedule(table, out)
