"""Made-up names for the simulator's tags and titles."""

import polars as pl

_TOPICS = [
    "python programming testing rust compilers git debugging linux shell editors",
    "databases kafka streaming sql storage indexing caching queues backups logs",
    "statistics datasets ranking regression probability charts sampling bayes metrics surveys",
    "science astronomy physics biology climate chemistry geology oceans genetics fossils",
    "history archives maps museums languages philosophy archaeology myths empires letters",
    "books fiction poetry writing essays libraries fantasy mystery biography comics",
    "music jazz piano guitar folk synths concerts vinyl blues choirs",
    "film photography cameras animation documentary editing lenses portraits noir theatre",
    "design typography colour icons layout accessibility illustration posters logos sketching",
    "travel hiking trains camping cycling islands mountains cities sailing hostels",
    "cooking recipes baking bread coffee vegetarian soup spices noodles tea",
    "gardening tomatoes compost herbs trees bees seeds woodwork birds ponds",
]
N_TOPICS = len(_TOPICS)
_WORDS = [word for rank in zip(*map(str.split, _TOPICS), strict=True) for word in rank]
_KINDS = "tips tools news basics ideas reference projects reviews research talks events faq courses"
_TITLES = [
    "A gentle introduction to {}",
    "What I learned from a year of {}",
    "Ten questions about {}",
    "Notes on {}",
    "The trouble with {}",
    "A field guide to {}",
    "Getting better at {}",
    "Second thoughts on {}",
]


def tag_names(count: int) -> pl.Series:
    """A topic's first tags are words; then come `word-tips` and the like, then `word-14`."""
    endings = ["", *(f"-{kind}" for kind in _KINDS.split())]
    endings += [f"-{number}" for number in range(len(endings), count // len(_WORDS) + 1)]
    tags = pl.int_range(count, eager=True)
    words = pl.Series(_WORDS).gather(tags % len(_WORDS))
    return words + pl.Series(endings).gather(tags // len(_WORDS))


def title(resource: int, tag: int) -> str:
    """A title that mentions the word at the root of the tag."""
    return _TITLES[resource % len(_TITLES)].format(_WORDS[tag % len(_WORDS)])
