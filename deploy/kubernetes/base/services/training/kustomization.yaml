resources: [../../worker]
nameSuffix: -training
labels: [{ pairs: { service: training }, includeSelectors: true }]
