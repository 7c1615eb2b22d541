# The talk's feature selection: zeroing the least important feed-forward units of both stacks, or random ones.
model: google-t5/t5-small
input: input.en
references: {human: human.de}
grid:
  - &shares
    steer-vector: [[zero-ffn.pt, zero-decoder-ffn.pt]]
    steer-topk: [0%, 10%, 25%, 40%, 50%, 60%, 75%, 90%]
    steer-order: bottom
  - {<<: *shares, steer-order: random, steer-seed: 0-99}
