apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
spec:
  replicas: 2
  selector:
    matchLabels: { app: coordinator }
  template:
    metadata:
      labels: { app: coordinator }
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: main
          image: conceptviews
          command: [conceptviews, worker, coordinator]
          readinessProbe:
            exec: { command: [sh, -c, 'find "$CONCEPTVIEWS_HEARTBEAT_FILE" -mmin -1 | grep -q .'] }
            timeoutSeconds: 5
          livenessProbe: # The heartbeat also stops while Redis is away, so this is slow to act.
            exec: { command: [sh, -c, 'find "$CONCEPTVIEWS_HEARTBEAT_FILE" -mmin -10 | grep -q .'] }
            initialDelaySeconds: 300
            periodSeconds: 60
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
