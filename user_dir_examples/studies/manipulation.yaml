# The paper's figures 2, 3, 9, 12 and 13. scripts/studies/run.py makes the files named here, once for each direction.
model: google-t5/t5-small
input: input.en
references: {wanted form: wanted.de, given form: given.de, human: human.de}
detect: [passive, paper-passive]
grid:
  - &shares
    steer-vector: edit.pt
    steer-topk: [0%, 10%, 25%, 40%, 50%, 60%, 75%, 90%, 100%]
    steer-order: [top, bottom]
  - {<<: *shares, steer-order: [random, random-by-layer], steer-seed: 0-99}
  - {<<: *shares, steer-order: top, steer-direction: random, steer-seed: 0-99}
