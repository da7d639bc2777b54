"""Checks how a text is cut into words, and which of them a vocabulary keeps."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_tables import node_table, read_tables
from support import ROOT

from pairnorm_exp.tabular.reading.tokenizer import TOKENIZER, word_pattern
from pairnorm_exp.tabular.saved.model_files import read_model


def words_of(text, tokenizer=TOKENIZER):
    return re.findall(word_pattern(tokenizer), text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("काम कम, किताब।", ["काम", "कम", "किताब"]),
        ("நல்ல படம்", ["நல்ல", "படம்"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("好き abc", ["好", "き", "abc"]),
        ("می\u200cروم", ["می\u200cروم"]),
        ("great👍👍🏽 ❤️ ❤!", ["great", "👍", "👍", "❤", "❤"]),
        ("🇩🇪🇫🇷 \U0001fae8", ["🇩🇪", "🇫🇷", "\U0001fae8"]),
    ],
)
def test_words_keep_their_signs_and_each_emoji_is_a_word(text, words):
    assert words_of(text) == words


@given(st.text(st.characters(max_codepoint=127) | st.sampled_from("éßжω好き")))
def test_text_without_signs_or_symbols_is_cut_as_the_first_tokenizer_cut_it(text):
    assert words_of(text) == words_of(text, tokenizer=1)


def test_texts_that_differ_in_a_vowel_sign_or_an_emoji_get_different_features():
    dataset = read_tables(node_table(note=["काम", "कीम", "ok 😡", "ok 🎉"]), text=["note"])
    assert len(dataset.x.round(decimals=3).unique(dim=0)) == 4


def test_the_alphabet_settles_which_of_equally_frequent_words_are_kept(monkeypatch):
    monkeypatch.setattr("pairnorm_exp.tabular.reading.text._MOST_WORDS", 21)
    monkeypatch.setattr("pairnorm_exp.tabular.reading.text._MOST_CHARACTERS_FOR_PAIRS", 0)
    words = [f"w{number:03}" for number in range(500)]
    [vocabulary] = read_tables(node_table(note=[" ".join(["z", "z", *words[::-1]])]), text=["note"]).vocabularies
    assert vocabulary.words == [*words[:20], "z"]


def test_an_older_model_keeps_the_first_tokenizer():
    [vocabulary] = read_model(ROOT / "tests/fixtures/model3/model").vocabularies
    assert words_of("काम 👍", vocabulary.tokenizer) == ["क", "म"]
