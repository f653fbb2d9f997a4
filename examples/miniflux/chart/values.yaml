global:
  image: example.com/miniflux:2.3.5
replicas: 3

slipway:
  image: {repository: example.com/slipway, tag: "1"}
  app:
    release: "{{ .Values.global.image }}"
  config:
    timeout: 4m
    databases:
      - name: main
        # With a connection, Slipway waits for the database, and sees what the command removes.
        connection:
          url: {secret: miniflux, key: database-url}
        commands:
          from: Deployment/miniflux
          # Miniflux has no status command, and this one does nothing on a current schema.
          upgrade: [/miniflux, -migrate]
    workloads: [Deployment/miniflux]
    hold: {configMap: miniflux-held-until-migrated}
    report:
      configMap: miniflux-slipway-report
      events: true
