# The base, with a GPU for each extraction and training worker.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - path: gpu-worker.yaml
    target: { kind: Deployment, labelSelector: "service in (extraction, training)" }
  - patch: |
      - { op: replace, path: /spec/maxReplicas, value: 4 }
    target: { kind: HorizontalPodAutoscaler, labelSelector: "service in (extraction, training)" }
