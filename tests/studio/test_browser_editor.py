"""Browse, Edit and Export, end to end."""

import io
import re
import zipfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

import prodsys as ps
from tests.studio.actions import (
    click_button,
    drag_pointer,
    get_center,
    get_rules,
    open_preset,
    replace_rules,
    upload_files,
    wait_for_document,
    wait_for_notification,
    wait_for_render,
)

MARKUP = "<img src=x onerror=alert(1)>"


def test_controls_and_text_follow_each_other_and_undo_reverts_both(page):
    page.get_by_label("Search").fill("best known")
    expect(page.locator(".tile")).to_have_count(1)
    expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 320)
    open_preset(page, "plant")
    replace_rules(page, "axiom: F\nAngle = 30  # degrees\nsteps: 2\nF -> F[+F]F\n")
    field = page.get_by_role("textbox", name="angle")
    expect(field).to_have_value("30")
    wait_for_render(page)
    picture_url = page.get_by_alt_text("Preview").get_attribute("src")
    page.get_by_role("slider", name="steps").press("ArrowRight")
    expect(get_rules(page)).to_contain_text("steps: 3")
    field.fill("45")
    field.press("Enter")
    expect(get_rules(page)).to_contain_text("Angle = 45  # degrees")
    expect(page.get_by_alt_text("Preview")).not_to_have_attribute("src", picture_url)
    get_rules(page).press("Control+z")
    expect(field).to_have_value("30")
    expect(get_rules(page)).to_contain_text("steps: 3")
    click_button(page, "Redo")
    expect(field).to_have_value("45")


def test_undo_restores_the_seed_and_a_new_system_keeps_the_previous_one(page):
    open_preset(page, "plant")
    page.get_by_label("Name", exact=True).fill("previous")
    click_button(page, "Another random seed")
    click_button(page, "Undo")
    click_button(page, "Export")
    expect(page.get_by_label("Python", exact=True)).to_contain_text("seed=1)")
    click_button(page, "Close")
    click_button(page, "New system")
    wait_for_document(page, "untitled")
    open_preset(page, "previous")


def test_draft_keeps_a_half_typed_value_and_a_stale_key_press_keeps_the_text(page):
    open_preset(page, "plant")
    picture_url = page.get_by_alt_text("Preview").get_attribute("src")
    (field := page.get_by_role("textbox", name="angle")).fill("45")
    page.set_viewport_size({"width": 1200, "height": 700})
    expect(page.get_by_alt_text("Preview")).not_to_have_attribute("src", picture_url)
    assert field.input_value() == "45"
    stale_change = {"sections": [3, -1, 0, 1], "inserted": [[], ["x"]]}  # of a shorter text
    emit_change = "(element, change) => getElement(element).$emit('update:value', change)"
    page.locator(".rule-editor").evaluate(emit_change, stale_change)
    field.press("Enter")
    expect(get_rules(page)).to_contain_text("angle: 45")
    assert "F -> FF" in get_rules(page).inner_text()


def test_errors_mark_their_line_and_keep_the_picture(page):
    open_preset(page, "plant")
    picture_url = page.get_by_alt_text("Preview").get_attribute("src")
    replace_rules(page, f"axiom: F\nsteps: {MARKUP}\nF -> FF\n")
    expect(page.locator(".error-line")).to_have_text(f"steps: {MARKUP}")
    replace_rules(page, "axiom: F\nsteps: 90\nF -> F+F\n")
    expect(page.locator(".error-text")).to_contain_text("the limit is 20,000,000")
    expect(page.locator(".error-line")).to_have_text("steps: 90")
    expect(page.get_by_alt_text("Preview")).to_have_attribute("src", picture_url)
    replace_rules(page, "axiom: F\nsteps: 3\nF -> F+F\n")
    expect(page.locator(".error-text")).to_be_hidden()


def test_stepping_marks_the_rules_that_fired(page):
    open_preset(page, "plant")
    click_button(page, "Step")
    expect(page.get_by_label("State")).to_have_text("F-[[X]+X]+F[+FX]-X")
    click_button(page, "Next step")
    expect(page.locator(".fired-count")).to_have_text(["× 4", "× 3"])


def test_pointer_drags_maps_zooms_and_orbits(page):
    open_preset(page, "koch-curve-ifs")
    first_map = page.locator(".cm-line", has_text="->").first
    original_line = first_map.inner_text()
    click_button(page, "Maps")
    x, y = get_center(page.locator(".stage circle").first)
    drag_pointer(page, (x, y), (x, y - 40))
    expect(first_map).not_to_have_text(original_line)
    expect(get_rules(page)).not_to_contain_text("view:")
    wait_for_render(page)
    page.mouse.wheel(0, -300)
    expect(get_rules(page)).to_contain_text("view:")
    page.get_by_label("Picture", exact=True).press("0")
    expect(get_rules(page)).not_to_contain_text("view:")

    open_preset(page, "monopodial-tree")
    x, y = get_center(page.get_by_label("Picture", exact=True))
    drag_pointer(page, (x, y), (x + 120, y))
    expect(get_rules(page)).to_contain_text(re.compile(r"camera: -\d+, 15"))


