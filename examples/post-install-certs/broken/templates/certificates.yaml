# The pods cannot start without the Secrets that this Job makes, and the Job runs only once
# they are ready. So it is never created, and its image does not have to exist.
apiVersion: batch/v1
kind: Job
metadata:
  name: grpc-certificates
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      {{- include "identity.podSecurity" . | nindent 6 }}
      containers:
        - name: certificates
          image: example.com/make-certificates:1
          args: [--server-secret=grpc-server-tls, --client-secret=grpc-client-tls]
          {{- include "identity.containerSecurity" . | nindent 10 }}
