# The talk's control of tense, gender and number. scripts/run_studies.py sets detect for each of the six directions.
model: google-t5/t5-small
input: input.en
references: {wanted form: wanted.de}
detect: [past]
grid:
  steer-vector: [clamp-1.pt, clamp-1%.pt, clamp-5%.pt]
