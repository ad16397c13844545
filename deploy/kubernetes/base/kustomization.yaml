# Everything, on CPUs. See docs/guides/deploying.md.
#   sh deploy/secrets.sh > deploy/kubernetes/base/.env
#   kubectl apply --kustomize deploy/kubernetes/base
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: conceptviews
resources:
  - namespace.yaml
  - redis.yaml
  - minio.yaml
  - gateway.yaml
  - coordinator.yaml
  - flower.yaml
  - services/extraction
  - services/scaling
  - services/comparison
  - services/lattice
  - services/auditing
  - services/explanation
  - services/training
  - services/documents
  - services/reporting
images:
  - name: conceptviews
    newTag: 0.1.0
configMapGenerator:
  - name: settings
    literals:
      - CONCEPTVIEWS_S3_ENDPOINT=http://minio:9000
      - CONCEPTVIEWS_S3_ACCESS_KEY=conceptviews
      - CONCEPTVIEWS_PROCESSES=1
secretGenerator:
  - name: secrets
    envs: [.env]
patches:
  - path: every-pod.yaml
    target: { kind: Deployment|StatefulSet }
  - path: our-pods.yaml
    target: { kind: Deployment }
  - path: servers-access.yaml
    target: { kind: Deployment, name: gateway|coordinator|worker.* }
