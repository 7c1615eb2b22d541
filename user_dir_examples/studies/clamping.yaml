# The talk's control of tense, gender and number. scripts/studies/run.py sets detect for each of the six directions.
model: google-t5/t5-small
input: input.en
references: {wanted form: wanted.de}
detect: [past]
grid:
  # The neurons that separate the two forms best, those that a trace finds at the same site, and those it finds in ffn.
  steer-vector: [separation.pt, trace.pt, trace-ffn.pt]
  steer-topk: [1, 10, 30]
