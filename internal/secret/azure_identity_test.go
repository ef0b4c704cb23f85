package secret_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/sluice-tf/sluice/internal/secret"
	"github.com/sluice-tf/sluice/internal/secret/secrettest"
)

type vars = map[string]string

// armVars has a principal's IDs but no proof, and then the given variables.
func armVars(p *secrettest.Principal, more vars) vars {
	env := vars{"ARM_TENANT_ID": secrettest.TenantID, "ARM_CLIENT_ID": p.ClientID}
	maps.Copy(env, more)
	return env
}

func TestAzureSignsInAsTheStepsPrincipal(t *testing.T) {
	w := newAzureWorld(t)
	p := w.blue
	pfx := base64.StdEncoding.EncodeToString(p.NewCertificate("open"))
	for name, stepEnv := range map[string]vars{
		"ARM secret":          p.Vars(),
		"AZURE secret":        {"AZURE_TENANT_ID": secrettest.TenantID, "AZURE_CLIENT_ID": p.ClientID, "AZURE_CLIENT_SECRET": p.ClientSecret},
		"certificate":         armVars(p, vars{"ARM_CLIENT_CERTIFICATE": pfx, "ARM_CLIENT_CERTIFICATE_PASSWORD": "open"}),
		"OIDC token":          armVars(p, vars{"ARM_OIDC_TOKEN": p.OIDCToken}),
		"the server's tenant": {"ARM_CLIENT_ID": p.ClientID, "ARM_CLIENT_SECRET": p.ClientSecret},
		"tenant by domain":    armVars(p, vars{"ARM_CLIENT_SECRET": p.ClientSecret, "ARM_TENANT_ID": secrettest.TenantDomain}),
		"authority ignored":   armVars(p, vars{"ARM_CLIENT_SECRET": p.ClientSecret, "AZURE_AUTHORITY_HOST": w.VaultURL()}),
	} {
		t.Run(name, func(t *testing.T) {
			w.restart(w.AddPrincipal().Env()...)
			wantContents(t, w.store(t, stepEnv), "kv-blue", secret.Contents{})
		})
	}
}

func TestAzureSignsInAsTheServer(t *testing.T) {
	w := newAzureWorld(t)
	file := func(content []byte) string { return writeFile(t, filepath.Join(t.TempDir(), "proof"), content) }
	pfx := w.blue.NewCertificate("")
	for name, value := range map[string]string{
		"ARM_CLIENT_SECRET":             w.blue.ClientSecret,
		"ARM_CLIENT_SECRET_FILE_PATH":   file([]byte(w.blue.ClientSecret + "\n")),
		"ARM_CLIENT_CERTIFICATE_PATH":   file(pfx),
		"ARM_OIDC_TOKEN_FILE_PATH":      file([]byte(w.blue.OIDCToken)),
		"AZURE_CLIENT_SECRET":           w.blue.ClientSecret,
		"AZURE_CLIENT_CERTIFICATE_PATH": file(asPEM(t, pfx)),
		"AZURE_FEDERATED_TOKEN_FILE":    file([]byte(w.blue.OIDCToken)),
	} {
		t.Run(name, func(t *testing.T) {
			family, _, _ := strings.Cut(name, "_")
			w.restart(family+"_TENANT_ID="+secrettest.TenantID, family+"_CLIENT_ID="+w.blue.ClientID, name+"="+value)
			wantContents(t, w.store(t, vars{"ARM_SUBSCRIPTION_ID": "any"}), "kv-blue", secret.Contents{})
		})
	}
}

func asPEM(t *testing.T, pfx []byte) []byte {
	t.Helper()
	key, certificate, err := pkcs12.Decode(pfx, "")
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
}

func TestAzureFollowsARotatedFile(t *testing.T) {
	w := newAzureWorld(t)
	path := filepath.Join(t.TempDir(), "token")
	w.restart("AZURE_TENANT_ID="+secrettest.TenantID, "AZURE_CLIENT_ID="+w.blue.ClientID, "AZURE_FEDERATED_TOKEN_FILE="+path)

	_, err := w.fetch(t, nil)
	wantError(t, err, secret.SignInFailed, "AZURE_FEDERATED_TOKEN_FILE cannot be read", "administrator")

	writeFile(t, path, []byte(canary))
	_, err = w.fetch(t, nil)
	wantError(t, err, secret.SignInFailed, "AADSTS700213")

	writeFile(t, path, []byte(w.blue.OIDCToken))
	wantContents(t, w.store(t, nil), "kv-blue", secret.Contents{})
}

