package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/password"
)

const (
	secretHint = "use {secret: NAME, key: KEY}, {file: PATH} or {env: NAME}"
	isStored   = "would be stored in a ConfigMap"
)

// passwords refuses each one that the config spells out. The chart's _passwords.tpl has the same rules.
func (c checker) passwords() {
	for i := range c.cfg.Databases {
		db := &c.cfg.Databases[i]
		if conn := db.Connection; conn != nil {
			c.connectionPasswords(conn)
		}
		if commands := db.Commands; commands != nil {
			c.argvPasswords(commands.Init, commands.Upgrade, commands.Finish, cmp.Or(commands.Status, &Status{}).Run)
		}
	}
	each(c.cfg.Tasks, func(t *Task) { c.argvPasswords(t.Run) })
	each(c.cfg.Objects, func(o *Object) { c.manifestPasswords(&o.Manifest) })
}

func (c checker) connectionPasswords(conn *Connection) {
	for _, value := range conn.Values() {
		switch {
		case value.Literal == "":
		case value == &conn.Password:
			c.in(value, "a literal password "+isStored).Hint = secretHint
		case value == &conn.TLS.Key:
			c.in(value, "a literal key "+isStored).Hint = secretHint
		case password.IsInConnection(value.Literal):
			c.in(value, "a literal URL with a password "+isStored).Hint = "for the URL or for password, " + secretHint
		}
	}
}

func (c checker) argvPasswords(commands ...[]string) {
	for _, argv := range commands {
		each(argv, func(word *string) {
			if password.IsInText(*word) {
				c.in(word, "a literal password "+isStored).Hint = "have the command read it from a variable that a Secret fills"
			}
		})
	}
}

func (c checker) manifestPasswords(m *Manifest) {
	var object map[string]any
	_ = json.Unmarshal(m.JSON, &object) // one that could not be read is a mistake already
	if anyString(object, password.IsInText) {
		c.in(m, "a literal password in it "+isStored).Hint = "have the object refer to a Secret"
	}
}

// anyString reports whether some string in a JSON value matches.
func anyString(value any, matches func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return matches(value)
	case map[string]any:
		return anyString(slices.Collect(maps.Values(value)), matches)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return anyString(item, matches) })
	}
	return false
}
