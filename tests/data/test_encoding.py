"""A guessed encoding is shown to the user, with what it made of the names."""

import pytest

from statcmp import InputError, read_table
from statcmp.data.inspection import inspect
from statcmp.data.prepare import prepare
from statcmp.data.reading import encoding as detection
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


def doses(levels, separator=";", name="dose"):
    rows = [f"{40 + n}.0;{110 + n % 50}.0;{levels[n % len(levels)]};{n % 2}\n" for n in range(200)]
    return "".join([f"age;sbp;{name};y\n", *rows]).replace(";", separator)


@pytest.mark.parametrize("separator", ";,\t|")
@pytest.mark.parametrize(
    ("encoding", "name", "levels"),
    [
        ("ascii", "arm", ["Gem", "Gem+Cis"]),
        ("cp1252", "creatinine (µmol/L)", ["low", "high"]),
        ("cp1252", "años", ["sí", "no"]),
        ("cp1250", "płeć", ["mężczyzna", "kobieta"]),
        ("cp1251", "пол", ["мужской", "женский"]),
        ("cp1253", "φύλο", ["άνδρας", "γυναίκα"]),
        ("cp1254", "yaş", ["kadın", "erkek"]),
        ("cp932", "所見", ["ポリープ", "なし"]),  # the second byte of ポ is a bar
        ("gbk", "性别", ["存活", "死亡"]),
        ("mac-roman", "Größe", ["männlich", "weiblich"]),
        ("cp866", "пол", ["мужской", "женский"]),
    ],
)
def test_a_few_words_among_numbers_tell_the_encoding(read, encoding, name, levels, separator):
    table = read(doses(levels, separator, name).encode(encoding))
    assert table[name][:2].tolist() == levels


def test_micrograms_are_read(read):
    table = read(doses(["5 µg", "10 µg"]).encode("cp1252"), keep_mixed=True)
    assert table["dose"][:2].tolist() == ["5 µg", "10 µg"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("levels", [["low", "high"], ["µg", "上"]])
def test_unicode_is_read_with_or_without_a_byte_order_mark(read, encoding, mark, levels):
    table = read((mark + doses(levels)).encode(encoding))
    assert (table.columns[0], table["dose"][:2].tolist()) == ("age", levels)


@pytest.mark.parametrize("n_bytes", range(20, 30))
def test_the_sample_never_ends_inside_a_character(monkeypatch, n_bytes):
    monkeypatch.setattr(detection, "SAMPLED_BYTES", n_bytes)
    assert detection.detect_encoding("年齢,性別,体重,身長,血圧\n".encode()) == "utf-8"


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_an_accent_is_found_in_the_last_word_of_a_long_file(end):
    raw = (f"1;Bern{end}" * 200_000 + "2;Zürich").encode("cp1252")
    assert raw.decode(detection.detect_encoding(raw)).endswith("Zürich")
