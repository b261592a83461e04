name: statcmp
channels:
  - conda-forge
dependencies:
  - python=3.13
  - jinja2
  - joblib
  - jupyterlab
  - lazy-loader
  - liac-arff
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
  - statsmodels
  - tqdm
  - pip:
      - -e .
