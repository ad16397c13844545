resources: [../../worker]
nameSuffix: -auditing
labels: [{ pairs: { service: auditing }, includeSelectors: true }]
