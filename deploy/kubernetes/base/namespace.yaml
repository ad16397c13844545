apiVersion: v1
kind: Namespace
metadata:
  name: conceptviews
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Only the gateway takes connections from other namespaces.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway-only
spec:
  podSelector:
    matchExpressions: [{ key: app, operator: NotIn, values: [gateway] }]
  ingress:
    - from: [podSelector: {}]
