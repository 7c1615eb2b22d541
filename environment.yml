# Official fairseq, on Python 3.10: conda env create --file environment.yml
name: fairseq-neuron-steer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - fairseq=0.12.3
  - pytorch=*=cpu*
  - click
  - h5py
  - hypothesis
  - numba
  - pip
  - pytest
  - sacremoses
  - scipy
  - sentencepiece
  - pip:
      - .
