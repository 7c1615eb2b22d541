# The paper's figure 4: zeroing neurons from either end of the ParaCorr ranking, and at random.
model: google-t5/t5-small
input: input.en
references: {human: human.de}
grid:
  - &shares
    steer-vector: zero-paracorr.pt  # clamps neurons to 0, so that --steer-order can choose them
    steer-topk: [0%, 1%, 5%, 10%, 25%, 40%, 50%, 75%]
    steer-order: [top, bottom]
  - {<<: *shares, steer-order: random, steer-seed: 0-99}
