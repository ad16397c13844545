resources: [../../worker]
nameSuffix: -explanation
labels: [{ pairs: { service: explanation }, includeSelectors: true }]
