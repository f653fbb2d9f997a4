# Has Argo CD render a Helm chart or a kustomization, and pipe it through `slipway inject`.
# With no discover, only an Application that names it uses it. No shell is involved.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: slipway
spec:
  generate:
    command: [slipway, argocd-generate]
  parameters:
    static:
      - {name: releaseName, title: "The Helm release's name, by default the Application's"}
      - {name: valueFiles, title: Files of Helm values, collectionType: array}
      - {name: values, title: "Helm values, as YAML"}
      - {name: set, title: "Helm values, as for --set", collectionType: map}
      - {name: setString, title: "Helm values, as for --set-string", collectionType: map}
      - {name: skipCrds, title: Leave out the chart's crds folder, itemType: boolean}
      - {name: inject, title: Flags of slipway inject, collectionType: array}
