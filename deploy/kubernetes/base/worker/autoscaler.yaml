# One worker for every two steps that wait or run. Counting only those that wait would remove
# workers as soon as they had taken the last steps. The metric needs the rule in
# ../../prometheus-adapter.yaml; without it each service keeps one worker.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: worker }
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: External
      external:
        metric:
          name: conceptviews_steps_unfinished
        target: { type: AverageValue, averageValue: "2" }
