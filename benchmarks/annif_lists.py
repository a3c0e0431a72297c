"""Annif's lists for the later half of some posts. Annif's own Python runs this, in an empty folder.

It reads a JSON list of `[text, tags]`, and writes a list of ten tags for each of the later ones.
"""

import json
import sys
from pathlib import Path
from urllib.parse import quote, unquote

import annif.analyzer.analyzer
import nltk.tokenize
from annif.corpus import Document, DocumentList, SubjectSet
from annif.registry import AnnifRegistry
from annif.vocab.subject_file import VocabFileTSV

TRAININGS = 5
SHARED = "name=x\nlanguage=en\nanalyzer=snowball(english)\nvocab=tags\n"
BACKENDS = {"omikuji": "", "mllm": "", "ensemble": "sources=omikuji:2,mllm:1"}


def project(folder: Path, posts: list[tuple[str, list[str]]]) -> annif.project.AnnifProject:
    folder.mkdir()
    settings = (f"[{it}]\nbackend={it}\n{SHARED}{more}\n" for it, more in BACKENDS.items())
    (folder / "projects.cfg").write_text("".join(settings))
    tags = sorted({tag for _, tags in posts for tag in tags})
    lines = (f"<tag:{quote(it)}>\t{' '.join(it.replace('-', ' ').split()) or it}\n" for it in tags)
    (folder / "tags.tsv").write_text("".join(lines))
    registry = AnnifRegistry(str(folder / "projects.cfg"), str(folder), False)
    vocabulary = registry.get_project("omikuji").vocab
    vocabulary.load_vocabulary(VocabFileTSV(str(folder / "tags.tsv"), "en"))
    documents = [
        Document(text, SubjectSet([vocabulary.subjects.by_uri(f"tag:{quote(it)}") for it in tags]))
        for text, tags in posts
    ]
    for name in "omikuji", "mllm":
        registry.get_project(name).train(DocumentList(documents))
    return registry.get_project("ensemble")


def main() -> None:
    # NLTK's sentence splitter without its trained data, which it would have to download.
    nltk.tokenize._get_punkt_tokenizer = lambda _: nltk.tokenize.PunktSentenceTokenizer()
    nltk.data.find = lambda _: None
    posts, lists = json.load(sys.stdin), []
    half = len(posts) // 2
    cuts = [half + (len(posts) - half) * it // TRAININGS for it in range(TRAININGS + 1)]
    for number in range(TRAININGS):
        trained = project(Path(str(number)), posts[: cuts[number]])
        asked = [Document(text) for text, _ in posts[cuts[number] : cuts[number + 1]]]
        for found in trained.suggest(asked).filter(limit=10):
            lists.append([unquote(trained.subjects[it.subject_id].uri[4:]) for it in found])
    Path("lists.json").write_text(json.dumps(lists))


if __name__ == "__main__":
    main()
