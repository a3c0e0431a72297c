import pytest

from producers.load import LoadOptions, load
from tagreuse_state.errors import TagreuseError

T = 1_700_000_000  # 2023-11-14 22:13:20 UTC
CLEAN = (
    "user,resource,tag,time\n"
    f"ann,r1,Café,{T}\n"
    f"ann,r1,NA,{T + 5}\n"
    f"007,r2,slow food,{T + 60}\n"
    f"ann,r2,café,{T + 120}\n"
)
POSTS = [
    ("ann", "r1", T + 5, ["café", "na"]),
    ("007", "r2", T + 60, ["slow food"]),
    ("ann", "r2", T + 120, ["café"]),
]


def read(source, **options):
    return load(source, LoadOptions(**options))


def posts(source, **options):
    return read(source, **options).posts.select("user", "resource", "time", "tags").rows()


def refusal(source, **options):
    with pytest.raises(TagreuseError) as caught:
        read(source, **options)
    return str(caught.value)
