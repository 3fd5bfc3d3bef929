"""What matching is measured against: TF-IDF at its best threshold, and Splink models set up by hand."""

import logging
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import splink.comparison_library as by
from scipy.sparse import csr_array, diags_array
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.internals.comparison_creator import ComparisonCreator

from benchmarks.matching_sets import Labelled, Linked

Model = tuple[list[ComparisonCreator], list[tuple[str, ...]]]
"""Comparisons, and blocking keys. The first two keys are strict enough to train on."""

_THRESHOLD = 0.9
_LEAST_COSINE = 0.3


def _vectors(*tables: pa.Table) -> csr_array:
    """Each row's character trigrams, weighted by TF-IDF, at a length of one."""
    numbers, rows, columns, counts = dict[str, int](), [], [], []
    every = [row for table in tables for row in table.to_pylist()]
    for place, row in enumerate(every):
        words = " ".join(filter(None, row.values())).lower().split()
        trigrams = Counter(f" {word} "[at : at + 3] for word in words for at in range(len(word)))
        rows += [place] * len(trigrams)
        columns += [numbers.setdefault(trigram, len(numbers)) for trigram in trigrams]
        counts += trigrams.values()
    weights = np.array(counts) * (1 + np.log(len(every) / np.bincount(columns)))[columns]
    vectors = csr_array((weights, (rows, columns)), (len(every), len(numbers)))
    return diags_array(1 / np.maximum(np.sqrt((vectors**2).sum(axis=1)), 1e-9)) @ vectors


def _best_f1(cosines: np.ndarray, is_right: np.ndarray, true_pairs: int) -> float:
    order = np.argsort(-cosines)
    f1 = 2 * np.cumsum(is_right[order]) / (np.arange(1, len(order) + 1) + true_pairs)
    return float(f1[np.diff(cosines[order], append=-1) != 0].max())


