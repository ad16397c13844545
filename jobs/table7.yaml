# Table 7 and Figure 7 of Hirth and Hanika: the baseline network with each activation, at six widths.
kind: ablate
data: data/fruits-360
activations: [swish, relu, linear, tanh]
widths: [16, 32, 64, 128, 256, 512]
runs: 10
schedule: {recipe: paper}
