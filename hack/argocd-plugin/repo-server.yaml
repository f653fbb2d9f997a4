# A patch that adds the plugin to Argo CD's repo server. Set the four images first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: copy-slipway
          image: example.com/slipway:1
          args: [copy-to, /slipway-bin]
          volumeMounts:
            - {name: slipway-bin, mountPath: /slipway-bin}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        # Listed first, so that it stays the pod's default container.
        - name: argocd-repo-server
        - name: slipway
          # The repo server's own image, so that charts render with its helm and kustomize.
          image: example.com/argocd:v3.4.3
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            # The image of the Jobs that it adds: the same as above.
            - {name: SLIPWAY_IMAGE, value: "example.com/slipway:1"}
            # Leave this one as it is when you upgrade Slipway. A change restarts every held workload.
            - {name: SLIPWAY_HOLD_IMAGE, value: "example.com/slipway:1"}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: slipway-plugin, mountPath: /home/argocd/cmp-server/config}
            - {name: slipway-bin, mountPath: /usr/local/bin/slipway, subPath: slipway, readOnly: true}
            - {name: slipway-tmp, mountPath: /tmp}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: slipway-plugin, configMap: {name: slipway-plugin}}
        - {name: slipway-bin, emptyDir: {}}
        - {name: slipway-tmp, emptyDir: {}}
