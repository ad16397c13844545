apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      terminationGracePeriodSeconds: 330
      containers:
        - name: main
          image: conceptviews
          command: [conceptviews, worker, $(SERVICE)]
          env:
            - name: SERVICE
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['service']" } }
            - name: CONCEPTVIEWS_THREADS
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
            - name: HF_TOKEN
              valueFrom: { secretKeyRef: { name: secrets, key: HF_TOKEN, optional: true } }
            # Scaling down may pick a busy worker, so give its step time to end.
            - { name: CONCEPTVIEWS_STOP_SECONDS, value: "300" }
          readinessProbe:
            exec: { command: [sh, -c, 'find "$CONCEPTVIEWS_HEARTBEAT_FILE" -mmin -1 | grep -q .'] }
            timeoutSeconds: 5
          livenessProbe: # The heartbeat also stops while Redis is away, so this is slow to act.
            exec: { command: [sh, -c, 'find "$CONCEPTVIEWS_HEARTBEAT_FILE" -mmin -10 | grep -q .'] }
            initialDelaySeconds: 300
            periodSeconds: 60
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 16Gi }
