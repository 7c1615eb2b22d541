# How many neurons does it take to turn passive input into active output, and does it matter which?
# The sentences and both references were written for this example by a language model.
title: Passive to active, by share of neurons
model: google-t5/t5-small
input: passive.en
references: {active: active.de, passive: passive.de}
detect: [passive]
beam: 1
grid:
  steer-vector: [passive2active]
  steer-topk: [0%, 10%, 50%, 100%]
  steer-order: [top, bottom, random]
  steer-seed: 0-2
