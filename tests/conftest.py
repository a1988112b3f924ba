"""With pytest-xdist, one worker runs all of the studio's tests, so that they share a browser."""

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class StudioScheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return "studio" if nodeid.startswith("tests/studio/") else super()._split_scope(nodeid)

    return StudioScheduling(config, log) if config.getvalue("dist") == "loadfile" else None
