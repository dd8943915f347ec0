"""1 − sentence BLEU and 1 − chrF between all pairs of translations: the row is the hypothesis.

They equal sacrebleu's ``sentence_bleu`` and ``sentence_chrf`` over 100, and use its tokeniser and
n-grams. Calling those for each pair would take seconds for every 100-best list, so the matches of
all pairs are counted in one product.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.helpers import extract_char_ngrams, extract_word_ngrams
from scipy import sparse

_BLEU = BLEU(effective_order=True)


def bleu_loss(sentences: Sequence[str]) -> np.ndarray:
    words = [_BLEU.tokenizer(sentence.rstrip()).split() for sentence in sentences]
    log_precisions, orders, misses = np.zeros((3, len(words), len(words)))
    for order in range(1, _BLEU.max_ngram_order + 1):
        matches = _matches([extract_word_ngrams(tokens, order) for tokens in words])
        totals = matches.diagonal()[:, None]
        misses += matches == 0
        smoothed = np.where(matches > 0, matches, 0.5**misses)
        log_precisions += (totals > 0) * np.log(smoothed / np.maximum(totals, 1))
        orders += totals > 0
    lengths = np.array([max(len(tokens), 1) for tokens in words])
    log_brevity = np.minimum(1 - lengths / lengths[:, None], 0)
    bleu = np.exp(log_brevity + log_precisions / np.maximum(orders, 1))
    return 1 - np.where(misses < _BLEU.max_ngram_order, bleu, 0)


def chrf_loss(sentences: Sequence[str]) -> np.ndarray:
    precision, orders = np.zeros((2, len(sentences), len(sentences)))
    for order in range(1, CHRF.CHAR_ORDER + 1):
        matches = _matches([extract_char_ngrams(sentence, order) for sentence in sentences])
        totals = matches.diagonal()
        precision += matches / np.maximum(totals, 1)[:, None]
        orders += np.outer(totals, totals) > 0
    precision /= np.maximum(orders, 1)
    recall, factor = precision.T, CHRF.BETA**2
    mean = factor * precision + recall
    return 1 - (1 + factor) * precision * recall / np.where(mean > 0, mean, 1)


def _matches(ngrams: list[Counter]) -> np.ndarray:
    """K×K clipped matches. Each repeat of an n-gram has its own column, which does the clipping."""
    column_of: dict[tuple[str, int], int] = {}
    columns = [
        column_of.setdefault((ngram, repeat), len(column_of))
        for counts in ngrams
        for ngram, count in counts.items()
        for repeat in range(count)
    ]
    starts = np.cumsum([0, *(counts.total() for counts in ngrams)])
    shape = len(ngrams), len(column_of)
    table = sparse.csr_array((np.ones(len(columns)), columns, starts), shape)
    return (table @ table.T).toarray()
