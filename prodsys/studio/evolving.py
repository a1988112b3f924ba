"""The runs of the Evolve screen, their targets, and the code that repeats them."""

import io
import secrets
import shlex
import shutil
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

import prodsys as ps
from prodsys.studio import storage
from prodsys.studio.breeding import BREEDABLE_KINDS
from prodsys.studio.messages import format_count
from prodsys.studio.previews import encode_image
from prodsys.studio.runs import Run, Snapshot

KIND_LABELS = {"ifs": "IFS", "lsystem": "L-system", "flame": "Flame"}
SAMPLE_KINDS = {"fern": "ifs", "dragon": "ifs", "weed": "lsystem", "sunflower": "flame"}  # presets

_PICTURE_SIZE, _THUMBNAIL_SIZE = 480, 128
_MAX_FRONT_SIZE = 12
_MAX_TARGET_PIXELS = 50_000_000
_PUBLISH_SECONDS = 0.5
_PUBLISH_COST_FACTOR = 5  # the interval is at least this many times the duration of publishing
_MAX_CURVE_POINTS = 400


def store_picture(image: Image.Image, name: str) -> Path:
    """Save `image` among the uploads, where a run may read it."""
    image.save(buffer := io.BytesIO(), "png")
    return storage.store_files({f"{name}.png": buffer.getvalue()})[0]


def store_sample(name: str) -> Path:
    """Render the preset `name` as a target."""
    return store_picture(ps.load(name).render(size=400, seed=1), name)


def render_target(path: str | Path) -> str:
    """Return the data URL of the picture at `path`, or raise if it is no valid target."""
    with ps.limits(pixels=_MAX_TARGET_PIXELS):
        image = ps.targets.Image(path).original
    image.thumbnail((_PICTURE_SIZE, _PICTURE_SIZE))
    return encode_image(_flatten_alpha(image))


def create_settings(path: str, kind: str, seconds: int) -> Snapshot:
    """Return the first snapshot of a run."""
    seed = secrets.randbelow(10**4)
    title = f"{KIND_LABELS[kind]} for {Path(path).name}, seed {seed}"
    return {"title": title, "path": path, "kind": kind, "seconds": seconds, "seed": seed}


def run_evolution(run: Run) -> str:
    """Evolve for the `seconds` of the snapshot, from its checkpoint if it has one."""
    settings, target = run.snapshot, ps.targets.Image(run.snapshot["path"])
    checkpoint = storage.get_directory("uploads") / f"{run.id}.json"  # where a job may read
    with suppress(KeyError, FileNotFoundError):
        shutil.copyfile(settings["checkpoint"], checkpoint)  # another tab may continue it too
    # The budget of a continued run includes the time that it has already spent.
    budget = settings["seconds"] + round(storage.read_state(checkpoint).get("seconds", 0))
    run.publish(checkpoint=str(checkpoint), budget=budget, target=render_target(settings["path"]))
    publisher = _ProgressPublisher(run, target)
    try:
        result = ps.evolve(
            getattr(ps, BREEDABLE_KINDS[settings["kind"]]),
            target,
            seconds=budget,
            seed=settings["seed"],
            callback=publisher.publish_generation,
            cancel=run.stop_event,
            checkpoint=checkpoint,
        )
    except ps.EvaluationError:
        if run.stop_event.is_set():  # before the first candidate
            raise CancelledError from None
        raise
    publisher.publish_result(result)
    verb = {"cancel": "Stopped", "solved": "Matched"}.get(result.stopped_by, "Finished")
    return f"{verb} after generation {result.generations:,}"


class _ProgressPublisher:
    """Publishes the `front` (pictures of the best systems) and the score `curve` of a run."""

    def __init__(self, run: Run, target: Any) -> None:
        self._run, self._target = run, target
        self._scores = dict(run.snapshot.get("curve", []))  # by generation
        self._start_time = self._next_time = 0.0

    def publish_generation(self, generation: Any) -> None:
        """Publish the best system so far, at a limited rate."""
        if (now := time.monotonic()) < self._next_time:
            return
        self._start_time = self._start_time or now  # after the compilation
        front, best = self._run.snapshot.get("front", []), generation.best
        if not front or front[0]["text"] != best.to_text():
            with suppress(ps.EvaluationError):  # an early system may draw nothing
                # `generation.score` is a surrogate, on another scale than the final score.
                front = [self._describe_system(best, self._target(best))]
        if front:
            self._scores[generation.number] = front[0]["score"]
        candidates = format_count(generation.evaluations, "candidate")
        self._publish_front(
            front,
            progress=min((now - self._start_time) / self._run.snapshot["seconds"], 1),
            status=f"Generation {generation.number:,}: {candidates} tried",
            can_continue=True,
            warning=None,
        )
        duration = time.monotonic() - now
        self._next_time = now + max(_PUBLISH_SECONDS, _PUBLISH_COST_FACTOR * duration)

    def publish_result(self, result: Any) -> None:
        """Publish the final Pareto front, with the best system first."""
        self._scores[result.generations] = float(result.score)
        candidates = sorted(result.front, key=lambda candidate: candidate.system != result.best)
        front = [self._describe_system(*each) for each in _downsample(candidates, _MAX_FRONT_SIZE)]
        can_continue = result.stopped_by != "solved"
        self._publish_front(front, warning=result.warning, can_continue=can_continue)

    def _publish_front(self, front: list[Snapshot], **changes: Any) -> None:
        curve = _downsample([*self._scores.items()], _MAX_CURVE_POINTS)
        self._run.publish(front=front, curve=curve, **changes)

    def _describe_system(self, system: Any, score: float, size: int | None = None) -> Snapshot:
        """Return the entry of `front` for `system`. The best so far has no `size`."""
        image = _flatten_alpha(self._target.render_system(system, _PICTURE_SIZE))
        picture = encode_image(image)
        image.thumbnail((_THUMBNAIL_SIZE, _THUMBNAIL_SIZE))
        pictures = {"picture": picture, "thumbnail": encode_image(image)}
        return {"text": system.to_text(), "score": float(score), "size": size, **pictures}


def format_code(snapshot: Snapshot) -> dict[str, str]:
    """Return the command and the Python of a run, by title."""
    name, seed = Path(snapshot["path"]).name, snapshot["seed"]
    kind, seconds = snapshot["kind"], snapshot.get("budget", snapshot["seconds"])
    return {
        "Command": f"prodsys evolve {kind} {shlex.quote(f'./{name}')} "
        f"--seconds {seconds} --seed {seed} -o best.rules",
        "Python": f"import prodsys as ps\n\ntarget = ps.targets.Image({name!r})\n"
        f"result = ps.evolve(ps.{BREEDABLE_KINDS[kind]}, target, seconds={seconds}, seed={seed})\n"
        'result.best.save("best.rules")',
    }


def _downsample(items: list[Any], max_count: int) -> list[Any]:
    """Return up to `max_count` evenly spaced items, with the first and the last."""
    count = min(len(items), max_count)
    return [items[index * (len(items) - 1) // max(count - 1, 1)] for index in range(count)]


def _flatten_alpha(image: Any) -> Image.Image:
    """Composite `image` over white, or dark strokes would vanish in the dark theme."""
    background = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")