def tf_idf_groups(case: Labelled) -> float:
    """The F1 of the pairs above a cosine. The truth chooses that threshold, which no user could."""
    vectors, truth = _vectors(case.table), np.unique(list(map(str, case.truth)), return_inverse=True)[1]
    cosines, is_right = [], []
    for start in range(0, len(truth), 500):
        block = np.triu((vectors[start : start + 500] @ vectors.T).toarray(), start + 1)
        left, right = np.nonzero(block > _LEAST_COSINE)
        cosines.append(block[left, right])
        is_right.append(truth[start + left] == truth[right])
    sizes = np.bincount(truth)
    return _best_f1(np.concatenate(cosines), np.concatenate(is_right), (sizes * (sizes - 1) // 2).sum())


def tf_idf_links(case: Linked) -> float:
    """The same for each row's nearest row in the master."""
    vectors, asked = _vectors(case.rows, case.master), case.rows.num_rows
    cosines = (vectors[:asked] @ vectors[asked:].T).toarray()
    is_right = np.array([pair in case.truth for pair in enumerate(cosines.argmax(axis=1).tolist())])
    return _best_f1(cosines.max(axis=1), is_right, len(case.truth))


def _exact(column: str) -> ComparisonCreator:
    return by.ExactMatch(column).configure(term_frequency_adjustments=True)


def _edits(column: str) -> ComparisonCreator:
    return by.DamerauLevenshteinAtThresholds(column, [1, 2])


def _text(column: str) -> ComparisonCreator:
    return by.JaroWinklerAtThresholds(column, [0.95, 0.88]).configure(term_frequency_adjustments=True)


def _loose(column: str) -> ComparisonCreator:
    return by.JaroWinklerAtThresholds(column, [0.9, 0.8, 0.7])


FEBRL: Model = (
    [
        *map(by.NameComparison, ["given_name", "surname"]),
        *map(_edits, ["date_of_birth", "soc_sec_id", "postcode"]),
        *map(_text, ["address_1", "address_2", "suburb"]),
        *map(_exact, ["street_number", "state"]),
    ],
    [("soc_sec_id",), ("given_name", "surname"), ("date_of_birth",), ("postcode",), ("address_1",)],
)
FAKE: Model = (
    [
        *map(by.NameComparison, ["first_name", "surname"]),
        by.DateOfBirthComparison("dob", input_is_string=True),
        _exact("city"),
        by.EmailComparison("email"),
    ],
    [("email",), ("first_name", "surname"), ("dob",), ("first_name",), ("surname",)],
)
BREWERIES: Model = (
    [*map(_text, ["name", "address_1"]), *map(_edits, ["phone", "postal_code"]), _exact("city")],
    [("phone",), ("address_1", "city"), ("name",), ("postal_code",), ("city",)],
)
HOSPITALS: Model = (
    [*map(_text, ["hospitalname", "address1", "city"]), *map(_edits, ["zipcode", "phonenumber"])],
    [("phonenumber",), ("address1",), ("hospitalname",), ("zipcode",)],
)
CHILDCARE: Model = (
    [*map(_loose, ["site_name", "address"]), _exact("zip"), _edits("phone")],
    [("phone",), ("address",), ("site_name",), ("zip",), ("substr(address, 1, 6)",)],
)
CORA: Model = (
    [*map(_loose, ["author", "title", "venue", "pages"]), _edits("year")],
    [("title",), ("author",), ("substr(title, 1, 10)",), ("pages",)],
)
SENZING: Model = (
    [
        *map(by.NameComparison, ["primary_name_first", "primary_name_last"]),
        *map(_edits, ["date_of_birth", "ssn_number", "phone_number"]),
        *map(_text, ["email_address", "addr_line1"]),
    ],
    [("primary_name_last",), ("email_address",), ("date_of_birth",), ("phone_number",), ("addr_line1",)],
)
PAPERS: Model = (
    [*map(_loose, ["title", "authors", "venue"]), _exact("year")],
    [("title",), ("authors",), ("year",)],
)
PRODUCTS: Model = (
    [*map(_loose, ["name", "description"]), _exact("price")],
    [("substr(name, 1, 15)",), ("right(name, 6)",), ("substr(name, 1, 3)",)],
)


def _trained(model: Model, *tables: pa.Table) -> Linker:
    """Splink gets the text in lower case, since it compares it as it is."""
    comparisons, keys = model
    rules, database = [block_on(*key) for key in keys], DuckDBAPI()
    kind = "link_only" if len(tables) > 1 else "dedupe_only"
    settings = SettingsCreator(kind, comparisons=comparisons, blocking_rules_to_generate_predictions=rules)
    registered, start = [], 0
    for table in tables:
        names = [name.lower().replace(" ", "_") for name in table.column_names]
        cells = [pc.utf8_lower(pc.utf8_trim_whitespace(each)) for each in table.columns]
        ids = pa.array(range(start, start := start + table.num_rows))
        registered.append(database.register(pa.table([*cells, ids], [*names, "unique_id"])))
    linker = Linker(registered, settings, log_level=logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(rules[:2], recall=0.8)
    linker.training.estimate_u_using_random_sampling(max_pairs=2e6, seed=1)
    for rule in rules[:2]:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    return linker


def splink_groups(table: pa.Table, model: Model) -> Sequence[Hashable]:
    linker = _trained(model, table)
    pairs = linker.inference.predict(threshold_match_probability=_THRESHOLD)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, _THRESHOLD)
    return clusters.as_pyarrow_table().sort_by("unique_id")["cluster_id"].to_pylist()


def splink_links(case: Linked, model: Model) -> set[tuple[int, int]]:
    """Each row's likeliest partner, if it is likelier than not."""
    pairs = _trained(model, case.rows, case.master).inference.predict(threshold_match_probability=0.5)
    rising = pairs.as_pyarrow_table().sort_by("match_weight").to_pylist()
    best = dict(sorted((pair["unique_id_l"], pair["unique_id_r"])) for pair in rising)
    return {(row, partner - case.rows.num_rows) for row, partner in best.items()}
