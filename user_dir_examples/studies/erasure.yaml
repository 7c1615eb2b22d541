# The paper's figure 4: zeroing neurons from either end of the ParaCorr ranking.
model: google-t5/t5-small
input: input.en
references: {human: human.de}
grid:
  ablate-neurons:
    - paracorr.json:top:1%
    - paracorr.json:top:5%
    - paracorr.json:top:10%
    - paracorr.json:top:25%
    - paracorr.json:top:40%
    - paracorr.json:top:50%
    - paracorr.json:top:75%
    - paracorr.json:bottom:1%
    - paracorr.json:bottom:5%
    - paracorr.json:bottom:10%
    - paracorr.json:bottom:25%
    - paracorr.json:bottom:40%
    - paracorr.json:bottom:50%
    - paracorr.json:bottom:75%
