# The pod does not start on a node where its program would fail. Copy the static cuvet executable into the image.
apiVersion: v1
kind: Pod
metadata:
  name: solver
spec:
  restartPolicy: Never
  initContainers:
    - name: cuvet
      image: registry.example.com/solver:1
      command: [sh, -c, cuvet doctor --expect-gpus 1 && cuvet check /app/solver]
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        limits:
          nvidia.com/gpu: 1
  containers:
    - name: solver
      image: registry.example.com/solver:1
      command: [/app/solver]
      resources:
        limits:
          nvidia.com/gpu: 1
