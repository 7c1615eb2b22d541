# The talk's control of tense, gender and number. scripts/studies/run.py sets detect for each of the six directions.
model: google-t5/t5-small
input: input.en
references: {wanted form: wanted.de}
detect: [past]
grid:
  steer-vector: clamp.pt  # the 1% of neurons that separate the two forms best
  steer-topk: [1, 10, 1%]
