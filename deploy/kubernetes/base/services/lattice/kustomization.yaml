resources: [../../worker]
nameSuffix: -lattice
labels: [{ pairs: { service: lattice }, includeSelectors: true }]
