# For `snakemake --sdm conda`. Snakemake copies this file, so it cannot point to requirements.txt;
# a test keeps the pins equal.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - charset-normalizer==3.5.3
      - cryptography==51.0.1
      - dask==2027.1.0
      - dask-jobqueue==0.9.0
      - distributed==2027.1.0
      - jinja2==3.1.6
      - lazy-loader==0.6
      - liac-arff==2.5.0
      - lightgbm==4.7.0
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - pooch==1.9.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - python-calamine==0.12.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - snakemake==9.27.2
      - statsmodels==0.15.0
      - threadpoolctl==3.8.0
      - tqdm==4.70.2
      - unlzw3==0.2.3
