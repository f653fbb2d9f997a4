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
          files: ["!$test", "!**/internal/kube/**", "!**/bootstrap/api.go", "!**/internal/test/**", "!**/e2e/**", "!**/examples/**", "!**/hack/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: only internal/kube talks to Kubernetes}
            - {pkg: github.com/slipway-k8s/slipway/internal/test, desc: the product does not link test support}
        size:
          files: ["!**/e2e/**"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: the typed clientset would add over 10 MB to the binary}
        libraries:
          files: ["**/certs/*.go", "**/migrate/**", "**/internal/**", "!**/bootstrap/**", "!**/internal/cli/**", "!**/internal/test/**"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/bootstrap, desc: bootstrap imports this package}
            - {pkg: github.com/slipway-k8s/slipway/internal/cli, desc: the command line imports this package}
        certs:
          files: ["**/certs/*.go", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/kube, desc: certs has no client}
            - {pkg: github.com/slipway-k8s/slipway/internal/report, desc: certs returns its reasons}
            - {pkg: github.com/slipway-k8s/slipway/migrate, desc: certs knows nothing of databases}
        migrate:
          files: ["**/migrate/**", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/kube, desc: migrate knows nothing of Kubernetes}
        script:
          files: ["**/migrate/internal/script/*.go", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/migrate/internal/engine, desc: script is pure}
            - {pkg: github.com/slipway-k8s/slipway/migrate/internal/history, desc: script is pure}
        engine:
          files: ["**/migrate/internal/engine/*.go", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/migrate/internal/history, desc: history imports this package}
        # The steps form layers: step, secrets, then trust and rollout, then the rest.
        step:
          files: ["**/bootstrap/internal/step/*.go", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/bootstrap, desc: every step imports this package}
        lower-steps:
          files: ["**/bootstrap/internal/{secrets,trust,rollout}/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/bootstrap/internal/step
            - github.com/slipway-k8s/slipway/bootstrap/internal/secrets
            - github.com/slipway-k8s/slipway/bootstrap/internal/keys
          deny:
            - {pkg: github.com/slipway-k8s/slipway/bootstrap, desc: a step is given the results of the others as arguments}
        upper-steps:
          files: ["**/bootstrap/internal/**", "!$test"]
          deny:
            - {pkg: github.com/slipway-k8s/slipway/bootstrap/internal/objects, desc: only bootstrap calls this step}
            - {pkg: github.com/slipway-k8s/slipway/bootstrap/internal/databases, desc: only bootstrap calls this step}
            - {pkg: github.com/slipway-k8s/slipway/bootstrap/internal/tasks, desc: only bootstrap calls this step}
            - {pkg: github.com/slipway-k8s/slipway/bootstrap/internal/verify, desc: only bootstrap calls this step}
        # The offline packages form layers: manifest, guess, model, timeline, needs, lint, derive, inject.
        manifest:
          files: ["**/offline/manifest/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
        guess:
          files: ["**/offline/guess/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
            - github.com/slipway-k8s/slipway/internal/offline/manifest
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
        model:
          files: ["**/offline/model/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
            - github.com/slipway-k8s/slipway/internal/offline/manifest
            - github.com/slipway-k8s/slipway/internal/offline/guess
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
        timeline:
          files: ["**/offline/timeline/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
            - github.com/slipway-k8s/slipway/internal/offline/manifest
            - github.com/slipway-k8s/slipway/internal/offline/guess
            - github.com/slipway-k8s/slipway/internal/offline/model
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
        needs:
          files: ["**/offline/needs/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
            - github.com/slipway-k8s/slipway/internal/offline/manifest
            - github.com/slipway-k8s/slipway/internal/offline/guess
            - github.com/slipway-k8s/slipway/internal/offline/model
            - github.com/slipway-k8s/slipway/internal/offline/timeline
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
        lint:
          files: ["**/offline/lint/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
            - github.com/slipway-k8s/slipway/internal/offline/manifest
            - github.com/slipway-k8s/slipway/internal/offline/guess
            - github.com/slipway-k8s/slipway/internal/offline/model
            - github.com/slipway-k8s/slipway/internal/offline/timeline
            - github.com/slipway-k8s/slipway/internal/offline/needs
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
        derive:
          files: ["**/offline/derive/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway-k8s/slipway/internal/offline/kit
            - github.com/slipway-k8s/slipway/internal/offline/manifest
            - github.com/slipway-k8s/slipway/internal/offline/guess
            - github.com/slipway-k8s/slipway/internal/offline/model
            - github.com/slipway-k8s/slipway/internal/offline/timeline
            - github.com/slipway-k8s/slipway/internal/offline/needs
            - github.com/slipway-k8s/slipway/internal/offline/lint
          deny:
            - {pkg: github.com/slipway-k8s/slipway/internal/offline, desc: a layer imports only those below it}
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
        - (*github.com/slipway-k8s/slipway/internal/config.mistakes).at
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
  build-tags: [slow]
