"""A guessed encoding is shown to the user, with what it made of the names."""

import pytest

from statcmp import InputError, read_table
from statcmp.data.inspection import inspect
from statcmp.data.prepare import prepare
from statcmp.findings import Severity

NAME = "creatinine µmol/L"


@pytest.fixture
def saved(cohort, tmp_path):
    def save(encoding):
        table = cohort().rename(columns={"bmi": NAME}).assign(who=[f"Zoë {row}" for row in range(300)])
        table.to_csv(tmp_path / "table.csv", index=False, encoding=encoding)
        return tmp_path / "table.csv"

    return save


def guesses(dataset):
    return [finding for finding in dataset.findings if finding.code == "guessed_encoding"]


def test_a_guess_is_a_warning_that_shows_the_names_and_no_cell(saved):
    dataset = prepare(saved("cp1252"), target="ill")
    (finding,) = guesses(dataset)
    assert finding.severity == Severity.WARNING and "`encoding`" in finding.remedy
    assert repr(dataset.X.columns[1]) in finding.message and "'who'" in finding.message
    assert "'age'" not in finding.message and "Zo" not in finding.message
    assert finding.message in repr(inspect(saved("cp1252")))


@pytest.mark.parametrize(("encoding", "given"), [("utf-8", None), ("utf-16", None), ("cp1252", "cp1252")])
def test_unicode_or_a_given_encoding_is_no_guess(saved, encoding, given):
    dataset = prepare(read_table(saved(encoding), encoding=given), target="ill")
    assert NAME in dataset.X and not guesses(dataset)


@pytest.mark.parametrize("roles", [{"exclude": "ålder"}, {"missing": "ålder=99"}, {"positive": "sí"}])
def test_an_unknown_name_points_to_the_guess(saved, roles):
    with pytest.raises(InputError, match=r"^Unknown .* guessed to be .* `encoding`"):
        prepare(saved("cp1252"), target="ill", **roles)
    with pytest.raises(InputError) as raised:
        prepare(saved("utf-8"), target="ill", **roles)
    assert "guess" not in str(raised.value)


def test_a_codebooks_guess_shows_its_labels(cohort, tmp_path):
    (tmp_path / "book.csv").write_bytes("column,unit\nbmi,µmol/L\n".encode("cp1252"))
    dataset = prepare(cohort(), target="ill", codebook=tmp_path / "book.csv")
    assert repr(dataset.codebook.units["bmi"]) in guesses(dataset)[0].message


def test_a_plus_sign_in_plain_text_is_no_escape(shared):
    assert "Gem+Cis" in set(read_table(shared("cases/values/plus_sign.csv"))["arm"])
