# A Playwright suite in four shards, each in a pod with an app and a proxy of its own. Native
# sidecars need Kubernetes 1.29 or later. Set the images, then:
#   kubectl apply -f job.yaml && kubectl wait --for=condition=Complete --timeout=30m job/e2e
apiVersion: batch/v1
kind: Job
metadata:
  name: e2e
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0 # a failed shard is not run again, and the others go on
  template:
    spec:
      restartPolicy: Never
      # With restartPolicy Always these are sidecars: they start in order, before the tests, and
      # stop when the tests have ended.
      initContainers:
        - name: app
          image: sse-chaos:local # your app
          restartPolicy: Always
          command: [python, -m, sse_chaos.demo, --host, 0.0.0.0, --port, "3000"]
          startupProbe:
            tcpSocket: { port: 3000 }
            periodSeconds: 1
            failureThreshold: 60
        - name: sse-chaos
          image: sse-chaos:local
          restartPolicy: Always
          env:
            - { name: SSE_CHAOS_UPSTREAM, value: "http://127.0.0.1:3000" }
            - { name: SSE_CHAOS_MAX_MEMORY, value: 256MiB }
          resources:
            limits: { memory: 288Mi }
          startupProbe:
            httpGet: { path: /__chaos/health, port: 8080 }
            periodSeconds: 1
            failureThreshold: 60
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
      containers:
        - name: tests
          image: my-tests:local # your suite, on Playwright's image
          # Kubernetes counts from 0, and Playwright from 1. It also reads $$ as one $.
          command: [sh, -c, "npx playwright test --shard=$$((JOB_COMPLETION_INDEX + 1))/4"]
          env:
            - { name: SSE_CHAOS_URL, value: "http://127.0.0.1:8080" }
