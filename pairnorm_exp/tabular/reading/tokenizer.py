"""Says what a word is. A saved model names its tokenizer by number, so a change to a pattern needs a new number."""

import itertools
import unicodedata
from collections.abc import Callable
from functools import cache

TOKENIZER = 2  # the one that new models get

_CHINESE_AND_JAPANESE = r"\u3040-\u30ff\u3400-\u9fff"
_THAI_LAO_BURMESE_AND_KHMER = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_JOINERS = r"\u200c\u200d"  # they stand within the words of Persian and of Indian scripts
_FLAG = r"[\U0001f1e6-\U0001f1ff]{2}"
# This range also has the emoji that are newer than Python's tables. It leaves out the skin tones.
_EMOJI = r"\u203c\u2049\U0001f000-\U0001f3fa\U0001f400-\U0001faff"
_CODE_POINTS = 0x20000  # no mark or symbol of a word lies beyond these


@cache
def word_pattern(tokenizer: int) -> str:
    """Returns the regular expression that finds the words.

    A word is a run of letters and digits, with their vowel signs and accents. In a script without spaces, it is one
    letter with its signs. Each emoji or other symbol is a word too. The first tokenizer knew no signs or symbols.
    """
    if tokenizer == 1:
        return rf"[{_CHINESE_AND_JAPANESE}]|[^\W{_CHINESE_AND_JAPANESE}]+"
    marks = _ranges_of(lambda category: category.startswith("M"))
    symbols = _ranges_of(lambda category: category == "So")
    unspaced = _CHINESE_AND_JAPANESE + _THAI_LAO_BURMESE_AND_KHMER
    letters = rf"[^\W{unspaced}]"
    word = rf"{letters}+(?:[{marks}{_JOINERS}]+{letters}*)*"
    return rf"{word}|[{unspaced}][{marks}]*|{_FLAG}|[{_EMOJI}{symbols}]"


def _ranges_of(is_wanted: Callable[[str], bool]) -> str:
    """Returns the characters of some Unicode categories, as they stand in the brackets of a regular expression."""
    ranges = []
    characters = map(chr, range(_CODE_POINTS))
    for wanted, run in itertools.groupby(characters, key=lambda character: is_wanted(unicodedata.category(character))):
        if wanted:
            members = list(run)
            ranges.append(f"{members[0]}-{members[-1]}")
    return "".join(ranges)
