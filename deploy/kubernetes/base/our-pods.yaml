# A patch for the pods of our own image, which write only caches and scratch files.
kind: any
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          securityContext: { readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: home, mountPath: /home/conceptviews }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
