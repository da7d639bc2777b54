"""Reads the columns of `dataset.text` as TF-IDF, with scikit-learn.

A model that can read sparse words gets them all. The feature matrix gets their principal components.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ...errors import DataError
from .features import FeatureBlock
from .layout import Feature
from .options import Options
from .spelling import has_value
from .table import Column
from .tokenizer import TOKENIZER, word_pattern

COMPONENTS = 64  # for each column
_MOST_WORDS = 50_000
_MOST_CHARACTERS_FOR_PAIRS = 20_000_000  # counting the pairs of words in more text takes gigabytes


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Holds all that was learned from one text column, so that later texts are read alike."""

    words: list[str]  # and pairs of words
    idf: np.ndarray  # (words,)
    axes: np.ndarray  # (words, components)
    tokenizer: int  # its number for `word_pattern`


class Texts(NamedTuple):
    """Holds what a table's text columns add to its graph."""

    blocks: list[FeatureBlock]
    words: scipy.sparse.csr_array | None  # (nodes, the words of all vocabularies)

    @property
    def components(self) -> int:
        return sum(block.feature.width for block in self.blocks)


def fit_vocabulary(column: Column, options: Options, rows: np.ndarray) -> Vocabulary:
    """Learns from the rows for which `rows` holds. A word counts if two of them have it."""
    # scikit-learn is slow to import, and most tables have no text.
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    texts = column.where(rows & has_value(column, options.missing_values)).cells.to_pylist()
    with_pairs = sum(map(len, texts)) <= _MOST_CHARACTERS_FOR_PAIRS
    counter = CountVectorizer(**_what_to_count(TOKENIZER, with_pairs), min_df=2, dtype=np.float64)
    try:
        counts = counter.fit_transform(texts)
    except ValueError as error:
        raise DataError(
            f"{column.place}: no word is in two of the rows to learn from, so it tells nothing as text. "
            "Move it from dataset.text to dataset.ignore."
        ) from error
    # The words' alphabetical order settles ties, which scikit-learn's `max_features` would leave to the processor.
    most_frequent_first = np.argsort(-np.asarray(counts.sum(0)).ravel(), kind="stable")
    kept = np.sort(most_frequent_first[:_MOST_WORDS])
    counts = counts[:, kept]
    weighting = TfidfTransformer(sublinear_tf=True).fit(counts)
    tfidf = weighting.transform(counts, copy=False)
    _, _, axes = randomized_svd(tfidf, min(COMPONENTS, *tfidf.shape), n_iter=4, random_state=0)
    return Vocabulary(
        words=counter.get_feature_names_out()[kept].tolist(),
        idf=weighting.idf_,
        axes=np.ascontiguousarray(axes.T, np.float32),
        tokenizer=TOKENIZER,
    )


def read_texts(
    columns: Sequence[Column], vocabularies: Sequence[Vocabulary], node_count: int, options: Options
) -> Texts:
    """Reads each column with the vocabulary at the same place. A row without text has missing components."""
    blocks = []
    matrices = []
    for column, vocabulary in zip(columns, vocabularies, strict=True):
        has_text = has_value(column, options.missing_values)
        texts = [text if is_text else "" for text, is_text in zip(column.cells.to_pylist(), has_text, strict=True)]
        tfidf = scipy.sparse.csr_array(_vectorizer(vocabulary).transform(texts), dtype=np.float32)
        components = tfidf @ vocabulary.axes
        components[~has_text] = np.nan
        feature = Feature(column.name, length=components.shape[1], text=True, empty_share=float(1 - has_text.mean()))
        blocks.append(FeatureBlock(feature, components))
        tfidf.resize(node_count, tfidf.shape[1])
        matrices.append(tfidf)
    return Texts(blocks, words=scipy.sparse.hstack(matrices, format="csr") if matrices else None)


def _vectorizer(vocabulary: Vocabulary) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    what_to_count = _what_to_count(vocabulary.tokenizer, with_pairs=any(" " in word for word in vocabulary.words))
    vectorizer = TfidfVectorizer(**what_to_count, vocabulary=vocabulary.words, sublinear_tf=True)
    vectorizer.idf_ = vocabulary.idf
    return vectorizer


def _what_to_count(tokenizer: int, with_pairs: bool) -> dict[str, Any]:
    """Returns the arguments with which scikit-learn finds the words, and perhaps their pairs."""
    return {"token_pattern": word_pattern(tokenizer), "ngram_range": (1, 2) if with_pairs else (1, 1)}
