version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        clients:
          files: ["!$test", "!**/internal/kube/**", "!**/internal/testenv/**", "!**/e2e/**", "!**/examples/**", "!**/hack/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: only internal/kube talks to Kubernetes}
            - {pkg: github.com/slipway-k8s/slipway/internal/testenv, desc: the product does not link test support}
        size:
          files: ["!**/e2e/**"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: the typed clientset would add over 10 MB to the binary}
        direction:
          files: ["**/certs/*.go", "**/migrate/**"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/bootstrap, desc: bootstrap imports this package}
            - {pkg: github.com/slipway-k8s/slipway/internal/cli, desc: the command line imports this package}
        certs:
          files: ["**/certs/*.go", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/kube, desc: certs has no client}
            - {pkg: github.com/slipway-k8s/slipway/internal/report, desc: certs returns its reasons}
            - {pkg: github.com/slipway-k8s/slipway/migrate, desc: certs knows nothing of databases}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^(fmt\.Print.*|print|println|log\.(Print|Fatal|Panic).*)$', msg: "all output goes through the report, which masks secrets"}
        - {pattern: '^time\.(Now|Since|Until|Sleep)$', msg: certs is given the time}
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
        # These record a mistake, and return it only so that a hint can be added.
        - (*github.com/slipway-k8s/slipway/internal/config.mistakes).add
        - (*github.com/slipway-k8s/slipway/internal/config.mistakes).in
        - (*github.com/slipway-k8s/slipway/internal/config.mistakes).unreadable
    misspell:
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], text: certs is given the time, path-except: (^|/)certs/}
      - {linters: [forbidigo], path: (_test\.go$|(^|/)(hack|examples|e2e)/)}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway-k8s/slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-serial-runners: true
