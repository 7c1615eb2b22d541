# The paper's figure 10: active sentences of newstest2019, steered towards the passive.
model: google-t5/t5-small
input: input.en
references: {human: human.de}
detect: [passive, paper-passive]
grid:
  steer-vector: ../active2passive/edit.pt
  steer-topk: [0%, 10%, 25%, 40%, 50%, 60%, 75%, 90%, 100%]
  steer-order: [top, bottom]
