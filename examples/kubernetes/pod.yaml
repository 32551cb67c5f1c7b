# The demo app and the sidecar in one pod. Set both images, then:
#   kubectl apply -f pod.yaml && kubectl wait --for=condition=Ready pod/chat
#   kubectl port-forward pod/chat 8080
apiVersion: v1
kind: ConfigMap
metadata:
  name: chaos-profile
data:
  profile.yaml: |
    seed: 42
    rules:
      - {fault: drop, urlPattern: /chat/stream, eventType: token, probability: 0.15}
---
apiVersion: v1
kind: Pod
metadata:
  name: chat
spec:
  securityContext:
    runAsNonRoot: true
  containers:
    - name: app
      image: sse-chaos:local # your app
      command: [python, -m, sse_chaos.demo, --port, "3000"]
    - name: sse-chaos
      image: sse-chaos:local
      env:
        # A pod's containers share one loopback.
        - { name: SSE_CHAOS_UPSTREAM, value: "http://127.0.0.1:3000" }
        - { name: SSE_CHAOS_PROFILE, value: /profiles/profile.yaml }
        - { name: SSE_CHAOS_MAX_MEMORY, value: 256MiB }
      resources:
        limits: { memory: 288Mi }
      ports:
        - containerPort: 8080
      # Kubernetes ignores the image's own health check.
      readinessProbe:
        httpGet: { path: /__chaos/health, port: 8080 }
        periodSeconds: 2
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
      volumeMounts:
        - { name: profile, mountPath: /profiles, readOnly: true }
  volumes:
    - name: profile
      configMap: { name: chaos-profile }
