"""Stop during an import, in a real kernel."""

import statcmp

# Like torch, it cannot be imported a second time.
FRAGILE = """
import builtins, time
assert not hasattr(builtins, "fragile_has_started")
builtins.fragile_has_started = True
time.sleep(1.5)
"""


def test_a_stop_waits_for_the_import_and_then_stops(lab, tmp_path):
    (tmp_path / "fragile.py").write_text(FRAGILE)
    lab.run("import time; from statcmp.slow_imports import loading")
    stopped = lab.run("with loading():\n    import fragile\n    time.sleep(0.05)", stop_at="Loading fragile…")
    assert stopped.error.startswith("KeyboardInterrupt")
    assert stopped.shown[:2] == ["Loading fragile…", "Stopping once fragile has loaded…"]
    assert not lab.run("import fragile").error


def test_a_stop_outside_an_import_acts_at_once(lab):
    lab.run("import time; from statcmp.slow_imports import loading")
    cell = "with loading():\n    display('asleep')\n    time.sleep(30)\n    has_woken = True"
    assert lab.run(cell, stop_at="asleep").error.startswith("KeyboardInterrupt")
    assert lab.run("has_woken").error.startswith("NameError")


def test_a_net_still_fits_after_a_stop_while_torch_loaded(lab):
    stopped = lab.run("from statcmp.models.nets import DenseClassifier", stop_at="Loading torch…")
    assert stopped.error.startswith("KeyboardInterrupt")
    fit = "statcmp.DenseClassifier(random_state=0).fit([[0], [1]] * 9, [0, 1] * 9).predict([[1]]).item()"
    assert lab.run(f"import statcmp; {fit}").shown[-1] == "1"


def test_a_public_name_that_does_not_exist_is_still_an_attribute_error():
    assert not hasattr(statcmp, "comapre")
