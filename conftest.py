"""Tests download nothing, so the Sylhet notebook runs only where its data are already cached."""

import pytest


def pytest_collection_modifyitems(items):
    cells = [item for item in items if item.path.name == "study_sylhet.ipynb"]
    if not cells:
        return
    from statcmp.studies.sylhet import CACHE_VARIABLE, cached_file

    if not cached_file().exists():
        reason = f"run the notebook once to download sylhet.csv, or set {CACHE_VARIABLE} to its folder"
        for cell in cells:
            cell.add_marker(pytest.mark.skip(reason=reason))
