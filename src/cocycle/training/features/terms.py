"""Free text as TF-IDF features. Only hashes of words are kept, and only of those in several training rows."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from cocycle.data.lookup import selected
from cocycle.ops.pattern import Indices

UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}])"  # scripts without spaces, where each character counts as a word


@dataclass(frozen=True)
class Terms:
    """A channel for each word: ``(1 + log count) · idf``, with each row scaled to length 1."""

    hashes: list[int]
    idf: list[float]

    @classmethod
    def fit(cls, texts: pd.Series, most: int) -> Terms:
        counts, hashes = _counts(texts)
        frequency = np.bincount(counts.indices, minlength=len(hashes))
        kept = np.argsort(-frequency, kind="stable")[: min(most, (frequency > 1).sum())]
        return cls(hashes[kept].tolist(), (1 + np.log((1 + len(texts)) / (1 + frequency[kept]))).tolist())

    def __call__(self, texts: pd.Series) -> Any:
        counts, hashes = _counts(texts)
        x = selected(counts, pd.Index(hashes).get_indexer(self.hashes))
        x.data = (1 + np.log(x.data)) * np.array(self.idf)[x.indices]
        x.data /= np.sqrt(x.power(2).sum(axis=1)).repeat(np.diff(x.indptr))
        return x


def _counts(texts: pd.Series) -> tuple[Any, Indices]:
    """How often each row has each word, and the hashes of the words, ascending."""
    rows, distinct = pd.factorize(texts)
    lower = pc.utf8_lower(pc.utf8_normalize(pa.array(distinct.tolist(), pa.large_string()), "NFKC"))
    split = pc.split_pattern_regex(pc.replace_substring_regex(lower, UNSPACED, r" \1 "), r"[^\pL\pM\pN]+")
    words = pc.dictionary_encode(pc.list_flatten(split))
    each = [zlib.crc32(word.encode()) for word in words.dictionary.to_pylist()]
    hashes, columns = np.unique(np.array(each, np.int64), return_inverse=True)
    places = pc.list_parent_indices(split).to_numpy(), columns[words.indices.to_numpy()]
    counts = scipy.sparse.csr_array((np.ones(len(words)), places), (len(distinct), len(hashes)))
    start = int(len(hashes) and hashes[0] == 0)  # the empty word, beside punctuation at either end
    return counts[:, start:][rows], hashes[start:]