func TestAzureRefusesHalfAPrincipal(t *testing.T) {
	w := newAzureWorld(t)
	w.restart(w.blue.Env()...)
	token := writeFile(t, filepath.Join(t.TempDir(), "token"), []byte(w.blue.OIDCToken))
	for name, tc := range map[string]struct {
		stepEnv vars
		phrase  string
	}{
		"the server's client ID": {armVars(w.blue, nil), "no ARM_CLIENT_SECRET"},
		"empty secret":           {armVars(w.blue, vars{"ARM_CLIENT_SECRET": ""}), "no ARM_CLIENT_SECRET"},
		"empty client ID":        {vars{"ARM_CLIENT_ID": "", "ARM_CLIENT_SECRET": canary}, "ARM_CLIENT_ID to an empty value"},
		"ARM file":               {armVars(w.blue, vars{"ARM_OIDC_TOKEN_FILE_PATH": token}), "not a file's path"},
		"AZURE file":             {vars{"AZURE_CLIENT_ID": w.blue.ClientID, "AZURE_FEDERATED_TOKEN_FILE": token}, "no AZURE_CLIENT_SECRET"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := w.azure.Store(w.VaultURL(), tc.stepEnv)
			wantError(t, err, secret.SignInFailed, tc.phrase)
		})
	}
	t.Run("no tenant", func(t *testing.T) {
		_, err := secret.NewAzure(nil).Store("", vars{"AZURE_CLIENT_ID": canary, "AZURE_CLIENT_SECRET": canary})
		wantError(t, err, secret.SignInFailed, "AZURE_TENANT_ID is not")
	})
	if w.Requests() != 0 {
		t.Errorf("sent %d requests", w.Requests())
	}
}

// Every case runs with blue's token in the cache, and must not be given it.
func TestAzureFailedSignIn(t *testing.T) {
	w := newAzureWorld(t)
	p := w.blue
	oldPFX := base64.StdEncoding.EncodeToString(p.NewCertificate("open"))
	pfx := base64.StdEncoding.EncodeToString(p.NewCertificate("open"))
	wantContents(t, w.store(t, p.Vars()), "kv-blue", secret.Contents{})
	wantContents(t, w.store(t, armVars(p, vars{"ARM_CLIENT_CERTIFICATE": pfx, "ARM_CLIENT_CERTIFICATE_PASSWORD": "open"})), "kv-blue", secret.Contents{})

	for phrase, stepEnv := range map[string]vars{
		"AADSTS7000215":                   {"ARM_CLIENT_SECRET": canary},
		"AADSTS700016":                    {"ARM_CLIENT_SECRET": p.ClientSecret, "ARM_CLIENT_ID": canary},
		"AADSTS90002":                     {"ARM_CLIENT_SECRET": p.ClientSecret, "ARM_TENANT_ID": canary},
		"tenant ID is a GUID":             {"ARM_CLIENT_SECRET": p.ClientSecret, "ARM_TENANT_ID": canary + "/.."},
		"status 404":                      {"ARM_CLIENT_SECRET": p.ClientSecret, "ARM_TENANT_ID": "adfs"},
		"AADSTS700213":                    {"ARM_OIDC_TOKEN": p.ClientSecret},
		"AADSTS700027":                    {"ARM_CLIENT_CERTIFICATE": oldPFX, "ARM_CLIENT_CERTIFICATE_PASSWORD": "open"},
		"ARM_CLIENT_CERTIFICATE_PASSWORD": {"ARM_CLIENT_CERTIFICATE": pfx, "ARM_CLIENT_CERTIFICATE_PASSWORD": canary},
		"not base64":                      {"ARM_CLIENT_CERTIFICATE": "/etc/" + canary + ".pfx"},
	} {
		t.Run(phrase, func(t *testing.T) {
			_, err := w.fetch(t, armVars(p, stepEnv))
			wantError(t, err, secret.SignInFailed, phrase, "Whoever maintains the step")
		})
	}
}
