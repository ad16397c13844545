kind: train
name: vgg16-32
data: ../data/fruits-360
backbone: keras:VGG16
neurons: 32
schedule: {recipe: paper}
