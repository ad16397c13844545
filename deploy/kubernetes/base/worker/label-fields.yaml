commonLabels:
  - kind: HorizontalPodAutoscaler
    path: spec/metrics/external/metric/selector/matchLabels
    create: true
