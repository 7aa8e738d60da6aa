# A hub and its standby, on your PostgreSQL. Change the image and the two names. See docs/how-to/deploying.md.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuyard-hub
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Its values come from you, so that applying this file again leaves them alone.
apiVersion: v1
kind: Secret
metadata:
  name: hub
  namespace: gpuyard-hub
---
# Tasks' logs, outputs and code, which both hubs must see. For one hub alone, ReadWriteOnce will do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: files
  namespace: gpuyard-hub
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 200Gi
---
apiVersion: v1
kind: Service
metadata:
  name: hub
  namespace: gpuyard-hub
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local  # keeps clients' addresses, for the log and the limits on guessing
  selector:
    app.kubernetes.io/name: gpuyard-hub
  ports:
    - {name: hub, port: 8470}
    - {name: gateway, port: 18470}
    - {name: ssh, port: 18471}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hub
  namespace: gpuyard-hub
spec:
  replicas: 2
  serviceName: hub
  # A standby is never ready, so a start in order or a rolling update would wait for ever.
  podManagementPolicy: Parallel
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuyard-hub
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuyard-hub
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would open the hub's keys to the group
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gpuyard-hub
      containers:
        - name: hub
          image: gpuyard:latest
          args:
            - hub
            - --host=0.0.0.0
            - --data=/var/lib/gpuyard/hub
            - --files=/srv/gpuyard/files
            - --url=https://gpu.example.org:8470
            # A Service has no ranges of ports, so each owner's pages get a name instead.
            - --gateway-domain=pages.example.org
            - --gateway-ports=18470-18471
          env:
            - name: GPUYARD_DATABASE
              valueFrom:
                secretKeyRef: {name: hub, key: database}
            - name: GPUYARD_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: hub, key: admin-password}
          ports:
            - {name: hub, containerPort: 8470}
            - {name: gateway, containerPort: 18470}
            - {name: ssh, containerPort: 18471}
          # A standby answers 503. That keeps it out of the Service, and must not get it killed.
          readinessProbe:
            httpGet: {path: /healthz, port: hub, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            tcpSocket: {port: hub}
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/gpuyard}
            - {name: files, mountPath: /srv/gpuyard}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: files
          persistentVolumeClaim: {claimName: files}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
