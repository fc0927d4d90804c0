apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir
spec:
  replicas: 3
  selector:
    matchLabels: {app: weir}
  template:
    metadata:
      labels: {app: weir}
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
      # 5 s of preStop, and up to 12 s of draining.
      terminationGracePeriodSeconds: 25
      containers:
        - name: weir
          image: weir
          args: [serve, --listen, "0.0.0.0:8080"]
          env:
            - {name: WEIR_WORKERS, value: "2"}
          envFrom:
            - configMapRef: {name: weir-env}
            - secretRef: {name: weir}
          volumeMounts:
            # The whole folder: a file mounted by subPath never sees an edit.
            - {name: settings, mountPath: /etc/weir, readOnly: true}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: 8080}
            periodSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            timeoutSeconds: 3
          lifecycle:
            # SIGTERM stops new connections at once, so the service must drop the pod first.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: {app: weir}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: weir}
