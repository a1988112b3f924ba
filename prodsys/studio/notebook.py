"""The live editor in a notebook."""

import functools
import os
import threading
from typing import Any

import prodsys as ps
from prodsys.studio.documents import Document, load_document
from prodsys.studio.page import linked_documents
from prodsys.studio.server import StudioServer

# The frame takes the notebook's name for this machine. As another site, it would have no session
# storage, which NiceGUI needs, in a browser that blocks third-party cookies.
_LOAD_SCRIPT = (
    "const url = new window.URL(this.dataset.url); this.onload = null; "
    "if (location.hostname == 'localhost') url.hostname = 'localhost'; this.src = url"
)


class NotebookEditor:
    """The studio in a cell's output, with a system in its editor.

    The notebook's kernel must run on the same machine as the browser.

    Parameters
    ----------
    source : System, str or path-like
        A system, the name of a preset, or a file.
    entry : str or int, optional
        The name or the index of a system in the file.
    height : int, default 680
        The height of the editor in pixels.

    Attributes
    ----------
    url : str
        The page's address, which contains the access token.
    """

    def __init__(
        self,
        source: ps.System[Any, Any, Any] | str | os.PathLike[str],
        entry: str | int | None = None,
        height: int = 680,
    ) -> None:
        if isinstance(source, ps.System):
            document = Document(source.kind, source.to_text())
        else:
            document = load_document(source, entry)
        self.url, self._height = _start_server().create_url(document), int(height)

    @property
    def system(self) -> Any:
        """The system as it is in the editor now."""
        return ps.parse(linked_documents[self.url.rpartition("=")[2]].text)

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self._height}px; border: 0"
        return (
            f'<iframe data-url="{self.url}" onload="{_LOAD_SCRIPT}" style="{style}" '
            'title="prodsys studio" allow="clipboard-write"></iframe>'
        )


@functools.cache
def _start_server() -> StudioServer:
    server = StudioServer(port=0)
    threading.Thread(target=server.run, daemon=True).start()
    return server
