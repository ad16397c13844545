resources: [../../worker]
nameSuffix: -reporting
labels: [{ pairs: { service: reporting }, includeSelectors: true }]
