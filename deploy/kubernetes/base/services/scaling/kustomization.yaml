resources: [../../worker]
nameSuffix: -scaling
labels: [{ pairs: { service: scaling }, includeSelectors: true }]
