"""`toolmend demo`"""

from __future__ import annotations

import contextlib
import signal

import click


@click.command("demo")
@click.option("--dashboard", is_flag=True, help="Fill a scratch store with traffic, and serve its dashboard.")
@click.option(
    "--admin-port", type=click.IntRange(0, 65535), default=0, help="The dashboard's port. By default, any."
)
def command(dashboard: bool, admin_port: int) -> None:
    """See it work on this machine, with no key."""
    from toolmend.demo.screen import Screen
    from toolmend.demo.stage import StageError, set_up
    from toolmend.demo.tour import Tour

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the proxy is stopped too
    try:
        if dashboard:
            _serve_dashboard(admin_port)
        else:
            with set_up(admin_port=admin_port) as stage:
                Tour(stage, Screen()).run()
    except StageError as error:
        raise click.ClickException(str(error)) from None


def _serve_dashboard(port: int) -> None:
    from toolmend.demo import traffic
    from toolmend.demo.stage import StageError, set_up

    with set_up(traffic.POLICY, port) as stage:
        click.echo("Sending made-up traffic through toolmend to a stand-in for the API...")
        traffic.send(stage)
        with contextlib.suppress(KeyboardInterrupt):
            click.echo(f"Dashboard: {stage.admin_url}")
            click.echo(f"The same in a terminal: toolmend report --audit {stage.audit}")
            click.echo("Press Ctrl-C to stop. The scratch store is then deleted.")
            stage.proxy.wait()
            raise StageError("The proxy has stopped.")
