resources: [../../worker]
nameSuffix: -extraction
labels: [{ pairs: { service: extraction }, includeSelectors: true }]
