# The paper's figure 11: steps around the one that fit stored, then the paper's own lengths on all neurons.
model: google-t5/t5-small
input: input.en
references: {wanted form: wanted.de, human: human.de}
detect: [passive]
grid:
  - steer-vector: edit.pt
    steer-topk: [0%, 10%, 25%, 40%, 50%, 60%, 75%, 90%, 100%]
    steer-strength: [0.5, 1, 1.5]
  - steer-vector: edit.pt
    steer-alpha: [1, 10, 100, 1000]
