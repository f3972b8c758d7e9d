"""Features from dates, free text and integer ids, alone and in `AutoMarketClassifier`."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import apm
from apm import AutoMarketClassifier, FeatureExtractor

ROW_COUNT = 1500
TRAIN = slice(1000)
TEST = slice(1000, None)
FILLERS = [f"{first}{second}" for first in ("ka", "lo", "mi", "su") for second in "bdfgnprt"]


def generate_table(seed=0):
    """Return columns, and for each a mask that only its extracted features reveal."""
    rng = np.random.default_rng(seed)
    created = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(525_600, size=ROW_COUNT), "min")
    is_urgent = rng.random(ROW_COUNT) < 0.5
    messages = [
        " ".join(rng.permutation([*rng.choice(FILLERS, 5), "urgently" if flag else "later"]))
        for flag in is_urgent
    ]
    shops = rng.integers(200, size=ROW_COUNT)
    X = pd.DataFrame(
        {
            "created": created,
            "message": messages,
            "shop": shops,
            "key": [f"K{row}" for row in range(ROW_COUNT)],
            "plan": rng.choice(["basic", "gold"], ROW_COUNT),
        }
    )
    signals = {
        "created": (created.hour < 6) | (created.day_of_week >= 5),
        "message": is_urgent,
        "shop": (rng.random(200) < 0.5)[shops],
    }
    return X, signals


X, SIGNALS = generate_table()
RANDOM_LABELS = np.random.default_rng(1).integers(2, size=ROW_COUNT)


@pytest.fixture(scope="module", params=SIGNALS)
def fitted(request):
    y = SIGNALS[request.param]
    model = AutoMarketClassifier(participants=["additive", "boosting"], random_state=0)
    return request.param, model.fit(X[TRAIN], y[TRAIN]), y[TEST]


@parametrize_with_checks([FeatureExtractor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_auto_market_finds_signal(fitted):
    _, model, y = fitted
    assert roc_auc_score(y, model.predict_proba(X[TEST])[:, 1]) > 0.97


def test_importance_by_original_column(fitted):
    name, model, y = fitted
    importances = apm.column_importances(model, X[TEST][:100], y[:100], random_state=0)
    assert sorted(item.column for item in importances) == sorted(X)
    assert importances[0].column == name


def test_model_file_holds_no_text(fitted, tmp_path):
    _, model, _ = fitted
    apm.save(model, tmp_path / "model.apm")
    with ZipFile(tmp_path / "model.apm") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"urgently" not in content
    assert b"K999" not in content
    loaded = apm.load(tmp_path / "model.apm")
    assert_array_equal(loaded.predict_proba(X[TEST]), model.predict_proba(X[TEST]))


def test_extraction_can_be_disabled():
    model = AutoMarketClassifier(participants=["additive"], feature_extractor=None)
    model.fit(X[TRAIN], SIGNALS["message"][TRAIN])
    assert roc_auc_score(SIGNALS["message"][TEST], model.predict_proba(X[TEST])[:, 1]) < 0.6


def test_column_types():
    extractor = FeatureExtractor().fit(X, SIGNALS["shop"])
    assert extractor.column_types_ == {0: "date", 1: "free text", 2: "number", 3: "identifier"}
    assert list(extractor.transform(X))[:3] == ["created", "shop", "plan"]


def test_calendar_matches_pandas():
    created = X["created"].mask(X.index == 3) - pd.Timedelta(30_000, "D")  # before 1970
    features = FeatureExtractor().fit_transform(created.to_frame(), RANDOM_LABELS)
    parts = created.dt
    expected = [
        (created - pd.Timestamp(0)) / pd.Timedelta(1, "D"),
        parts.day_of_year,
        parts.day,
        parts.day_of_week,
        parts.hour + parts.minute / 60,
    ]
    assert_allclose(features, np.column_stack(expected))


def test_quantity_gets_no_category_view():
    ages = np.random.default_rng(0).integers(18, 90, (ROW_COUNT, 1))
    y = np.random.default_rng(1).random(ROW_COUNT) < (ages[:, 0] > 50) * 0.5 + ages[:, 0] / 200
    assert FeatureExtractor().fit_transform(ages, y) is ages


@pytest.mark.parametrize("copy_count", [1, 3])
def test_training_features_hide_labels(copy_count):
    table = X[["message"]].loc[X.index.repeat(copy_count)]
    y = RANDOM_LABELS.repeat(copy_count)
    extractor = FeatureExtractor(duplicates="group", random_state=0)
    scores = extractor.fit_transform(table, y)["message_target_score_0"]
    assert abs(roc_auc_score(y, scores) - 0.5) < 0.06
    assert abs(roc_auc_score(y, extractor.transform(table)["message_target_score_0"]) - 0.5) > 0.2


def test_rows_transform_independently():
    extractor = FeatureExtractor().fit(X, SIGNALS["shop"])
    pd.testing.assert_frame_equal(extractor.transform(X[7:8]), extractor.transform(X)[7:8])


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda table: table.to_numpy(object)])
def test_table_types_agree(convert):
    table = X.drop(columns="plan")
    expected = FeatureExtractor(random_state=0).fit_transform(table, SIGNALS["shop"])
    features = FeatureExtractor(random_state=0).fit_transform(convert(table), SIGNALS["shop"])
    assert_allclose(np.asarray(features, float), expected, rtol=1e-6)


def test_missing_and_unseen_values():
    extractor = FeatureExtractor().fit(X, SIGNALS["shop"])
    rows = X[:2].assign(created=None, message=[None, "☃"], shop=[np.nan, 999])
    features = extractor.transform(rows)
    assert np.isfinite(features.filter(regex="message_|shop_")).all(axis=None)
    assert features.filter(like="created").isna().all(axis=None)


def test_categorical_dtype_stays_categorical():
    table = X[["message", "key"]].astype("category")
    assert FeatureExtractor().fit_transform(table, RANDOM_LABELS) is table


def test_changed_type_rejected():
    extractor = FeatureExtractor().fit(X, RANDOM_LABELS)
    with pytest.raises(ValueError, match="'created' of X held dates in fit, but now text"):
        extractor.transform(X.assign(created="today"))
