# The talk's ablation, by cross-model correlation and by a part-of-speech probe, beside one random ranking.
model: google-t5/t5-small
input: input.en
references: {human: human.de}
grid:
  ablate-neurons:
    - maxcorr.json:top:1%
    - maxcorr.json:top:5%
    - maxcorr.json:top:10%
    - maxcorr.json:bottom:1%
    - maxcorr.json:bottom:5%
    - maxcorr.json:bottom:10%
    - probe.json:top:1%
    - probe.json:top:5%
    - probe.json:top:10%
    - probe.json:bottom:1%
    - probe.json:bottom:5%
    - probe.json:bottom:10%
    - random.json:1%
    - random.json:5%
    - random.json:10%
