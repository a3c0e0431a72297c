"""What one asks for suggestions, and what one gets."""

from time import time as now
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from tagreuse_state.changes import Tag, Tags, Text, Title, Vector, unix_time
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import LATEST_TIME

MAX_SUGGESTIONS = 100


class Question(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    user: Annotated[Title, Meta(description="Who is tagging.")] = ""
    resource: Annotated[Title, Meta(description="What they are tagging.")] = ""
    title: Annotated[Title, Meta(description="The resource's title.")] = ""
    text: Annotated[Text, Meta(description="Its text, or the user's note on it.")] = ""
    vector: Annotated[Vector, Meta(description="Its embedding, made as the posts' were.")] = []
    prefix: Annotated[Tag, Meta(description="The part of a tag typed so far.")] = ""
    given: Annotated[Tags, Meta(description="Tags already chosen.")] = []
    k: Annotated[int, Meta(ge=1, le=MAX_SUGGESTIONS, description="How many tags.")] = 10
    min_score: Annotated[float, Meta(ge=0, description="Leave out tags that score less.")] = 0
    time: Annotated[float, Meta(ge=0, le=LATEST_TIME)] = msgspec.field(default_factory=now)
    algorithm: Annotated[Tag, Meta(description="Default: adaptive, if the run has it.")] = ""


class Suggestion(msgspec.Struct, frozen=True):
    """A tag as the user would spell it, and what spoke for it, as keys and in words."""

    tag: str
    score: float
    reasons: list[str]
    why: str


class Answer(msgspec.Struct):
    """Suggestions, best first, and the algorithm that ranked them."""

    suggestions: list[Suggestion]
    algorithm: str


def make_question(fields: dict[str, Any]) -> Question:
    """Check a question's fields. None stands for the default, and a number may come as text."""
    fields = {name: value for name, value in fields.items() if value is not None}
    if "time" in fields:
        try:
            fields["time"] = float(fields["time"])
        except TypeError, ValueError, OverflowError:
            fields["time"] = unix_time(fields["time"])
    try:
        question = msgspec.convert(fields, Question, strict=False)
        msgspec.msgpack.encode(question)  # refuses lone surrogates, which have no UTF-8
    except (msgspec.ValidationError, UnicodeError) as error:
        raise TagreuseError(f"invalid question: {error!s:.200}") from error
    return question
