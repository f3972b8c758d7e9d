"""Features of free text, from the TF-IDF vector of its hashed word and character n-grams.

The features are linear in that vector: its leading singular components (latent semantic analysis),
and ridge regressions of the target. So an encoding consists of arrays, and holds no text.
"""

from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple, Self

import numpy as np

from apm.preprocessing.target_encoder import TrainingTargets

BUCKET_COUNT = 2**20
MAX_TEXT_LENGTH = 2000  # in characters; the rest of a text is not read
_COMPONENT_COUNT_RANGE = (4, 20)
_TEXTS_PER_COMPONENT = 50
_RIDGE_PENALTY = 1.0
_RIDGE_ITERATIONS = 30
_MAX_NGRAM_COUNT = 30_000
_MAX_FIT_CHARACTERS = 5_000_000  # Above this, the encoding is fitted on a sample of the texts.
_CHUNK_TEXT_COUNT = 5000
_WORD_PATTERN = r"\w+|[^\w\s]"


class TextColumn(NamedTuple):
    """A column of strings, in which each distinct value is processed once."""

    codes: np.ndarray  # (rows,): indices into `texts`
    texts: Sequence[str]  # A missing value is the empty string.


class TextEncoding(NamedTuple):
    buckets: np.ndarray  # (n-grams,): the hashes of the frequent n-grams
    idf: np.ndarray  # (n-grams,)
    projection: np.ndarray  # (n-grams, features): the components, and then the regressions
    component_count: int

    @classmethod
    def fit(cls, column: TextColumn, targets: TrainingTargets) -> tuple[Self, np.ndarray]:
        """Also return the features of `column`, with out-of-fold regressions."""
        from sklearn.utils.extmath import randomized_svd

        sample = _sample_texts(column.texts)
        counts = _count_ngrams([column.texts[index] for index in sample])
        buckets, idf = _select_ngrams(counts)
        vectors = _compute_tf_idf(counts, buckets, idf)
        component_count = np.clip(len(sample) // _TEXTS_PER_COMPONENT, *_COMPONENT_COUNT_RANGE)
        component_count = min(int(component_count), *vectors.shape)
        *_, components = randomized_svd(vectors, component_count, n_iter=3, random_state=0)
        regression, *fold_regressions = _fit_regressions(vectors, sample, column, targets)
        projection = np.hstack([components.T, regression], dtype=np.float32)

        # One pass over the texts gives the components and the scores of every fold.
        training_projection = np.hstack([components.T, *fold_regressions], dtype=np.float32)
        if len(sample) == len(column.texts):
            outputs = vectors @ training_projection
        else:
            outputs = _project_texts(column.texts, buckets, idf, training_projection)
        output_count = regression.shape[1]
        scores = np.zeros((len(column.codes), output_count), np.float32)  # 0 for rows in no fold
        for fold_index, rows in enumerate(targets.folds):
            start = component_count + fold_index * output_count
            scores[rows] = outputs[column.codes[rows], start : start + output_count]
        features = np.hstack([outputs[column.codes, :component_count], scores])
        return cls(buckets, idf, projection, component_count), features

    @property
    def feature_names(self) -> list[str]:
        output_count = self.projection.shape[1] - self.component_count
        return [
            *(f"component_{index}" for index in range(self.component_count)),
            *(f"target_score_{index}" for index in range(output_count)),
        ]

    def __call__(self, column: TextColumn) -> np.ndarray:
        return _project_texts(column.texts, self.buckets, self.idf, self.projection)[column.codes]


def _project_texts(
    texts: Sequence[str], buckets: np.ndarray, idf: np.ndarray, projection: np.ndarray
) -> np.ndarray:
    chunks = map(_count_ngrams, batched(texts, _CHUNK_TEXT_COUNT, strict=False))
    return np.vstack([_compute_tf_idf(counts, buckets, idf) @ projection for counts in chunks])


def _select_ngrams(counts: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted buckets that occur in the most texts, and their smoothed IDF weights."""
    text_counts = np.bincount(counts.indices, minlength=BUCKET_COUNT)
    buckets = np.flatnonzero(text_counts) if counts.nnz else np.zeros(1, int)
    order = np.argsort(-text_counts[buckets], kind="stable")
    buckets = np.sort(buckets[order[:_MAX_NGRAM_COUNT]])
    idf = 1 + np.log((1 + counts.shape[0]) / (1 + text_counts[buckets]))
    return buckets.astype(np.int32), idf.astype(np.float32)


def _sample_texts(texts: Sequence[str]) -> np.ndarray:
    """Return the sorted indices of random texts with at most `_MAX_FIT_CHARACTERS` in all."""
    order = np.random.default_rng(0).permutation(len(texts))
    lengths = np.minimum(list(map(len, texts)), MAX_TEXT_LENGTH)
    return np.sort(order[lengths[order].cumsum() <= _MAX_FIT_CHARACTERS])


def _count_ngrams(texts: Sequence[str]) -> Any:
    """Return a CSR matrix of shape (texts, `BUCKET_COUNT`)."""
    from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

    options = {
        "n_features": BUCKET_COUNT,
        "alternate_sign": False,
        "norm": None,
        "dtype": np.float32,
    }
    texts = [text[:MAX_TEXT_LENGTH] for text in texts]
    word_ngrams = HashingVectorizer(token_pattern=_WORD_PATTERN, ngram_range=(1, 2), **options)
    counts = word_ngrams.transform(texts)
    if not counts.nnz:
        return counts
    # Character n-grams stay inside a word, so each distinct word is hashed only once.
    word_counter = CountVectorizer(token_pattern=r"\S+", dtype=np.float32)
    word_counts = word_counter.fit_transform(texts)
    character_ngrams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), **options)
    counts += word_counts @ character_ngrams.transform(word_counter.get_feature_names_out())
    return counts


def _compute_tf_idf(counts: Any, buckets: np.ndarray, idf: np.ndarray) -> Any:
    """Return rows of unit length, with a column for each of `buckets`."""
    from sklearn.preprocessing import normalize

    vectors = counts[:, buckets]
    vectors.sort_indices()  # The order of summation then does not depend on the other texts.
    vectors.data = (1 + np.log(vectors.data)) * idf[vectors.indices]
    return normalize(vectors, copy=False)


def _fit_regressions(
    vectors: Any, sample: np.ndarray, column: TextColumn, targets: TrainingTargets
) -> list[np.ndarray]:
    """Return coefficients of shape (n-grams, outputs): for all rows, and then without each fold.

    `vectors` has a row for each of the texts in `sample`, which stands for all rows of that text.
    """
    from sklearn.linear_model import ridge_regression

    outputs = targets.task.encode_targets(targets.y)
    residuals = outputs - np.average(outputs, 1, targets.weights)[:, None]
    regressions = []
    for rows in [np.empty(0, int), *targets.folds]:
        weights = targets.weights.copy()
        weights[rows] = 0
        text_weights, *residual_sums = (
            np.bincount(column.codes, values, len(column.texts))[sample]
            for values in (weights, *(weights * residuals))
        )
        mean_residuals = np.transpose(residual_sums) / np.maximum(text_weights, 1e-30)[:, None]
        coefficients = ridge_regression(
            vectors,
            mean_residuals,
            _RIDGE_PENALTY,
            sample_weight=text_weights,
            solver="lsqr",
            max_iter=_RIDGE_ITERATIONS,
        )
        regressions.append(np.atleast_2d(coefficients).T)
    return regressions
