"""`prodsys studio`."""

import importlib.util
from contextlib import suppress
from typing import Annotated

from typer import Argument, Context, Option

from prodsys.cli.options import EntryOption
from prodsys.core.errors import ProdsysError


def open_studio(
    context: Context,
    source: Annotated[
        str | None, Argument(metavar="[SOURCE]", help="A preset's name, or a file to open.")
    ] = None,
    entry: EntryOption = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="[default: 8642, or any free port]")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in the default browser.")] = True,
) -> None:
    """Browse, edit, breed, evolve and learn in the browser."""
    if importlib.util.find_spec("nicegui") is None:
        raise ProdsysError(
            'the studio needs NiceGUI; in the clone, run `pip install ".[studio]"` or `make studio`'
        )
    from prodsys.studio.documents import load_document
    from prodsys.studio.jobs import job_limits
    from prodsys.studio.server import StudioServer

    job_limits.update(context.obj)  # the values of --limit
    document = None if source is None else load_document(source, entry)
    server = StudioServer(port)
    url = server.create_url(document)
    print(f"The studio is at {url}\nCtrl-C stops it; your work is saved.", flush=True)
    if browser:
        server.open_browser(url)
    with suppress(KeyboardInterrupt):
        server.run()
