# Table 9 of Hirth and Hanika: the lattice sizes of five networks, with 16 and with 32 neurons.
# First run each networks/NAME.yaml with --out results/NAME, both relative to this file.
kind: analyze
views:
  - results/baseline-16/view.npz
  - results/vgg16-16/view.npz
  - results/resnet50-16/view.npz
  - results/inception-v3-16/view.npz
  - results/efficientnet-b0-16/view.npz
  - results/baseline-32/view.npz
  - results/vgg16-32/view.npz
  - results/resnet50-32/view.npz
  - results/inception-v3-32/view.npz
  - results/efficientnet-b0-32/view.npz
scaling: {scale: dichotomic}
