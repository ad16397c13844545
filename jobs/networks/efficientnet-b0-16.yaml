kind: train
name: efficientnet-b0-16
data: ../data/fruits-360
backbone: keras:EfficientNetB0
neurons: 16
schedule: {recipe: paper}