def test_uploads_list_their_entries_as_text_and_bad_ones_are_reported(page, tmp_path):
    upload_files(page, {"binary.rules": b"\0\1\2"})
    wait_for_notification(page, "the file is binary")
    entries = (
        "<b>Koch</b> {\nangle 6\naxiom F\nF=F+F--F+F\n}\nSquare {\nangle 4\naxiom F+F+F+F\n}\n"
    )
    upload_files(page, {"curves.l": entries.encode()})
    expect(page.locator(".tile-name")).to_have_text(["<b>Koch</b>", "Square"])
    click_button(page, "Square")
    wait_for_document(page, "Square")
    expect(get_rules(page)).to_contain_text("F+F+F+F")
    # This is last, since the reset that follows a rejection would abort an immediate upload.
    with (huge_path := tmp_path / "huge.rules").open("wb") as file:
        file.truncate(60_000_000)
    page.locator("input[type=file]").set_input_files(huge_path)
    wait_for_notification(page, "limited to 50 MB")


def test_cpfg_model_reads_the_files_uploaded_with_it_and_no_others(page, tmp_path):
    model = "Lsystem: 1\nderivation length: 2\nAxiom: F\nF --> F[+F]F\nendlsystem\n"
    (private_path := tmp_path / "private.h").write_text("#define TURN 33\n")
    upload_files(page, {"twig.l": f'#include "{private_path}"\n{model}'.encode()})
    wait_for_notification(page, "^twig.l: line 1: .* is outside")
    upload_files(page, {"twig.l": model.encode()})
    wait_for_notification(page, "there is no view file")
    wait_for_document(page, "twig")
    page.get_by_role("tab", name="Browse").click()
    upload_files(page, {"twig.l": model.encode(), "twig.v": b"angle increment: 17\n"})
    expect(page.get_by_role("textbox", name="angle")).to_have_value("17")


def test_export_downloads_what_the_api_renders(page):
    open_preset(page, "weed")
    click_button(page, "Export")
    page.get_by_label("Size in pixels").fill("80x60")
    expected_command = "prodsys render weed -o weed.png --seed 1 --size 80x60"
    expect(page.get_by_label("Command", exact=True)).to_have_text(expected_command)
    with page.expect_download() as download:
        click_button(page, "Download")
    image = Image.open(io.BytesIO(Path(download.value.path()).read_bytes()))
    assert image.tobytes() == ps.load("weed").render("80x60", seed=1).tobytes()
    page.get_by_label("Size in pixels").fill("huge")
    expect(page.get_by_label("Command", exact=True)).to_contain_text("huge")
    click_button(page, "Download")
    expect(page.get_by_role("dialog")).to_contain_text("size must be N or WxH")


def set_angle(page, value):
    page.get_by_role("textbox", name="angle").fill(value)
    page.keyboard.press("Enter")
    expect(get_rules(page)).to_contain_text(f"angle: {value}")


def test_tabs_are_independent_and_survive_a_reload_and_a_restart(page, server):
    open_preset(page, "plant")
    set_angle(page, "31")
    page.reload()
    expect(get_rules(page)).to_contain_text("angle: 31")
    with page.expect_popup() as popup:  # like a duplicated tab, it copies the session storage
        page.evaluate("() => { window.open(location.href) }")
    duplicate = popup.value
    expect(get_rules(duplicate)).to_contain_text("angle: 31")
    set_angle(duplicate, "32")
    set_angle(page, "33")
    get_rules(page).click()
    server.stop()
    expect(page.locator("#popup")).to_have_attribute("aria-hidden", "false")
    page.keyboard.type("unsaved")
    assert "unsaved" not in get_rules(page).inner_text()
    server.start()
    page.wait_for_url(server.url)
    duplicate.wait_for_url(server.url)
    expect(get_rules(page)).to_contain_text("angle: 33")
    expect(get_rules(duplicate)).to_contain_text("angle: 32")
    click_button(duplicate, "Undo")
    expect(get_rules(duplicate)).to_contain_text("angle: 31")
    duplicate.close()

    page.get_by_label("Name", exact=True).fill("tilted")
    open_preset(page, "weed")
    page.get_by_role("tab", name="Browse").click()
    click_button(page, "Recent work")
    expect(page.locator(".title")).to_have_text(["Recent work"])
    click_button(page, "tilted")
    expect(get_rules(page)).to_contain_text("angle: 33")


def test_recent_work_is_downloaded_and_cleared(page):
    open_preset(page, "plant")
    page.get_by_label("Name", exact=True).fill("archived")
    open_preset(page, "weed")
    page.get_by_label("Name", exact=True).fill("current")
    page.get_by_role("tab", name="Browse").click()
    click_button(page, "Recent work")
    with page.expect_download() as download:
        click_button(page, "Download all")
    with zipfile.ZipFile(download.value.path()) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("-archived.rules")]
        assert ps.parse(archive.read(name).decode()) == ps.load("plant")
    click_button(page, "Clear")
    click_button(page, "Delete")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_role("button", name="current", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="archived", exact=True)).to_have_count(0)


def test_new_tab_without_the_token_is_refused_beside_an_open_one(page, server):
    other_page = page.context.new_page()
    assert other_page.goto(url := f"http://127.0.0.1:{server.port}/").status == 403
    expect(other_page.get_by_text("Open the whole URL")).to_be_visible()
    assert other_page.evaluate("sessionStorage.length") == 0
    assert other_page.url == url
