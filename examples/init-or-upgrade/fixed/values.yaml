# The gateway's release. Each one brings a migration.
version: 1
replicas: 2
# How long a pod keeps serving after it is told to stop.
drain: 2s

slipway:
  image: {repository: example.com/slipway, tag: "1"}
  config:
    databases:
      - name: main
        commands:
          from: Deployment/gateway
          status:
            run: [/standin, gateway, migrations, list]
            states:
              - {exitCode: 3, needs: init}
              - {exitCode: 4, output: New migrations available, needs: finishFirst}
              - {exitCode: 4, needs: finish}
              - {exitCode: 5, needs: upgrade}
          init: [/standin, gateway, migrations, bootstrap]
          upgrade: [/standin, gateway, migrations, up]
          finish: [/standin, gateway, migrations, finish]
    workloads: [Deployment/gateway]
    # Its pods wait for their schema by themselves.
    hold: false
