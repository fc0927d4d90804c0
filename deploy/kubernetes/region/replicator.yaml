# One is enough, and a second is safe, as during a rolling update.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-replicator
spec:
  replicas: 1
  selector:
    matchLabels: {app: weir-replicator}
  template:
    metadata:
      labels: {app: weir-replicator}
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
      containers:
        - name: weir
          image: weir
          args: [replicate, --listen, "0.0.0.0:8090"]
          envFrom:
            - configMapRef: {name: weir-env}
            - secretRef: {name: weir}
          volumeMounts:
            # The whole folder: a file mounted by subPath never sees an edit.
            - {name: settings, mountPath: /etc/weir, readOnly: true}
          ports:
            - {name: http, containerPort: 8090}
          readinessProbe:
            httpGet: {path: /readyz, port: 8090}
            periodSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 8090}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
