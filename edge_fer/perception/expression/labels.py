"""The seven labels, and the spellings of them that data sets use."""

import unicodedata

LABELS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
NEUTRAL = "neutral"
UNKNOWN = "unknown"

_SPELLINGS = {
    "anger": "angry mad an ang",
    "disgust": "disgusted di dis",
    "fear": "fearful afraid scared fe fea af",
    "happiness": "happy joy joyful smile smiling ha hap",
    "sadness": "sad sa",
    "surprise": "surprised su sur",
    "neutral": "neutrality calm normal ne neu",
    "contempt": "contemptuous",
}
_USUAL = {other: label for label, others in _SPELLINGS.items() for other in others.split()}


def usual_label(spelling: str) -> str:
    """Returns our name for a data set's label. An unknown label is kept, in lower case."""
    word = " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())
    return _USUAL.get(word, word)


def in_usual_order(labels: set[str]) -> tuple[str, ...]:
    return (*(label for label in LABELS if label in labels), *sorted(labels - set(LABELS)))
