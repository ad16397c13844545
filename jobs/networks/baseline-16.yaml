kind: train
name: baseline-16
data: ../data/fruits-360
neurons: 16
schedule: {recipe: paper}
