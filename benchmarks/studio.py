"""The studio's latency in headless Chromium. It needs the `test` extra, and chromium on PATH.

The arguments are the presets to edit and breed, by default all. `--quick` measures a sample.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from measure import measure_seconds, print_table
from playwright.sync_api import expect, sync_playwright

import prodsys as ps
from prodsys.studio import breeding
from prodsys.studio.documents import load_document
from prodsys.studio.drafts import DraftRenderer, DraftRequest

REPEAT_COUNT = 3
TIMEOUT_MILLISECONDS = 300_000
# Resolves to the milliseconds from the next key press until the next picture has loaded. The old
# one is removed first, since a draft that equals it would fire no load event.
START_TIMER = """async () => {
  mounted_app.elements[parseHtmlId(document.querySelector('.stage img').id)].props.src = '';
  await mounted_app.$nextTick();
  window.latency = new Promise((resolve) => addEventListener('keydown', ({timeStamp}) => {
    const finish = () => resolve(performance.now() - timeStamp);
    document.querySelector('.stage img').addEventListener('load', finish, {once: true});
  }, {once: true, capture: true}));
}"""
# Resolves to the milliseconds from the next click until 12 new variants are shown.
START_GRID_TIMER = """() => {
  const oldTile = document.querySelector('.variant');
  window.latency = new Promise((resolve) => addEventListener('click', async ({timeStamp}) => {
    while (oldTile.isConnected || document.querySelector('.variant.pending'))
      await new Promise((resume) => setTimeout(resume, 10));
    resolve(performance.now() - timeStamp);
  }, {once: true, capture: true}));
}"""


@contextmanager
def open_studio():
    """Yield a page of a new server."""
    command = [sys.executable, "-m", "prodsys", "studio", "--no-browser", "--port", "0"]
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        environment = os.environ | {"PRODSYS_STUDIO": directory}
        server = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        try:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(TIMEOUT_MILLISECONDS)
            expect.set_options(timeout=TIMEOUT_MILLISECONDS)
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            yield page
        finally:
            server.terminate()
            server.wait()


def open_preset(page, name):
    page.get_by_role("tab", name="Browse").click()
    page.get_by_role("button", name=name, exact=True).last.click()
    expect(page.get_by_label("Name", exact=True)).to_have_value(name)
    expect(page.get_by_alt_text("Preview")).to_be_visible()


def measure_edit_milliseconds(page, name):
    """Return the median latency of a key press. Each text is parsed and rendered anew."""
    open_preset(page, name)
    page.locator(".cm-content").press("Control+End")
    latencies = []
    for _ in range(REPEAT_COUNT):
        page.locator(".stage-progress").wait_for(state="hidden")
        page.evaluate(START_TIMER)
        page.keyboard.press("Enter")
        latencies.append(page.evaluate("window.latency"))
    return statistics.median(latencies)


def measure_draft_milliseconds(name):
    """Return the server's CPU time for an edit, which other load on the machine barely changes."""
    request, renderer = DraftRequest(load_document(name), (680, 780), {}), DraftRenderer()
    return 1000 * measure_seconds(lambda: renderer.create_draft(request))


def measure_grid_milliseconds(page, name):
    """Return the latency of a preset's first grid, which interrupts the previous refinement."""
    page.get_by_label("A preset").fill(name)
    page.evaluate(START_GRID_TIMER)
    page.get_by_role("option", name=name, exact=True).click()
    latency = page.evaluate("window.latency")
    expect(page.locator(".variant img[src]")).to_have_count(breeding.VARIANT_COUNT)
    return latency


def measure_variants_milliseconds(name):
    """Return the server's CPU time for a grid, after one variant that compiles the kernels."""
    system = ps.load(name)
    generation = breeding.create_generation(name, system.kind, [system.to_text()], 0.4, seed=1)

    def render_variants(indices):
        for index in indices:
            _, variant = breeding.create_variant(generation, index)
            breeding.render_system(variant, breeding.DRAFT_SIZE, generation["render_seed"])

    render_variants([breeding.VARIANT_COUNT])
    return 1000 * measure_seconds(lambda: render_variants(range(breeding.VARIANT_COUNT)), repeats=1)


def print_latency(title, browser_times, server_times):
    """Print the median, the five slowest presets in the browser, and the slowest in the server."""
    columns = browser_times, server_times
    medians = (round(statistics.median(times.values())) for times in columns)
    names = sorted(browser_times, key=browser_times.get, reverse=True)[:5]
    names = dict.fromkeys([*names, max(server_times, key=server_times.get)])
    rows = [(name, *(round(times[name]) for times in columns)) for name in names]
    header = [title, "ms in the browser", "CPU ms in the server"]
    print_table(header, [(f"median of {len(browser_times)} presets", *medians), *rows])


def main(arguments):
    kinds = {preset.name: preset.kind for preset in ps.list_presets()}
    names = [*list(kinds)[::8], "spruce"] if arguments == ["--quick"] else arguments or list(kinds)
    grid_names = [name for name in names if kinds[name] in breeding.BREEDABLE_KINDS]
    # These come first, so that the server finds its kernels compiled.
    draft_times = {name: measure_draft_milliseconds(name) for name in names}
    variant_times = {name: measure_variants_milliseconds(name) for name in grid_names}
    with open_studio() as page:
        edit_times = {name: measure_edit_milliseconds(page, name) for name in names}
        print_latency("Edit to preview", edit_times, draft_times)
        if grid_names:
            page.get_by_role("tab", name="Breed").click()
            expect(page.locator(".variant img[src]")).to_have_count(breeding.VARIANT_COUNT)
            grid_times = {name: measure_grid_milliseconds(page, name) for name in grid_names}
            print_latency("Grid of 12 variants", grid_times, variant_times)


if __name__ == "__main__":
    main(sys.argv[1:])
