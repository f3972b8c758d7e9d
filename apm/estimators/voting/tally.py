"""The arithmetic of a weighted vote: weights, their sums, and the best subset of members.

`votes` holds class indices and `weights` their weights, each with shape (members, rows).
"""

from heapq import nlargest

import numpy as np

Subset = tuple[int, ...]

# The beam width times the member count. It makes pruning exhaustive for up to seven members.
_MAX_SUBSETS_PER_STEP = 256
_MAX_STEPS_WITHOUT_IMPROVEMENT = 10
_TIE_TOLERANCE = 1e-9


def compute_smoothed_accuracy(
    correct_weight: np.ndarray, total_weight: np.ndarray | float
) -> np.ndarray:
    """Add 0.5 to the weights of the correct and the incorrect rows, to keep the log-odds finite."""
    # With very large sample weights, the ratio would still round to 1.
    return np.minimum((correct_weight + 0.5) / (total_weight + 1), np.nextafter(1, 0))


def compute_log_odds(accuracy: np.ndarray, class_count: int) -> np.ndarray:
    """Return an independent member's optimal weight: zero at chance accuracy, negative below it."""
    return np.log((class_count - 1) * accuracy / (1 - accuracy))


def sum_votes(votes: np.ndarray, weights: np.ndarray, class_count: int) -> np.ndarray:
    """Sum the weights that each class receives, with shape (classes, rows)."""
    row_count = votes.shape[1]
    flat_indices = votes * row_count + np.arange(row_count)
    sums = np.bincount(flat_indices.ravel(), weights.ravel(), class_count * row_count)
    return sums.reshape(-1, row_count)


def select_best_subset(
    votes: np.ndarray, weights: np.ndarray, y: np.ndarray, row_weights: np.ndarray, class_count: int
) -> list[int]:
    """Return the indices of the members whose vote is most accurate. Ties go to the smaller subset.

    A beam search adds one member per step. It ranks subsets by a smooth surrogate, because accuracy
    is constant until the added members can outvote the first. The full set is also a candidate, so
    the result is never less accurate than the full set on these rows.
    """
    member_count = len(votes)

    def score_extensions(subset: Subset, candidates: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and its smooth surrogate for `subset` plus each one of `candidates`.

        The score is the weight of the correct rows minus that of the incorrect rows.
        """
        sums = sum_votes(votes[list(subset)], weights[list(subset)], class_count).astype(np.float64)
        margins = _compute_margins(sums, y, votes[candidates], weights[candidates])
        signs = np.sign(margins) * (np.abs(margins) > _TIE_TOLERANCE)
        return signs @ row_weights, np.tanh(margins / 2) @ row_weights

    all_members = tuple(range(member_count))
    best_subset = all_members
    best_score = -np.inf
    beam_width = max(1, _MAX_SUBSETS_PER_STEP // member_count)
    beam: list[Subset] = [()]
    while beam and len(beam[0]) - len(best_subset) < _MAX_STEPS_WITHOUT_IMPROVEMENT:
        surrogate_by_subset: dict[Subset, float] = {}
        for subset in beam:
            candidates = sorted(set(all_members).difference(subset))
            scores, surrogates = score_extensions(subset, candidates)
            for member, score, surrogate in zip(candidates, scores, surrogates, strict=True):
                extended_subset = tuple(sorted((*subset, member)))
                surrogate_by_subset[extended_subset] = surrogate
                if score > best_score:
                    best_subset = extended_subset
                    best_score = score
        beam = nlargest(beam_width, surrogate_by_subset, key=surrogate_by_subset.__getitem__)
    (full_set_score,), _ = score_extensions(all_members[:-1], [all_members[-1]])
    return list(all_members if full_set_score > best_score else best_subset)


def _compute_margins(
    sums: np.ndarray, y: np.ndarray, votes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return `margins[member, row]` after adding each member alone to `sums[class, row]`.

    A margin is the true class's sum minus the largest incorrect class's. A vote changes one class's
    sum, so only the two largest incorrect sums are needed, whatever the number of classes.
    """
    rows = np.arange(len(y))
    true_sums = sums[y, rows]
    incorrect_sums = sums.copy()
    incorrect_sums[y, rows] = -np.inf
    second_largest, largest = np.partition(incorrect_sums, -2, axis=0)[-2:]
    voted_sums = incorrect_sums[votes, rows]
    largest_unchanged = np.where(voted_sums == largest, second_largest, largest)
    max_incorrect_sums = np.maximum(voted_sums + weights, largest_unchanged)
    return true_sums + weights * (votes == y) - max_incorrect_sums
