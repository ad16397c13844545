# Helm values for prometheus-adapter, which turn the gateway's /metrics into the metric that the
# autoscalers read. Every gateway reports the same counts, hence `max`.
rules:
  external:
    - seriesQuery: conceptviews_steps_queued
      resources:
        overrides:
          namespace: { resource: namespace }
      name:
        as: conceptviews_steps_unfinished
      metricsQuery: >-
        max by (service) (conceptviews_steps_queued{<<.LabelMatchers>>})
        + max by (service) (conceptviews_steps_running{<<.LabelMatchers>>})
