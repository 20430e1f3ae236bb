import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, softmax

from distevo import EvoNetClassifier, EvoNetRegressor, InputError
from distevo.data.encoding import ABOVE, PLAIN, STEP
from distevo.explanation.terms import Terms
from tests.export.models import ROWS, random_model, sum_of, term_model, trying_rows


@pytest.mark.parametrize("make", [random_model, term_model])
def test_the_terms_of_any_model_sum_to_its_score(make):
    for model, table in map(make, range(40)):
        table, terms = trying_rows(table), Terms(model)
        scores = np.array([terms.values(table, c).sum(axis=0) for c in model.classes or [None]])
        if model.target is None:
            found = softmax(scores / (2 if len(scores) == 2 else 1), axis=0).T
        else:
            offsets = model.target.offsets(table, ROWS[: table.n_rows])
            with np.errstate(over="ignore"):
                found = model.target.bounded(model.target.moved(offsets, scores[0]))
        assert len(set(terms.names)) == len(terms.values(table, (*model.classes, None)[0]))
        np.testing.assert_allclose(found, model.predict(table), rtol=1e-6, atol=1e-9)


def test_entries_that_read_the_same_columns_are_one_term():
    model, table = sum_of(
        [("v", STEP, 0), ("age", ABOVE, 50)],
        [("age", PLAIN, 0)],
        [("age", ABOVE, 30)],
        [("age", PLAIN, 0), ("v", PLAIN, 0)],
    )
    (age, v, _), terms = table.values, Terms(model)
    assert terms.names == ["constant", "age", "age * v"]
    direct, product = age + np.maximum(age - 30, 0), (v > 0) * np.maximum(age - 50, 0) + age * v
    np.testing.assert_allclose(terms.values(table)[1:], [2 * direct, 2 * product])


def test_the_estimators_name_the_class_as_the_user_does():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(90, 2)), range(5, 95), ["constant", "b"])
    quick = {"effort": 0.05, "random_state": 0}
    # As text, "9" is the last of `classes_`, though the model has it first.
    two = EvoNetClassifier(**quick).fit(
        X, np.where(X["constant"] > random.normal(size=90), "9", "10")
    )
    terms = two.terms(X)
    assert terms.index.equals(X.index)
    assert list(terms)[:2] == ["constant", "constant_"]
    np.testing.assert_allclose(terms.sum(axis=1), logit(two.predict_proba(X)[:, 1]), atol=1e-8)
    three = EvoNetClassifier(**quick).fit(X, np.digitize(X["b"], [-0.5, 0.5]) * 1.0)
    scores = np.transpose([three.terms(X, label=label).sum(axis=1) for label in range(3)])
    np.testing.assert_allclose(softmax(scores, axis=1), three.predict_proba(X), atol=1e-9)
    with pytest.raises(InputError, match="Give a label"):
        three.terms(X)
    with pytest.raises(InputError, match="no class '7'"):
        three.terms(X, label=7)
    line = EvoNetRegressor(**quick).fit(X, 3 * X["b"] + 1)
    np.testing.assert_allclose(line.terms(X).sum(axis=1), line.predict(X), atol=1e-9)
