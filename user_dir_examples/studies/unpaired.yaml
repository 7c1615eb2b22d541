# The paper's figure 14, then the paired vector for comparison.
# Each vector in splits/ is from two halves of the pairs that share no sentence, at the length of edit.pt.
model: google-t5/t5-small
input: input.en
references: {wanted form: wanted.de, human: human.de}
detect: [passive]
average-over: steer-vector
grid:
  - &unpaired
    steer-vector: splits/*.pt
    steer-ranking: edit.pt
    steer-topk: [0%, 10%, 25%, 40%, 50%, 60%, 75%, 90%, 100%]
    steer-order: [top, bottom]
  - {<<: *unpaired, steer-vector: edit.pt}
