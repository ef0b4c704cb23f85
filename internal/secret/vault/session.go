package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/sluice-tf/sluice/internal/secret"
	"github.com/sluice-tf/sluice/internal/vaultclient"
)

// IdentityEnv names the variables that can carry the server's own
// credential for HashiCorp Vault.
func IdentityEnv() []string {
	return []string{"VAULT_TOKEN", "VAULT_TOKEN_FILE", "VAULT_ROLE_ID", "VAULT_SECRET_ID", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"}
}

// IdentityPaths returns the files and directories that can carry the server's
// own credential for HashiCorp Vault. They are absolute and need not exist.
func IdentityPaths(env secret.Environ) []string {
	return env.Paths([]string{"VAULT_TOKEN_FILE", "VAULT_CLIENT_KEY"}, []string{".vault-token"})
}

// session is a connection to Vault, on which the server stays signed in if it
// has a credential.
type session struct {
	anonymous *api.Client
	appRole   *appRole // nil unless the server signs in with one
	tokenFile string   // "" unless the server's token is in one

	// token holds the current token, or "" before the first sign-in. Taking it
	// out is the lock, for which a caller can stop waiting.
	token chan string
}

type appRole struct {
	mount, roleID, secretID string
}

func newSession(env secret.Environ) (*session, error) {
	client, err := newClient(env)
	if err != nil {
		return nil, err
	}
	s := &session{anonymous: client, token: make(chan string, 1)}
	var token string
	if env["VAULT_ROLE_ID"] != "" {
		s.appRole = &appRole{
			mount:    strings.Trim(cmp.Or(env["VAULT_APPROLE_MOUNT"], "approle"), "/"),
			roleID:   strings.TrimSpace(env["VAULT_ROLE_ID"]),
			secretID: strings.TrimSpace(env["VAULT_SECRET_ID"]),
		}
	} else if token = strings.TrimSpace(env["VAULT_TOKEN"]); token == "" {
		s.tokenFile = env["VAULT_TOKEN_FILE"]
	}
	s.token <- token
	return s, nil
}

func newClient(env secret.Environ) (*api.Client, error) {
	misconfigured := func(problem, remedy string) error {
		return &secret.Error{Cause: secret.Unreachable, Problem: problem, Fix: "The server's administrator can " + remedy + "."}
	}
	const setAddress = "set VAULT_ADDR, as in https://vault.example.com:8200"
	address := env["VAULT_ADDR"]
	if address == "" {
		return nil, misconfigured("The server is not set up for Vault: it has no VAULT_ADDR.", setAddress)
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" && u.Scheme != "http" && u.Scheme != "unix" {
		return nil, misconfigured("The server's VAULT_ADDR is not a URL.", setAddress)
	}

	config := &api.Config{
		Address:      address,
		HttpClient:   secret.NewHTTPClient(&tls.Config{}),
		MaxRetries:   2,
		MinRetryWait: 400 * time.Millisecond,
		MaxRetryWait: 600 * time.Millisecond,
	}
	client, err := vaultclient.New(config, func(name string) string { return env[name] })
	if errors.Is(err, vaultclient.ErrTLS) {
		return nil, misconfigured("The server's TLS files for Vault cannot be loaded.",
			"check that VAULT_CACERT, VAULT_CAPATH, VAULT_CLIENT_CERT and VAULT_CLIENT_KEY, where set, name readable PEM files")
	} else if err != nil {
		return nil, misconfigured("One of the server's VAULT_ variables is not valid.", `find it by running "vault status" in the server's environment`)
	}
	return client, nil
}

// do calls work with a client that is signed in as the server. If Vault rejects
// the token of an AppRole or a file, it gets a new one and calls work once more.
func (s *session) do(ctx context.Context, work func(*api.Client) error) error {
	token, err := s.tokenOtherThan(ctx, "")
	if err != nil {
		return err
	}
	err = work(s.with(token))
	if secret.CauseOf(err) != secret.SignInFailed || s.appRole == nil && s.tokenFile == "" {
		return err
	}
	if token, err = s.tokenOtherThan(ctx, token); err != nil {
		return err
	}
	return work(s.with(token))
}

func (s *session) with(token string) *api.Client {
	return s.anonymous.WithRequestCallbacks(func(r *api.Request) { r.ClientToken = token })
}

// tokenOtherThan signs in unless another caller has already replaced the stale
// token.
func (s *session) tokenOtherThan(ctx context.Context, stale string) (token string, err error) {
	select {
	case token = <-s.token:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token == stale || token == "" {
		token, err = s.signIn(ctx)
	}
	s.token <- token
	return token, err
}

func (s *session) signIn(ctx context.Context) (string, error) {
	switch {
	case s.appRole != nil:
		return s.signInWithAppRole(ctx)
	case s.tokenFile == "":
		return "", &secret.Error{
			Cause:   secret.SignInFailed,
			Problem: "No earlier step set VAULT_TOKEN, and the server has no credential for Vault.",
			Fix:     "The server's administrator can put an `identity` step for Vault before this one, or give the server VAULT_TOKEN, VAULT_TOKEN_FILE, or VAULT_ROLE_ID and VAULT_SECRET_ID.",
		}
	}
	data, err := os.ReadFile(s.tokenFile)
	if token := strings.TrimSpace(string(data)); err == nil && token != "" {
		return token, nil
	}
	return "", &secret.Error{
		Cause:   secret.SignInFailed,
		Problem: "The file in the server's VAULT_TOKEN_FILE is empty or cannot be read.",
		Fix:     "The server's administrator can check that Vault Agent writes it, and that the server's user may read it.",
	}
}

func (s *session) signInWithAppRole(ctx context.Context) (string, error) {
	answer, err := s.anonymous.Logical().WriteWithContext(ctx, "auth/"+s.appRole.mount+"/login",
		map[string]any{"role_id": s.appRole.roleID, "secret_id": s.appRole.secretID})
	if status := vaultStatus(err); err != nil && (status < http.StatusBadRequest || status > http.StatusNotFound) {
		return "", vaultTrouble(err)
	}
	if err != nil || answer == nil || answer.Auth == nil || answer.Auth.ClientToken == "" {
		return "", &secret.Error{
			Cause:   secret.SignInFailed,
			Problem: "Vault refused the server's AppRole sign-in at auth/" + s.appRole.mount + ".",
			Fix:     "The server's administrator can check VAULT_ROLE_ID and VAULT_APPROLE_MOUNT, and replace VAULT_SECRET_ID if it has expired or is used up.",
		}
	}
	return answer.Auth.ClientToken, nil
}
