package secret

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"
)

// VaultIdentityEnv names the variables that can carry the server's own
// credential for HashiCorp Vault.
func VaultIdentityEnv() []string {
	return []string{"VAULT_TOKEN", "VAULT_ROLE_ID", "VAULT_SECRET_ID", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"}
}

// VaultIdentityPaths returns the files and folders that can carry the server's
// own credential for HashiCorp Vault. They are absolute and need not exist.
func VaultIdentityPaths(serverEnv []string) []string {
	return parseEnviron(serverEnv).paths([]string{"VAULT_CLIENT_KEY"}, []string{".vault-token"})
}

// vaultSession is a connection to Vault that stays signed in.
type vaultSession struct {
	anonymous *api.Client
	appRole   *appRole // nil with a fixed token

	// token holds the current token, or "" before the first sign-in. Taking it
	// out is the lock, for which a caller can stop waiting.
	token chan string
}

type appRole struct {
	mount, roleID, secretID string
}

func newVaultSession(env environ) (*vaultSession, error) {
	client, err := newVaultClient(env)
	if err != nil {
		return nil, err
	}
	s := &vaultSession{anonymous: client, token: make(chan string, 1)}
	switch token := strings.TrimSpace(env["VAULT_TOKEN"]); {
	case env["VAULT_ROLE_ID"] != "":
		s.appRole = &appRole{
			mount:    strings.Trim(cmp.Or(env["VAULT_APPROLE_MOUNT"], "approle"), "/"),
			roleID:   strings.TrimSpace(env["VAULT_ROLE_ID"]),
			secretID: strings.TrimSpace(env["VAULT_SECRET_ID"]),
		}
		s.token <- ""
	case token != "":
		s.token <- token
	default:
		return nil, &Error{
			Cause:   SignInFailed,
			Problem: "The server has no credential for Vault.",
			Fix:     "The server's administrator can set VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID.",
		}
	}
	return s, nil
}

func newVaultClient(env environ) (*api.Client, error) {
	misconfigured := func(problem, remedy string) error {
		return &Error{Cause: Unreachable, Problem: problem, Fix: "The server's administrator can " + remedy + "."}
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
		HttpClient:   newHTTPClient(&tls.Config{}),
		MaxRetries:   2,
		MinRetryWait: 400 * time.Millisecond,
		MaxRetryWait: 600 * time.Millisecond,
	}
	err := config.ConfigureTLS(&api.TLSConfig{
		CACert:        env["VAULT_CACERT"],
		CAPath:        env["VAULT_CAPATH"],
		ClientCert:    env["VAULT_CLIENT_CERT"],
		ClientKey:     env["VAULT_CLIENT_KEY"],
		TLSServerName: env["VAULT_TLS_SERVER_NAME"],
	})
	if err != nil {
		return nil, misconfigured("The server's TLS files for Vault cannot be loaded.",
			"check that VAULT_CACERT, VAULT_CAPATH, VAULT_CLIENT_CERT and VAULT_CLIENT_KEY, where set, name readable PEM files")
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, misconfigured("One of the server's VAULT_ variables is not valid.", `find it by running "vault status" in the server's environment`)
	}
	// The library takes these three from the process's environment.
	client.ClearToken()
	client.SetWrappingLookupFunc(func(_, _ string) string { return "" })
	return client.WithNamespace(env["VAULT_NAMESPACE"]), nil
}

// do calls work with a signed-in client. If Vault rejects an AppRole's token,
// it signs in anew and calls work once more.
func (s *vaultSession) do(ctx context.Context, work func(*api.Client) error) error {
	token, err := s.tokenOtherThan(ctx, "")
	if err != nil {
		return err
	}
	err = work(s.with(token))
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Cause != SignInFailed || s.appRole == nil {
		return err
	}
	if token, err = s.tokenOtherThan(ctx, token); err != nil {
		return err
	}
	return work(s.with(token))
}

func (s *vaultSession) with(token string) *api.Client {
	return s.anonymous.WithRequestCallbacks(func(r *api.Request) { r.ClientToken = token })
}

// tokenOtherThan signs in unless another caller has already replaced the stale
// token.
func (s *vaultSession) tokenOtherThan(ctx context.Context, stale string) (token string, err error) {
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

func (s *vaultSession) signIn(ctx context.Context) (string, error) {
	answer, err := s.anonymous.Logical().WriteWithContext(ctx, "auth/"+s.appRole.mount+"/login",
		map[string]any{"role_id": s.appRole.roleID, "secret_id": s.appRole.secretID})
	if status := vaultStatus(err); err != nil && (status < http.StatusBadRequest || status > http.StatusNotFound) {
		return "", vaultTrouble(err)
	}
	if err != nil || answer == nil || answer.Auth == nil || answer.Auth.ClientToken == "" {
		return "", &Error{
			Cause:   SignInFailed,
			Problem: "Vault refused the server's AppRole sign-in at auth/" + s.appRole.mount + ".",
			Fix:     "The server's administrator can check VAULT_ROLE_ID and VAULT_APPROLE_MOUNT, and replace VAULT_SECRET_ID if it has expired or is used up.",
		}
	}
	return answer.Auth.ClientToken, nil
}
