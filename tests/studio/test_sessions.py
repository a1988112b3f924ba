"""What a tab's session saves and stops, and what the data directory keeps."""

import json
import os
from unittest.mock import MagicMock

import pytest

import prodsys as ps
from prodsys.studio import catalog, recent, runs, session, storage
from prodsys.studio.documents import Document, load_document


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PRODSYS_STUDIO", str(tmp_path / "studio"))


@pytest.fixture
def load_page(monkeypatch):
    """A function that returns a tab's new session, and the handler of its client's deletion."""
    monkeypatch.setattr(session, "_sessions", {})

    def create_session(tab_id):
        monkeypatch.setattr(session, "ui", ui := MagicMock())
        monkeypatch.setattr(session, "app", MagicMock(storage=MagicMock(tab={})))
        ui.context.client.tab_id = tab_id
        return session.Session(), ui.context.client.on_delete.call_args.args[0]

    return create_session


def test_reloaded_page_passes_on_its_state_and_never_overwrites_it(load_page):
    old, delete_old = load_page("tab")
    old.get_state("breed")["index"] = 1
    new, _ = load_page("tab")
    assert new.get_state("breed") == {"index": 1}
    new.get_state("breed")["index"] = 2
    new.save()
    old.get_state("breed")["index"] = 3
    old.save()
    delete_old()
    assert storage.read_state(storage.get_state_path("tab"))["breed"] == {"index": 2}


def test_run_outlives_a_reload_and_stops_with_its_tab(load_page):
    (_, delete_old), (_, delete_new), (_, delete_other) = map(load_page, ["a", "a", "b"])
    run = runs.Run("a", lambda run: str(run.stop_event.wait(600)), {})
    delete_old()
    delete_other()
    assert not run.stop_event.is_set()
    delete_new()
    assert run.stop_event.is_set()
    run.future.result()


def test_document_reaches_an_editor_that_is_already_shown(load_page, monkeypatch):
    tab, _ = load_page("tab")
    tab.tabs, shown = MagicMock(value="edit"), []
    monkeypatch.setattr(session.events, "handle_event", lambda handler, event: handler())
    tab.on_show("edit", lambda: shown.append(tab.document.name))
    tab.open_in_editor(Document("late", "axiom: F"))
    assert shown == ["late"]


def test_pruning_deletes_only_old_unreferenced_files():
    used, unused, fresh = (storage.store_files({"a.csv": bytes([x])})[0] for x in range(3))
    listed_run, other_run = (storage.get_directory("runs") / f"{x * 16}.json" for x in "ab")
    listed_run.write_text(json.dumps({"path": str(used)}))
    other_run.write_text(json.dumps({"path": str(unused)}))
    storage.get_state_path("tab").write_text(json.dumps({"learn": {"run": listed_run.stem}}))
    for path in (used.parent, unused.parent, listed_run, other_run):
        os.utime(path, (0, 0))
    storage.prune_files()
    paths = {used, unused, fresh, listed_run, other_run}
    assert {path for path in paths if path.exists()} == {used, fresh, listed_run}


def test_upload_at_the_limit_evicts_unused_files_and_keeps_used_ones(monkeypatch):
    monkeypatch.setattr(storage, "_MAX_STORED_UPLOAD_BYTES", 20)
    used, unused = (storage.store_files({"a.csv": 10 * cell})[0] for cell in (b"1", b"2"))
    storage.get_state_path("tab").write_text(json.dumps({"learn": {"path": str(used)}}))
    for path in (used, unused):
        os.utime(path.parent, (0, 0))
    [fresh] = storage.store_files({"a.csv": 10 * b"3"})
    with pytest.raises(ps.LimitError, match="uploads in use"):
        storage.store_files({"a.csv": b"4"})
    assert [path.exists() for path in (used, unused, fresh)] == [True, False, True]


def test_replaced_documents_and_those_of_pruned_tabs_are_kept(load_page, monkeypatch):
    monkeypatch.setattr(recent, "_MAX_TAB_COUNT", 0)
    tab, _ = load_page("tab")
    tab.tabs = MagicMock()
    first, second = (Document(name, "axiom: F") for name in "ab")
    for document in (first, load_document("weed"), first, second):
        tab.open_in_editor(document)
    tab.save()
    recent.prune_tabs()
    assert not storage.get_state_path("tab").exists()
    assert sorted(recent.iter_recent_documents()) == [first, second]


@pytest.mark.parametrize("name, limit", [("_MAX_ARCHIVE_COUNT", 1), ("_MAX_ARCHIVE_BYTES", 60)])
def test_full_recent_work_refuses_a_document_and_loses_none(load_page, monkeypatch, name, limit):
    monkeypatch.setattr(recent, name, limit)
    monkeypatch.setattr(recent, "_MAX_TAB_COUNT", 0)
    tab, _ = load_page("tab")
    tab.tabs = MagicMock()
    first, second, third = (Document(name, "axiom: F") for name in "abc")
    for document in (first, first, second):  # a document that is already archived needs no room
        tab.open_in_editor(document)
    with pytest.raises(ps.LimitError, match="b stays in the editor"):
        tab.open_in_editor(third)
    tab.save()
    recent.prune_tabs()
    assert sorted(recent.iter_recent_documents()) == [first, second]
    recent.clear_archive()
    tab.open_in_editor(third)
    assert tab.document == third


def test_failed_save_is_reported_once_and_loses_nothing(load_page, monkeypatch):
    tab, _ = load_page("tab")
    tab.get_state("breed")["index"] = 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", MagicMock(side_effect=OSError(28, "No space left on device")))
        tab.save()
        tab.save()
        [notification] = session.ui.notify.call_args_list
        assert "not saved" in notification.args[0]
        assert not any(storage.get_directory("tabs").iterdir())
        reloaded, _ = load_page("tab")
        reloaded.save()
    reloaded.save()
    assert storage.read_state(storage.get_state_path("tab"))["breed"] == {"index": 1}


def test_formula_file_is_listed_only_without_a_parameter_file():
    formula = b"Square {\nz = pixel:\nz = z*z + pixel\n|z| < 4\n}\n"
    parameters = b"Lake {\ntype=formula formulafile=a.frm formulaname=Square\n}\n"
    paths = storage.store_files({"a.frm": formula, "a.par": parameters})
    assert [item.name for item in catalog.list_entries(paths)] == ["Lake"]
    assert [item.name for item in catalog.list_entries(paths[:1])] == ["Square"]


def test_rendered_image_opens_with_its_seed(tmp_path):
    ps.export(ps.load("weed"), path := tmp_path / "weed.png", size=16, seed=77)
    assert load_document(path).seed == 77


def test_uploads_with_one_sanitized_name_are_rejected():
    with pytest.raises(ps.ProdsysError, match="one name"):
        storage.store_files({"a&b.csv": b"1", "a_b.csv": b"2"})
