"""A model fitted to all rows: its file `model.json`, and its risks for new rows.

Only `export` knows the estimators. The rest needs neither scikit-learn nor torch.
"""

MODEL_FILE = "model.json"
