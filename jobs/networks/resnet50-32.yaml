kind: train
name: resnet50-32
data: ../data/fruits-360
backbone: keras:ResNet50
neurons: 32
schedule: {recipe: paper}
