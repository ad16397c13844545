kind: train
name: inception-v3-32
data: ../data/fruits-360
backbone: keras:InceptionV3
neurons: 32
schedule: {recipe: paper}
