kind: any
metadata:
  name: any
spec:
  strategy: # A new pod could wait for ever for the GPU that the old one holds.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: main
          image: conceptviews:0.1.0-gpu
          resources:
            requests: { cpu: "4", memory: 8Gi } # Decoding images has to keep up.
            limits: { nvidia.com/gpu: 1 }
          volumeMounts:
            - { name: shared-memory, mountPath: /dev/shm }
      volumes: # The processes that decode images need more than a pod's usual 64 MB.
        - { name: shared-memory, emptyDir: { medium: Memory, sizeLimit: 2Gi } }
