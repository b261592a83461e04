# Run with: statcmp batch jobs.yml --out results
# Settings here apply to every job whose notebook takes them. Paths start from this file's folder.
models: [logistic, naive_bayes, tree]

# Each job runs once for every combination of these values.
grid:
  seed: [0, 1]

jobs:
  # Without `data`, a job analyses the embedded breast cancer table.
  - name: example
  - name: example-coefficients
    notebook: logistic
    seed: 0

  # Your own table, and a notebook that you have edited:
  # - data: patients.csv
  #   target: diabetes
  #   notebook: compare.ipynb
  #   grid:
  #     metric: [auc, brier]
