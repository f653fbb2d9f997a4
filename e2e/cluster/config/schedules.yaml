# A run that the clock starts would disturb the tests that count requests, pods or restarts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-schedules}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: schedules, operator: NotIn, values: ["true"]}]
    resourceRules: [{apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}]
  validations:
    - expression: "!('batch.kubernetes.io/cronjob-scheduled-timestamp' in object.metadata.?annotations.orValue({}))"
      message: the test has not called App.RunSchedules
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-schedules}
spec: {policyName: no-schedules, validationActions: [Deny]}
