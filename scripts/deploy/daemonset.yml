# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The namespace must admit privileged pods.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gputraced
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gputraced
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gputraced
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      # This also gives it the node's name, for the hostname label.
      hostNetwork: true
      automountServiceAccountToken: false
      # Add your label for GPU nodes: GputraceProbeDetached fires where amdgpu is not loaded.
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gputraced
          # Built from the Containerfile. Put your registry in front.
          image: gputrace:0.1.0
          # On IPv6, put the address in brackets.
          args: ["--listen", "$(HOST_IP):9464"]
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
          ports:
            - {name: metrics, containerPort: 9464}
          # This brings /dev/kfd if the node has it. As a volume, it would stop the pod if not.
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {cpu: "1", memory: 512Mi}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 5
          volumeMounts:
            - {name: btf, mountPath: /sys/kernel/btf, readOnly: true}
            - {name: tracing, mountPath: /sys/kernel/tracing, readOnly: true}
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
            - {name: state, mountPath: /var/lib/gputrace}
            - {name: run, mountPath: /run/gputrace}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: btf
          hostPath: {path: /sys/kernel/btf, type: Directory}
        - name: tracing
          hostPath: {path: /sys/kernel/tracing, type: Directory}
        - name: containers
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/gputrace, type: DirectoryOrCreate}
        - name: run
          hostPath: {path: /run/gputrace, type: DirectoryOrCreate}
        - name: tmp
          emptyDir: {}
