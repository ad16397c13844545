kind: train
name: baseline-32
data: ../data/fruits-360
neurons: 32
schedule: {recipe: paper}
