kind: train
name: vgg16-16
data: ../data/fruits-360
backbone: keras:VGG16
neurons: 16
schedule: {recipe: paper}
