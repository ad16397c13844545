# Table 2 and Figure 3 of Hirth and Hanika: the baseline network with tanh, at six widths.
kind: ablate
data: data/fruits-360
activations: [tanh]
widths: [16, 32, 64, 128, 256, 512]
runs: 10
schedule: {recipe: paper}
