# The base, with a GPU for each extraction and training worker.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - path: gpu-worker.yaml
    target: { kind: Deployment, labelSelector: "service in (extraction, training)" }
  # Leave this patch out to extract Keras models on the GPU, and not those of PyTorch and ONNX.
  - patch: |
      - op: replace
        path: /spec/template/spec/containers/0/image
        value: conceptviews:0.1.0-gpu-pytorch
    target: { kind: Deployment, labelSelector: "service=extraction" }
  - patch: |
      - { op: replace, path: /spec/maxReplicas, value: 4 }
    target: { kind: HorizontalPodAutoscaler, labelSelector: "service in (extraction, training)" }
