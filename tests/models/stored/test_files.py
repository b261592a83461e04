"""Files of format 1 open in every release, and any other file is refused in one line.

Never remake format_1/. Its models were fitted to a synthetic SPSS file, and the expected values are what the
fitted estimators themselves gave for new.csv in an external test.
"""

import json
import pickle
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statcmp import InputError, load_model

FOLDER = Path(__file__).parent / "format_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def text_of(name):
    return (FOLDER / f"{name}.json").read_text(encoding="utf-8")


def refusal(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as error:
        load_model(path)
    assert len(str(error.value).splitlines()) == 1 and len(str(error.value)) < 500
    return str(error.value)


def changed(name, place, value):
    content = json.loads(text_of(name))
    parent = reduce(getitem, place[:-1], content)
    if value is Ellipsis:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return json.dumps(content)


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_gives_the_risks_that_it_always_gave(name):
    model, expected = load_model(FOLDER / f"{name}.json"), EXPECTED[name]
    by_class = np.column_stack([expected[label] for label in model.classes_])
    np.testing.assert_allclose(model.predict_proba(FOLDER / "new.csv"), by_class, atol=1e-8)
    assert model.predict(FOLDER / "new.csv").tolist() == expected["predicted"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_opens(tmp_path, encoding):
    (tmp_path / "model.json").write_text(text_of("logistic"), encoding=encoding, newline="\r\n")
    assert load_model(tmp_path).about == load_model(FOLDER / "logistic.json").about


@pytest.mark.parametrize(
    "content",
    [b"", b"[1]", b'{"format": 1, "notebook": "develop"}', b"a,b\n1,2\n", b"[" * 10**5, pickle.dumps({})],
)
def test_a_foreign_file_is_refused(tmp_path, content):
    assert "is not a statcmp model" in refusal(tmp_path / "model.json", content)


def test_an_edit_is_not_undone_by_the_key_that_it_repeats(tmp_path):
    twice = text_of("logistic").replace('"threshold":', '"threshold": 0.2, "threshold":')
    assert "'threshold' occurs twice" in refusal(tmp_path / "model.json", twice)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    newer = '{"kind": "statcmp model", "format": 3, "anything": "else"}'
    assert "format 3, from a newer statcmp" in refusal(tmp_path / "model.json", newer)


def test_a_file_that_was_cut_short_is_called_damaged(tmp_path):
    assert "damaged (it is cut short" in refusal(tmp_path / "model.json", text_of("logistic")[:900])


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("logistic", ["format"], "1", "format: input should be 1"),
        ("logistic", ["equation", "intercepts", 0], float("nan"), "finite number"),
        ("logistic", ["equation", "intercepts", 0], "0.5", "valid number"),
        ("logistic", ["equation", "terms", 0, "coefficients"], [1, 2], "one coefficient for each"),
        ("logistic", ["equation", "offset"], 1, "offset: extra inputs"),
        ("logistic", ["predictors", 0], ..., "'age' is used, but is not among"),
        ("logistic", ["predictors", 0, "knots"], ..., "too few knots"),
        ("logistic", ["predictors", 0, "knots", 0], 99, "knots do not rise"),
        ("logistic", ["predictors", 2, "fill"], "other", "'other' is not among the levels"),
        ("logistic", ["outcome", "threshold"], 30, "less than or equal to 1"),
        ("splines_three_classes", ["outcome", "classes", 0], ..., "number of classes"),
        (
            "variable_weights",
            ["equation", "layers", 1, "variable_weights", "source"],
            2,
            "layer 2 do not fit",
        ),
        ("mlp_shares", ["equation", "inputs", 0], ..., "layer 1 do not fit"),
    ],
)
def test_damage_is_named(tmp_path, name, place, value, cause):
    message = refusal(tmp_path / "model.json", changed(name, place, value))
    assert "is damaged" in message and cause in message


def places(content, above=()):
    keys = content if isinstance(content, dict) else range(len(content)) if isinstance(content, list) else ()
    for key in keys:
        yield (*above, key)
        yield from places(content[key], (*above, key))


PLACES = [(name, place) for name in EXPECTED for place in places(json.loads(text_of(name)))]


@settings(max_examples=120)
@given(st.sampled_from(PLACES), st.sampled_from([..., None, [], {}, "", "age", 0, -1, 7, 1e308, True, [[]]]))
def test_any_change_is_refused_or_gives_probabilities(tmp_path_factory, where, value):
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_text(changed(*where, value), encoding="utf-8")
    try:
        model = load_model(path)
        probabilities = model.predict_proba(FOLDER / "new.csv")
    except InputError:
        return
    is_scored = model.score_cases(FOLDER / "new.csv").table["not_scored"] == ""
    np.testing.assert_allclose(probabilities.sum(axis=1), np.where(is_scored, 1, np.nan))
    assert probabilities.shape == (10, len(model.classes_)) and repr(model)


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    model = load_model(FOLDER / "logistic.json")
    model.save(tmp_path / "made" / "model.json")
    assert load_model(model.with_threshold(0.1).save(tmp_path / "made")).threshold == 0.1
    (tmp_path / "cohort.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="would be lost"):
        model.save(tmp_path / "cohort.csv")
    assert (tmp_path / "cohort.csv").read_text() == "a,b\n1,2\n"
