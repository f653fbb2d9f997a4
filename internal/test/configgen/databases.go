package configgen

import "fmt"

func (g generator) database(i int) any {
	db := Map{"name": fmt.Sprint("db", i)}
	if g.flip() {
		commands := g.commands()
		db["commands"] = commands
		if g.flip() {
			db["connection"] = g.connection()
			g.with(commands, Map{"offline": true})
		}
		return db
	}
	db["connection"] = g.connection()
	db["sql"] = g.with(Map{}, Map{
		"path": "/sql", "format": pick(g, "goose", "golang-migrate", "dbmate", "plain"), "table": "history",
		"baseline": pick[int64](g, 0, 12, 20240101120000), "checksums": true, "allowOutOfOrder": true, "lockTimeout": "5s",
	})
	return db
}

func (g generator) connection() Map {
	tls := g.with(Map{}, Map{"mode": "require", "ca": g.value("PEM")})
	if g.flip() {
		tls["cert"], tls["key"] = g.value("PEM"), g.hiddenValue()
	}
	return g.with(pick(g, Map{"url": g.value("postgres://db/shop")}, Map{"host": g.value("db")}), Map{
		"engine": pick(g, "postgres", "mysql"), "port": g.value("5432"), "database": g.value("shop"), "user": g.value("shop"),
		"password": g.hiddenValue(), "tls": tls, "pooler": pick(g, "auto", "none", "transaction"),
	})
}

func (g generator) value(literal string) any { return pick(g, any(literal), g.hiddenValue()) }

func (g generator) hiddenValue() any {
	fromSecret := g.with(Map{"secret": g.name(g.IntN(2)), "key": "uri"}, Map{"namespace": g.namespace()})
	return pick(g, fromSecret, fromSecret, Map{"file": "/run/db"}, Map{"env": "DB"})
}

func (g generator) commands() Map {
	commands := g.with(Map{"upgrade": []any{"shop", "up"}}, Map{"from": g.from(), "record": "record", "finish": []any{"shop", "finish"}})
	g.with(commands, Map{"removesUnused": true})
	if g.IntN(3) == 0 {
		return commands
	}
	g.with(commands, Map{"init": []any{"shop", "init"}})
	needs := []string{"upgrade", "nothing"}
	if commands["init"] != nil {
		needs = append(needs, "init")
	}
	if commands["finish"] != nil {
		needs = append(needs, "finish", "finishFirst", "finishFirst")
	}
	commands["status"] = g.with(Map{"run": []any{"shop", "status"}}, Map{"states": list(g, func(i int) any {
		return g.with(Map{"exitCode": i + 1, "needs": pick(g, needs...)}, Map{"output": "pending"})
	})})
	return commands
}

func (g generator) from() any {
	return g.target(g.workloadKind(), g.name(0), pick(g, nil, Map{
		"container": "shop", "labels": Map{"db-client": "true"}, "sidecars": []any{"proxy"}, "withoutVolumes": []any{"data"},
	}))
}

func (g generator) task(i int) any {
	task := g.with(Map{"name": fmt.Sprint("task", i)}, Map{"when": []any{pick(g, "install", "upgrade")}, "phase": pick(g, "beside", "after")})
	if g.IntN(3) == 0 {
		task["template"] = g.name(i)
		return task
	}
	task["run"] = []any{"shop", "{{ seed }}"}
	return g.with(task, Map{"from": g.from(), "successCodes": []any{0, 3}})
}
