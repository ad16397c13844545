resources: [../../worker]
nameSuffix: -comparison
labels: [{ pairs: { service: comparison }, includeSelectors: true }]
