name: statcmp
channels:
  - conda-forge
dependencies:
  - python=3.15
  - jinja2
  - joblib
  - jupyterlab
  - lazy-loader>=0.6
  - lightgbm
  - matplotlib-base
  - nbval
  - pandas>=3
  - papermill
  - pip
  - pooch
  - pyarrow>=24
  - psutil
  - pydantic
  - pytest
  - python-docx
  - pytorch-cpu
  - scikit-learn
  - statsmodels>=0.15
  - tqdm
  - pip:
      - -e .
