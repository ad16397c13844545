kind: train
name: efficientnet-b0-32
data: ../data/fruits-360
backbone: keras:EfficientNetB0
neurons: 32
schedule: {recipe: paper}
