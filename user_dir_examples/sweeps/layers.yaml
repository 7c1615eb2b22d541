# Two grids in one sweep: where in the encoder the edit acts, and what zeroing its best and worst neurons does.
title: Layers and ablation
model: google-t5/t5-small
input: passive.en
references: {active: active.de}
detect: [passive]
beam: 1
grid:
  - steer-vector: passive2active
    steer-strength: [0.5, 1, 1.5]
    steer-layers: [0-2, 3-5, none]
  - ablate-neurons:
      - passive2active:top:1%
      - passive2active:top:10%
      - passive2active:bottom:1%
      - passive2active:bottom:10%
