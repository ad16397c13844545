# Table 4 of Hirth and Hanika: surrogates of five networks with 16 tanh neurons.
# First run each networks/NAME-16.yaml with --out results/NAME-16, both relative to this file.
kind: analyze
views:
  - results/baseline-16/view.npz
  - results/vgg16-16/view.npz
  - results/resnet50-16/view.npz
  - results/inception-v3-16/view.npz
  - results/efficientnet-b0-16/view.npz
scaling: {scale: dichotomic}
