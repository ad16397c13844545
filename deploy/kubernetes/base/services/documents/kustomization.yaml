resources: [../../worker]
nameSuffix: -documents
labels: [{ pairs: { service: documents }, includeSelectors: true }]
