# A patch: how gateways, coordinators and workers reach Redis and S3.
kind: any
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: secrets, key: REDIS_PASSWORD } }
            - name: CONCEPTVIEWS_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
            - name: CONCEPTVIEWS_S3_SECRET_KEY
              valueFrom: { secretKeyRef: { name: secrets, key: MINIO_PASSWORD } }
