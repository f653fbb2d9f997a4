image: {repository: example.com/slipway, tag: "1"}
# A new tag changes the Job, so the installer runs it again.
migrations: {image: "example.com/migrations:1"}
config:
  databases:
    - name: main
      connection:
        host: postgres
        database: {secret: postgres, key: dbname}
        user: {secret: postgres, key: username}
        password: {secret: postgres, key: password}
      sql: {path: /migrations}
