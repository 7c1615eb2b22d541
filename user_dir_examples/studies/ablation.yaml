# The talk's ablation, by cross-model correlation and by a part-of-speech probe, beside a trace's ranking and chance.
model: google-t5/t5-small
input: input.en
references: {human: human.de}
grid:
  - &shares
    steer-vector: [zero-maxcorr.pt, zero-probe.pt, zero-trace.pt]  # each clamps neurons to 0, and has its own ranking
    steer-topk: [0%, 1%, 5%, 10%]
    steer-order: [top, bottom]
  - {<<: *shares, steer-vector: zero-paracorr.pt, steer-order: random, steer-seed: 0-99}
