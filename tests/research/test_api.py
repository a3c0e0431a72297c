import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import tagreuse
from tagreuse.evaluating import feeding
from tagreuse_state import pacing
from tagreuse_state.engine import Engine
from tagreuse_state.posts import SCORED
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Settings, Split
from tests.research.helpers import SMALL

DOCS = Path(__file__).parents[2] / "docs"


def test_no_submodule_shadows_an_export():
    submodules = {module.name for module in pkgutil.iter_modules(tagreuse.__path__)}
    assert not submodules & set(tagreuse.__all__)
    assert all(callable(getattr(tagreuse, name)) for name in tagreuse.__all__)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "polars", "rich"}),
        (["stats", SMALL], {"matplotlib", "jinja2"}),
        (["evaluate", SMALL, "--algorithms", "counting"], {"matplotlib", "scipy.stats", "jinja2"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "tagreuse", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\S+)$", log, re.MULTILINE))
    assert "click" in imported
    assert not imported & unwanted


def test_results_show_in_a_notebook():
    result = tagreuse.evaluate(SMALL, "bll,mp_r")
    assert f"{result['bll']['f1@5']:.4f}" in result._repr_html_()
    assert result.to_frame()["algorithm"].to_list() == ["bll", "mp_r"]
    curve = result.plot("precision-recall").axes[0].lines[1]
    assert curve.get_xydata()[4].tolist() == [
        result["mp_r"][m] for m in ("recall@5", "precision@5")
    ]
    assert result.plot("time")._repr_png_().startswith(b"\x89PNG")


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.DOTALL)
    assert len(blocks) >= 5
    names = {}
    for block in blocks:
        exec(block.replace('"lastfm"', repr(SMALL)), names)
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(("per_post", "per_scored"), [(2e-4, 0), (0, 4e-3)])
def test_steps_stay_short_whether_learning_or_scoring_is_slow(monkeypatch, per_post, per_scored):
    stream = arrange(tagreuse.load("sim:demo").posts, Split("paper"))
    steps = []

    def process(engine, posts, on_ranked):
        steps.append(per_post * len(posts) + per_scored * (posts.columns.flags & SCORED).sum())

    monkeypatch.setattr(Engine, "process", process)
    clock = SimpleNamespace(
        monotonic=lambda: sum(steps), perf_counter=lambda: sum(steps) + 1e-9 * len(steps)
    )
    monkeypatch.setattr(pacing, "time", clock)
    feeding.run(stream, Settings(Split("paper"), ()))
    assert sum(steps) > 2
    assert max(steps) <= 0.5
    assert len(steps) < 30


def test_a_test_post_that_repeats_a_training_post_is_pointed_out():
    rows = [
        ("ann", "1", 1, ["a"], False),
        ("ann", "1", 2, ["a"], True),
        ("ann", "2", 3, ["a"], True),
    ]
    split = pl.DataFrame(rows, ["user", "resource", "time", "tags", "held_out"], orient="row")
    for protocol, scored in ("last", 1), ("paper", 2):
        summary = tagreuse.evaluate(split, "bll", protocol=protocol).summary
        assert summary["scored"] == scored
        assert "resource of a training post: 1." in summary["notes"][0]
    with pytest.raises(tagreuse.TagreuseError, match="repeats a training post"):
        tagreuse.evaluate(split[:2], "bll")


def test_a_result_lists_its_algorithms():
    assert list(tagreuse.evaluate(SMALL, "bll,mp_r")) == ["bll", "mp_r"]


def test_a_state_with_other_settings_names_them(tmp_path):
    tagreuse.evaluate(SMALL, "bll", state=tmp_path)
    with pytest.raises(tagreuse.TagreuseError, match="other settings for seed and algorithms;"):
        tagreuse.evaluate(SMALL, "mp_r", state=tmp_path, seed=1)


def test_every_public_signature_can_be_inspected():
    public = [getattr(tagreuse, name) for name in tagreuse.__all__]
    members = [member for it in public for _, member in inspect.getmembers(it)]
    functions = list(filter(inspect.isfunction, public + members))
    assert len(list(map(inspect.signature, functions))) > 50  # Annotations are evaluated.
