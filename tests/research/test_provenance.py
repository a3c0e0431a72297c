"""Files of posts, fits, experiments and tables say where they came from."""

import hashlib
import json

import polars as pl
import pytest

import tagreuse
from tests.research.helpers import SMALL, cli, cli_json

SAMPLE = "--sample-users=0.5", "--sample-seed=1", "--time-unit=s"


@pytest.fixture
def digest(tmp_path, monkeypatch):
    """Of log.csv, in which each user has a post before 1970 and one without tags."""
    monkeypatch.chdir(tmp_path)
    rows = [
        f"u{user},r{post},{'' if post == 9 else f't{user * post % 5}'},{post * 10**8 + user or -1}"
        for user in range(30)
        for post in range(-1, 10)
    ]
    (log := tmp_path / "log.csv").write_text("\n".join(["user,resource,tag,time", *rows]))
    return hashlib.sha256(log.read_bytes()).hexdigest()


def stated(path):
    if path.suffix == ".parquet":
        return json.loads(pl.read_parquet_metadata(path)["provenance"])
    return json.loads(path.with_name(f"{path.name}.provenance").read_text())


@pytest.mark.parametrize("name", ["x.parquet", "x.csv", "x.tsv.gz", "x.jsonl", "x.txt"])
@pytest.mark.parametrize("split", [[], ["--protocol=paper"]])
def test_a_converted_file_says_how_it_was_made_and_still_loads(digest, tmp_path, name, split):
    (folder := tmp_path / "out").mkdir()
    arguments = "convert", "log.csv", f"--out=out/{name}", *SAMPLE, *split
    assert cli(*arguments).exit_code == 0
    written = [it for it in folder.iterdir() if it.suffix != ".provenance"]
    assert len(written) == (2 + (name == "x.txt") if split else 1)
    for origin in map(stated, written):
        assert origin["command"] == " ".join(["tagreuse", *arguments])
        assert (origin["sha256"], origin["sample_users"]) == ({"log.csv": digest}, 0.5)
        assert origin["skipped"]["rows of users outside the sample"] > 0
        assert ("posts dated before 1970" in origin["skipped"]) == bool(split or "json" in name)
        assert origin.get("protocol") == ("paper" if split else None)
    assert tagreuse.load(folder).posts.equals(tagreuse.load(folder / name).posts)


def test_simulated_and_proposed_posts_do_too(digest, tmp_path):
    cli("simulate", SMALL, "--out=a.csv")
    origin = stated(tmp_path / "a.csv")
    assert origin["simulated"] and origin["command"].startswith("tagreuse simulate")
    assert origin["sha256"] == tagreuse.stats(SMALL).summary["provenance"]["sha256"]
    origin = cli_json("tag", "log.csv", "--out=b.jsonl", "--min-score=0.01", *SAMPLE)["provenance"]
    assert (origin["source"], origin["sample_seed"]) == ("log.csv", 1) and origin["sha256"]
    assert stated(tmp_path / "b.jsonl").items() >= origin.items()


def test_a_fit_skips_old_posts_once_and_states_it(digest, tmp_path):
    done = cli("fit", "log.csv", "--time-unit=s", "--out=m.json", "--plot=m.svg", "--json")
    assert done.stderr.count("before 1970") == 1
    origin = json.loads(done.stdout)["provenance"]
    assert origin["skipped"]["posts dated before 1970"] == 31
    assert stated(tmp_path / "m.json").items() >= origin.items()
    assert digest in (tmp_path / "m.svg").read_text()

    model = hashlib.sha256((tmp_path / "m.json").read_bytes()).hexdigest()
    options = "--recommenders=mp", "--seeds=1", "--out=e.html", "--over-time=e.csv", "--plot=e.svg"
    assert model in cli("experiment", "sim:m.json", *options).stdout
    assert all(model in (tmp_path / f"e.{it}").read_text() for it in ("html", "csv", "svg"))


def test_no_user_is_named_through_their_export(tmp_path):
    for user in "ada", "grace":
        (tmp_path / f"{user}.csv").write_text("url,tag,time\na,x,1600000000\nb,y,1600000001\n")
    origin = tagreuse.stats(tmp_path).summary["provenance"]
    assert list(origin["sha256"]) == ["2 files"]


def test_predictions_have_a_checksum_and_a_table_its_command(digest, tmp_path):
    (theirs := tmp_path / "theirs.csv").write_text("user,resource,tag\nu1,r8,t3\n")
    options = "--time-unit=s", "--algorithms=bll", "--predictions=theirs.csv"
    (tmp_path / "a.json").write_text(json.dumps(cli_json("evaluate", "log.csv", *options)))
    shown = cli("table", "a.json", "--format=latex", "--name", "bll", "BLL").stdout
    assert digest in shown and hashlib.sha256(theirs.read_bytes()).hexdigest() in shown
    assert "by: tagreuse table a.json" in shown and "\nBLL & " in shown
    refused = cli("table", "a.json", "--format=latex", "--name", "bl", "BLL")
    assert refused.exit_code and "no 'bl', only bll, theirs" in refused.stderr
