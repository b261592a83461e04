"""ARFF files are split into values as by Weka 3.6.14, which reads each accepted file here alike."""

import pytest

from statcmp import InputError

HEAD = "@relation r\n@attribute x numeric\n@attribute y {no,'5%, or so'}\n@data\n"
ROWS = "1.5,'5%, or so'\n?,no\n3,no\n"
FORMS = {
    "tabs": HEAD + "1.5\t'5%, or so'\n?\tno\n3\t\tno\n",
    "spaces": HEAD + " 1.5 '5%, or so'\n?   no\n3 , no\n",
    "trailing commas": HEAD + ROWS.replace("\n", ",\n") + ",,\n",
    "trailing comments": HEAD + "1.5,'5%, or so' % it's, {so}\n?,no%first\n3,no,%\n",
    "comments on attributes": HEAD.replace("}", "} % not {yes}").replace("numeric", "numeric%kg") + ROWS,
    "spaces between levels": HEAD.replace("{no,", "{ no\t").replace("}", ",}") + ROWS,
    "sparse": HEAD + "{0\t1.5 1 '5%, or so',} % first\n{0 ?}\n3,no\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_values_are_separated_as_in_weka(read, form):
    table = read(FORMS[form])
    assert table["x"].fillna(-1).tolist() == [1.5, -1, 3]
    assert table["y"].tolist() == ["5%, or so", "no", "no"]
    assert table["y"].cat.categories.tolist() == ["no", "5%, or so"]


def test_escapes_mean_the_same_in_levels_and_values(read):
    levels = [r"'a\tb'", r"'5\%'", r"'c:\\n'"]
    head = HEAD.replace("no,'5%, or so'", ",".join(levels))
    table = read(head + f"1,{levels[2]}\n2,{levels[1]}\n{{0 3}}\n")
    assert table["y"].tolist() == ["c:\\n", "5%", "a b"]  # white space in a level is tidied
    assert table["y"].cat.codes.tolist() == [2, 1, 0]


@pytest.mark.parametrize("row", ["1,", "1,no,no", "1,no,{5}", "1,'", "1%,no", "{2 no}", "{0}", "{0 1} {5}"])
def test_a_row_without_one_value_for_each_attribute_is_named(read, row):
    with pytest.raises(InputError, match="Data row 4 of the ARFF file"):
        read(HEAD + ROWS + row)


@pytest.mark.parametrize("line", ["fat% real", "fat {<5%,>5%}", "body fat real", "fat"])
def test_a_broken_attribute_is_quoted(read, line):
    with pytest.raises(InputError, match=r"line '@attribute .*fat.* needs quotes"):
        read(HEAD.replace("x numeric", line) + ROWS)
