apiVersion: apps/v1
kind: Deployment
metadata:
  name: flower
spec:
  selector:
    matchLabels: { app: flower }
  template:
    metadata:
      labels: { app: flower }
    spec:
      containers:
        - name: main
          image: conceptviews
          command: [celery, flower, --address=0.0.0.0, --port=5555]
          env:
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: secrets, key: REDIS_PASSWORD } }
            - name: PASSWORD
              valueFrom: { secretKeyRef: { name: secrets, key: FLOWER_PASSWORD } }
            - { name: CELERY_BROKER_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0" }
            - { name: FLOWER_BASIC_AUTH, value: "flower:$(PASSWORD)" }
            - { name: FLOWER_READ_ONLY, value: "true" }
          readinessProbe:
            httpGet: { path: /healthcheck, port: 5555 }
          livenessProbe:
            httpGet: { path: /healthcheck, port: 5555 }
            initialDelaySeconds: 60
            timeoutSeconds: 10
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: flower
spec:
  selector: { app: flower }
  ports: [{ port: 5555 }]
