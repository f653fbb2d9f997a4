package child

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
)

const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// OwnAccount returns the name of this pod's ServiceAccount, if it is in the
// namespace. It reads the token, because asking the API server takes a POST.
func OwnAccount(namespace string) string {
	token, _ := os.ReadFile(tokenPath) // outside a pod there is none to guard
	parts := strings.Split(string(token), ".")
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Subject string `json:"sub"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	if name, ok := strings.CutPrefix(claims.Subject, "system:serviceaccount:"+namespace+":"); ok {
		return name
	}
	return ""
}
