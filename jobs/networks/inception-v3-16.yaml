kind: train
name: inception-v3-16
data: ../data/fruits-360
backbone: keras:InceptionV3
neurons: 16
schedule: {recipe: paper}
