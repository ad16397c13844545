# What every service's workers have in common. Each folder of ../services gives it a name and
# the label `service`, which picks both the queue to serve and the metric to scale on.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, autoscaler.yaml]
configurations: [label-fields.yaml]
