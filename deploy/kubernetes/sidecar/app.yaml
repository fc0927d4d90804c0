# An app with a check server of its own, which shares the settings and the Redis of ../region.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set WEIR_* variables for the service named weir.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: settings
          configMap: {name: weir-files}
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
      # The app's own time to stop, and then up to 12 s of draining.
      terminationGracePeriodSeconds: 45
      initContainers:
        - name: weir
          image: weir
          args: [serve, --listen, "unix:/run/weir/weir.sock", --listen, "0.0.0.0:8079"]
          # This makes it a sidecar, which starts before the app and stops after it.
          restartPolicy: Always
          env:
            - {name: WEIR_WORKERS, value: "1"}
          envFrom:
            - configMapRef: {name: weir-env}
            - secretRef: {name: weir}
          volumeMounts:
            # The whole folder: a file mounted by subPath never sees an edit.
            - {name: settings, mountPath: /etc/weir, readOnly: true}
            - {name: socket, mountPath: /run/weir}
          # The kubelet cannot probe a Unix socket.
          ports:
            - {name: http, containerPort: 8079}
          startupProbe:
            httpGet: {path: /readyz, port: 8079}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: 8079}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        # It runs as the same user as Weir, which lets it open the socket.
        - name: app
          image: your-app
          env:
            - {name: WEIR_URL, value: "unix:/run/weir/weir.sock"}
            - name: WEIR_API_TOKEN
              valueFrom:
                secretKeyRef: {name: weir, key: WEIR_API_TOKEN}
          volumeMounts:
            - {name: socket, mountPath: /run/weir}
