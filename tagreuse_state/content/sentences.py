"""A sentence model's vectors for posts, tags and questions.

Their last bits differ between processors. So a post is embedded once, where it enters a run, and
its vectors travel and are stored with it. Kafka's commands import this, so numba waits for a model.
"""

import functools
import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from tagreuse_state.changes import MEANING, TEXT, TITLE, Change, EmbeddedPost, Post, UndatedPost
from tagreuse_state.content.language import HASHTAG
from tagreuse_state.content.packing import packed, unpacked
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MAX_VECTOR_LENGTH
from tagreuse_state.posts import Posts, Texts
from tagreuse_state.settings import Settings
from tagreuse_state.suggesting.question import Question

TOKENS = 128
"""How many of a post's are read."""
_CHARACTERS = 16 * TOKENS
_NAMES_PER_POST = 24
_LONGEST_VECTOR = 1024
"""A model's further numbers are left out."""
_REMEMBERED = 1 << 14
_EMBEDDED = packed([1], key=2)
"""Ends the meaning of a post that has been past the model."""
_WEIGHTS, _TOKENIZER, _POOLING = "onnx/model.onnx", "tokenizer.json", "1_Pooling/config.json"


class SentenceModel:
    """A transformer in ONNX."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        if not folder.is_dir():
            raise FileNotFoundError("there is no such folder")
        weights = [it for it in (folder / _WEIGHTS, folder / "model.onnx") if it.exists()]
        if not weights:
            raise FileNotFoundError(f"it has no {_WEIGHTS}")
        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=TOKENS), None
        self._tokenizer = tokenizer.compile()
        pooling = (
            json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        )
        self._pooled_tokens = 1 if pooling.get("pooling_mode_cls_token") else None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Several texts at once use the cores better.
        self._session = onnxruntime.InferenceSession(weights[0], options, ["CPUExecutionProvider"])
        self._embed("a trial")
        self.folder, self.vector = folder, functools.lru_cache(_REMEMBERED)(self._embed)

    def _embed(self, text: str) -> NDArray[np.float32]:
        """One text at a time, since padding would change its vector."""
        if not text:
            return np.zeros(0, np.float32)
        tokens = self._tokenizer.encode(text)
        known = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {
            it.name: np.array([known[it.name]], np.int64) for it in self._session.get_inputs()
        }
        by_token = np.atleast_2d(self._session.run(None, inputs)[0][0])
        vector: NDArray[np.float32] = by_token[: self._pooled_tokens, :_LONGEST_VECTOR].mean(axis=0)
        return np.nan_to_num(vector)


_model_in = functools.cache(SentenceModel)


@functools.cache
def load_model(name: str) -> SentenceModel:
    """From a folder's absolute path, or from Hugging Face by `NAME` or `NAME@REVISION`."""
    try:
        if Path(name).is_absolute():
            return _model_in(Path(name))
        repository, _, revision = name.partition("@")
        return _model_in(_fetched(repository, revision or None))
    except ImportError as error:
        raise TagreuseError("a model needs an extra: pip install 'tagreuse[models]'") from error
    except Exception as error:  # These libraries raise nothing more specific.
        cause = " ".join(str(error).split())
        raise TagreuseError(f"can't load the model {name}: {cause:.300}") from error


def _fetched(repository: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import tqdm

    class Hidden(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

    files = [_WEIGHTS, f"{_WEIGHTS}_data", _TOKENIZER, _POOLING]
    bar = Hidden if try_to_load_from_cache(repository, _WEIGHTS, revision=revision) else None
    return Path(
        snapshot_download(repository, revision=revision, allow_patterns=files, tqdm_class=bar)
    )


def with_model(settings: Settings, name: str | os.PathLike[str] | None) -> Settings:
    """For a new run. The model is known to load, and is named so that it can't become another."""
    if name is None:
        return settings
    if not any(it.algorithm.reads_titles for it in settings.choices):
        raise TagreuseError("none of these algorithms would use the model; adaptive does")
    if not isinstance(name, str | os.PathLike) or not name:
        raise TagreuseError("a model is a name on Hugging Face, or a folder")
    path = Path(name).expanduser()
    if path.exists() or os.fspath(name)[0] in "./~":
        return replace(settings, model=str(load_model(str(path.resolve())).folder))
    revision = load_model(name := os.fspath(name)).folder.name
    return replace(settings, model=f"{name.partition('@')[0]}@{revision}")


def with_meanings(posts: Posts, model: str | None) -> Posts:
    """The posts, embedded unless they have been. A vector of their own stays."""
    if model is None:
        return posts
    columns = posts.columns
    meanings = columns.phrases[MEANING].pieces()
    if not (lacking := [place for place, it in enumerate(meanings) if not it.endswith(_EMBEDDED)]):
        return posts
    from tagreuse_state.memory.names import hashes_of

    vector = load_model(model).vector
    fields = columns.resources, columns.phrases[TITLE], columns.phrases[TEXT], columns.tags
    resources, titles, texts, tags = (
        [it.decode(errors="replace") for it in field.pieces()] for field in fields
    )
    keys = hashes_of(columns.tags).tolist()

    def meaning(place: int) -> bytes:
        own = unpacked(meanings[place]) or vector(
            _sentence(resources[place], titles[place], texts[place])
        )
        listed = range(*columns.tag_starts[place : place + 2])[:_NAMES_PER_POST]
        names = (packed(vector(re.sub(r"[-_/.]+", " ", tags[it])), keys[it]) for it in listed)
        return b"".join([packed(own), *names, _EMBEDDED])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(lacking))) as pool:
        for place, made in zip(lacking, pool.map(meaning, lacking), strict=True):
            meanings[place] = made
    phrases = *columns.phrases[:MEANING], Texts.of_bytes(meanings)
    return Posts(columns._replace(phrases=phrases))


def embedded(changes: Sequence[Change], model: str | None) -> list[Change]:
    """The changes, with their posts embedded. Without a model, they are only marked as such."""
    posts = Posts.of([it for it in changes if isinstance(it, Post)])
    meanings = iter(with_meanings(posts, model).columns.phrases[MEANING].pieces())

    def embed(post: Post) -> EmbeddedPost:
        fields: dict[str, Any] = asdict(post) | {"vector": None}
        meaning = next(meanings).removesuffix(_EMBEDDED) + _EMBEDDED
        return EmbeddedPost(**fields, meaning=meaning, undated=isinstance(post, UndatedPost))

    return [embed(it) if isinstance(it, Post) else it for it in changes]


def most_meaning_bytes(post: Post) -> int:
    return MAX_VECTOR_LENGTH + (min(len(post.tags), _NAMES_PER_POST) + 1) * (_LONGEST_VECTOR + 8)


def vector_of(question: Question, model: str | None) -> list[float]:
    """It is remembered, so that neither the next key nor the post itself costs another."""
    if model is None:
        return []
    sentence = _sentence(question.resource, question.title, question.text)
    vector: list[float] = load_model(model).vector(sentence).tolist()
    return vector


def _sentence(resource: str, title: str, text: str) -> str:
    from tagreuse_state.content.words import URL

    url = URL.match(resource[:_CHARACTERS].encode())
    host, path = (url[1].decode(), unquote(url[2])) if url else ("", "")
    heading = title if title or text else " ".join(re.findall(r"[^\W\d_]+", path))
    parts = heading, host and f"({host})", text[:_CHARACTERS]
    return HASHTAG.sub("", " ".join(filter(None, parts))[:_CHARACTERS])
