package secrettest

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// KeyVault is a fake of Azure Key Vault's secrets API and of the Microsoft Entra
// tenant that guards it. Each vault is a path on one TLS server.
type KeyVault struct {
	t        testing.TB
	url      string
	certFile string

	mu         sync.Mutex // guards the fields below, and those of vaults and principals
	vaults     map[string]*AzureVault
	principals map[string]*Principal // by client ID
	tokens     map[string]*Principal
	latency    time.Duration
	requests   int
	signIns    int
}

// StartKeyVault serves a tenant with no vault and no principal until the test ends.
func StartKeyVault(t testing.TB) *KeyVault {
	t.Helper()
	k := &KeyVault{
		t:          t,
		certFile:   filepath.Join(t.TempDir(), "key-vault.pem"),
		vaults:     map[string]*AzureVault{},
		principals: map[string]*Principal{},
		tokens:     map[string]*Principal{},
	}
	server := httptest.NewUnstartedServer(k.handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Abandoned handshakes are no news.
	k.url = "https://" + server.Listener.Addr().String()
	server.StartTLS()
	t.Cleanup(server.Close)

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(k.certFile, certificate, 0o644); err != nil {
		t.Fatal(err)
	}
	return k
}

func (k *KeyVault) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", k.serveDiscovery)
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", k.serveToken)
	mux.HandleFunc("GET /{vault}/secrets", k.authorized((*AzureVault).serveList))
	mux.HandleFunc("GET /{vault}/secrets/{secret}", k.authorized((*AzureVault).serveSecret))
	mux.HandleFunc("GET /{vault}/secrets/{secret}/{$}", k.authorized((*AzureVault).serveSecret))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k.mu.Lock()
		k.requests++
		latency := k.latency
		k.mu.Unlock()
		time.Sleep(latency)

		k.mu.Lock()
		defer k.mu.Unlock()
		mux.ServeHTTP(w, r)
	})
}

// VaultURL is the vault_url template of a workflow that uses the fake.
func (k *KeyVault) VaultURL() string { return k.url + "/{name}" }

// Env is the environment of a server that trusts the fake and signs in at it.
//
// It gives the server no identity. A test must add a [Principal], to the server
// or in a step, or the server would look for its host's managed identity.
func (k *KeyVault) Env() []string {
	return []string{"SSL_CERT_FILE=" + k.certFile, "AZURE_AUTHORITY_HOST=" + k.url + "/"}
}

// SetLatency delays every answer.
func (k *KeyVault) SetLatency(d time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.latency = d
}

// Requests counts the requests so far, to vaults and to the tenant.
func (k *KeyVault) Requests() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.requests
}

// SignIns counts the tokens issued so far.
func (k *KeyVault) SignIns() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.signIns
}

// AzureVault is one vault of the fake. It goes by Azure roles unless told otherwise.
type AzureVault struct {
	service *KeyVault
	name    string

	secrets    map[string]storedSecret // by lower-case name
	grants     map[grant]bool
	denialCode string
	outage     Outage
}

// AzureSecret is a version of a secret. Only Name and Value are needed.
type AzureSecret struct {
	Name, Value        string
	Tags               map[string]string
	Disabled           bool
	NotBefore, Expires time.Time
	Managed            bool // backs a certificate
}

type storedSecret struct {
	AzureSecret
	version string
}

type grant struct {
	principal *Principal
	action    string // listAction, readAction, or readAction and a secret's lower-case name
}

const (
	listAction = "list"
	readAction = "read "
)

// Outage is a reason for which a vault refuses every signed-in caller.
type Outage int

// The outages.
const (
	NoOutage     Outage = iota
	Firewalled          // the caller's address is not allowed
	PrivateOnly         // public network access is off
	Throttling          // 429, with a Retry-After of a second
	OtherTenant         // the vault belongs to another tenant
	ServerErrors        // 503
)

// AddVault creates an empty vault to which nobody has access.
func (k *KeyVault) AddVault(name string) *AzureVault {
	k.mu.Lock()
	defer k.mu.Unlock()
	v := &AzureVault{
		service:    k,
		name:       strings.ToLower(name),
		secrets:    map[string]storedSecret{},
		grants:     map[grant]bool{},
		denialCode: "ForbiddenByRbac",
	}
	k.vaults[v.name] = v
	return v
}

// Put stores a new version of a plain secret and returns that version.
func (v *AzureVault) Put(name, value string) (version string) {
	return v.PutSecret(AzureSecret{Name: name, Value: value})
}

// PutSecret stores a new version of a secret and returns that version.
func (v *AzureVault) PutSecret(s AzureSecret) (version string) {
	id := make([]byte, 16)
	rand.Read(id)
	version = hex.EncodeToString(id)
	v.change(func() { v.secrets[strings.ToLower(s.Name)] = storedSecret{s, version} })
	return version
}

// Grant lets a principal list and read every secret, as the role "Key Vault
// Secrets User" does.
func (v *AzureVault) Grant(p *Principal) {
	v.change(func() {
		v.grants[grant{p, listAction}] = true
		v.grants[grant{p, readAction}] = true
	})
}

// GrantList lets a principal list every secret, but read only those named.
func (v *AzureVault) GrantList(p *Principal, readable ...string) {
	v.change(func() {
		v.grants[grant{p, listAction}] = true
		for _, name := range readable {
			v.grants[grant{p, readAction + strings.ToLower(name)}] = true
		}
	})
}

// UseAccessPolicies makes the vault word its denials as one without Azure roles.
func (v *AzureVault) UseAccessPolicies() {
	v.change(func() { v.denialCode = "AccessDenied" })
}

// SetOutage starts or ends an outage.
func (v *AzureVault) SetOutage(o Outage) {
	v.change(func() { v.outage = o })
}

func (v *AzureVault) change(f func()) {
	v.service.mu.Lock()
	defer v.service.mu.Unlock()
	f()
}
