package engine

import (
	"strings"
	"testing"
)

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"plain", "p@ss", "a/b?c#d", "100%", "1234?x", "a b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if strings.Contains(password, "=") {
			return // unescaped, it can read as a parameter
		}
		u, _ := parseAddress("postgres://app:" + password + "@db:5432/shop?sslmode=require&application_name=a@b")
		if u.user != "app" || u.password != unescape(password) || u.rest != "db:5432/shop" || u.params["application_name"] != "a@b" {
			t.Errorf("got %+v", u)
		}
	})
}
