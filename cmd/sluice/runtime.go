package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/proc/logins"
	"github.com/sluice-tf/sluice/internal/redact"
	"github.com/sluice-tf/sluice/internal/runner"
	"github.com/sluice-tf/sluice/internal/secret/stores"
	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/steps"
)

// runtime is what workflows run on, in the server and in `sluice run` alike.
type runtime struct {
	sandbox     *proc.Sandbox
	tools       *terraform.Toolbox
	vaults      steps.Vaults
	environ     []string // what the server adds for every step
	credentials []redact.Secret
	filtered    []string // files in HOME that hold one of the credentials
}

// credentials returns the secrets that the flags hold.
func (s *settings) credentials() []redact.Secret {
	all := []redact.Secret{
		{Name: "api-secret", Value: s.apiSecret},
		{Name: "web-password", Value: s.pages.basic.Password},
		{Name: "web-oidc-client-secret", Value: s.pages.oidc.ClientSecret},
		{Name: "slack-token", Value: s.notifier.SlackToken},
		{Name: "webhook-http-headers", Value: s.httpHeaders},
		{Name: "tfe-token", Value: s.tfeToken},
		{Name: "database-url", Value: s.store.URL},
		{Name: "database password", Value: s.store.Password()},
	}
	return append(s.forges.secrets(), slices.DeleteFunc(all, func(c redact.Secret) bool { return c.Value == "" })...)
}

// newRuntime keeps temporary files in temp. The caller must close the sandbox.
func (s *settings) newRuntime(repos *config.Server, environ []string, temp string) (*runtime, error) {
	r := &runtime{
		vaults:      steps.Vaults{Stores: stores.Open(environ)},
		credentials: append(s.credentials(), s.forges.fileSecrets()...),
	}
	s.install.Dir, s.install.Path = filepath.Join(s.store.Dir, "bin"), getenv(environ, "PATH")
	r.tools = terraform.NewToolbox(s.install, s.tool)
	if s.tfeToken != "" {
		r.environ = []string{"TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(s.tfeHost) + "=" + s.tfeToken}
	}
	if s.tfeHost != "app.terraform.io" { // which steps know without being told
		r.environ = append(r.environ, "ATLANTIS_TFE_HOSTNAME="+s.tfeHost)
	}

	c := s.sandbox
	c.Temp, c.Environ, c.Readable = temp, environ, []string{s.install.Dir}
	c.Hidden = trimmed([]string{s.store.Dir, s.store.KeyFile, s.configFile, s.repoConfig, s.keyFile})
	s.forges.withhold(&c)
	for _, credential := range r.credentials {
		c.Credentials = append(c.Credentials, credential.Value)
	}
	home := getenv(environ, "HOME")
	c.Filtered = logins.Filters(home, c.Credentials)
	withholdVaultIdentities(&c, repos)

	var err error
	if r.sandbox, err = proc.New(c); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Filtered)) {
		if r.sandbox.Confined() {
			r.filtered = append(r.filtered, filepath.Join(home, name))
		}
	}
	if err := r.checkPasses(repos); err != nil {
		return nil, errors.Join(err, r.sandbox.Close())
	}
	// A provider cache that teams could write would let one run code in another's plan.
	if cache := getenv(environ, "TF_PLUGIN_CACHE_DIR"); cache != "" && r.sandbox.Forbids(cache) {
		r.environ = append(r.environ, "TF_PLUGIN_CACHE_DIR=")
	}
	private := r.sandbox.Private()
	for _, name := range slices.Sorted(maps.Keys(private)) {
		r.credentials = append(r.credentials, redact.Secret{Name: name, Value: private[name]})
	}
	return r, nil
}

// checkPasses verifies that the sandbox can give what each `pass_env` and `pass_paths` names.
func (r *runtime) checkPasses(repos *config.Server) error {
	for _, step := range repos.Steps() {
		grant, _ := step.Grant()
		if err := r.sandbox.CheckPass(grant.PassEnv, grant.PassPaths); err != nil {
			return step.Errorf("%w", err)
		}
	}
	return repos.CheckHooks(r.sandbox.CheckPass)
}

func (s *settings) newRunner(rt *runtime) *runner.Runner {
	return &runner.Runner{
		Options: s.running, Sandbox: rt.sandbox, Tools: rt.tools, Vaults: rt.vaults, Environ: rt.environ, Credentials: rt.credentials,
	}
}

// provideConftest makes sure of the conftest that the policy sets need, if any.
// It follows newRuntime.
func (s *settings) provideConftest(ctx context.Context, repos *config.Server, environ []string) error {
	if !repos.ChecksPolicies || !repos.Policies.NeedsConftest() {
		return nil
	}
	_, err := repos.Policies.Conftest(ctx, environ, s.install.Dir)
	missing, ok := errors.AsType[policy.MissingVersion](err)
	switch {
	case !ok:
		return err
	case !s.install.Download:
		return fmt.Errorf("%w, or start with --tf-download=true", missing)
	}
	if err := s.install.Conftest(ctx, missing.Version); err != nil {
		return fmt.Errorf("%w, or fix its download: %w", missing, err)
	}
	return nil
}

// logSandbox says what is confined, and which files steps see only in part.
func (r *runtime) logSandbox(log *slog.Logger) {
	log.Info("sandbox: " + r.sandbox.Summary())
	for _, file := range r.filtered {
		log.Warn("steps see this file without the entries that hold the server's credentials", "file", file)
	}
}
