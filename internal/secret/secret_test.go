package secret_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/internal/secret"
	"github.com/sluice-tf/sluice/internal/secret/secrettest"
)

// canary is in every value and wrong credential that a message must not repeat.
const canary = "hunter2"

// wantError checks an error's cause and phrases, and that it leaks nothing.
func wantError(t *testing.T, err error, cause secret.Cause, phrases ...string) {
	t.Helper()
	got, ok := errors.AsType[*secret.Error](err)
	if !ok {
		t.Fatalf("error = %v, want a *secret.Error", err)
	}
	if got.Cause != cause {
		t.Errorf("cause = %d, want %d: %v", got.Cause, cause, err)
	}
	if !strings.HasSuffix(got.Problem, ".") || !strings.HasSuffix(got.Fix, ".") {
		t.Errorf("the problem and the fix are not both sentences: %v", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error lacks %q: %v", phrase, err)
		}
	}
	for _, leak := range []string{canary, secrettest.BodyMarker} {
		if strings.Contains(err.Error(), leak) {
			t.Errorf("error repeats %q: %v", leak, err)
		}
	}
}

func wantContents(t *testing.T, store secret.Store, vault string, want secret.Contents) {
	t.Helper()
	got, err := store.Fetch(t.Context(), vault)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("contents (-want +got):\n%s", diff)
	}
}

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestIdentityPaths(t *testing.T) {
	volume := t.TempDir()
	writeFile(t, filepath.Join(volume, "..data"), nil)
	env := []string{
		"HOME=/home/sluice",
		"AZURE_FEDERATED_TOKEN_FILE=" + filepath.Join(volume, "token"),
		"ARM_CLIENT_CERTIFICATE_PATH=/etc/sluice/sp.pfx",
		"AZURE_CLIENT_CERTIFICATE_PATH=/etc/sluice/sp.pfx",
		"ARM_CLIENT_SECRET=" + canary,
		"VAULT_CLIENT_KEY=/etc/sluice/vault.key",
		"VAULT_CACERT=/etc/sluice/ca.pem",
	}
	azure := []string{"/etc/sluice/sp.pfx", "/home/sluice/.Azure", "/home/sluice/.azd", "/home/sluice/.azure", volume}
	slices.Sort(azure)
	if diff := cmp.Diff(azure, secret.AzureIdentityPaths(env)); diff != "" {
		t.Errorf("Azure (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"/etc/sluice/vault.key", "/home/sluice/.vault-token"}, secret.VaultIdentityPaths(env)); diff != "" {
		t.Errorf("Vault (-want +got):\n%s", diff)
	}
	if got := append(secret.AzureIdentityPaths(nil), secret.VaultIdentityPaths(nil)...); len(got) > 0 {
		t.Errorf("an empty environment gives %q", got)
	}
}

func TestIdentityEnvHasCredentialsButNotSettings(t *testing.T) {
	names := append(secret.AzureIdentityEnv(), secret.VaultIdentityEnv()...)
	for name, want := range map[string]bool{
		"ARM_CLIENT_SECRET": true, "AZURE_CLIENT_SECRET": true, "AZURE_FEDERATED_TOKEN_FILE": true,
		"IDENTITY_HEADER": true, "VAULT_TOKEN": true, "VAULT_SECRET_ID": true,
		"ARM_TENANT_ID": false, "ARM_SUBSCRIPTION_ID": false, "VAULT_ADDR": false,
	} {
		if got := slices.Contains(names, name); got != want {
			t.Errorf("%s listed = %t, want %t", name, got, want)
		}
	}
}
