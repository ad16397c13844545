kind: train
name: resnet50-16
data: ../data/fruits-360
backbone: keras:ResNet50
neurons: 16
schedule: {recipe: paper}
