import hashlib
import json

import pandas as pd

from statcmp.data.reading import typed_table

TEXT = "age,bmi,sex\n50,21.5,f\n61,,m\n72,30,f\n"
TABLE = pd.DataFrame({"age": [50, 61, 72], "bmi": [21.5, None, 30.0], "sex": ["f", "m", "f"]})


def test_a_tables_hash_is_the_one_in_reports_already_written():
    assert typed_table(TABLE)[1].sha256 == "299f2a1a5bf6124135dd71aaa83d429180d39e0af8696fe68ce36e69311619fa"


def test_a_table_has_its_files_hash_until_a_cell_is_edited(read, monkeypatch):
    monkeypatch.setattr("statcmp.data.reading.files.BLOCK_BYTES", 7)
    table = read(TEXT)
    assert typed_table(table)[1].sha256 == hashlib.sha256(TEXT.encode()).hexdigest()
    table.loc[0, "bmi"] = 21.6
    source = typed_table(table)[1]
    assert source.name == "table.csv, edited after reading"
    assert source.sha256 == typed_table(TABLE.assign(bmi=[21.6, None, 30]))[1].sha256


def test_a_table_saved_with_digests_is_not_called_edited():
    digests = {"age": "6f65172fb54aa525", "bmi": "011c66cc28d39929", "sex": "2a6d9175034d1832"}
    table, source = TABLE.copy(), {"name": "visits.csv", "sha256": "69756bec", "notes": []}
    table.attrs["statcmp"] = json.dumps({"source": source, "digests": digests})
    assert typed_table(table)[1].name == "visits.csv"
