# conda env create -f environment.yml && conda activate olconv && pip install --no-deps -e .
name: olconv
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - imbalanced-learn>=0.14
  - joblib>=1.4
  - jupyter>=1.1
  - jupyter-book>=1.0.4,<2
  - matplotlib>=3.9
  - nbval>=0.11
  - numba>=0.61
  - numpy>=2
  - py-opencv>=4.10
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=11
  - pooch>=1.8
  - pyarrow>=17
  - pydantic>=2.8
  - pyyaml>=6
  - safetensors>=0.4
  - scikit-image>=0.25
  - scikit-learn>=1.6
  - scipy>=1.15
  - seaborn>=0.13
  - timm>=1.0.15
  - pytorch>=2.5
  - torchvision>=0.20
  - tqdm>=4.66
  - typer>=0.15
