package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge/github/githubtest"
)

func (s *site) api(method, path, body string, wantStatus int) string {
	s.t.Helper()
	status, reply := s.request(method, path, body, http.Header{"X-Atlantis-Token": {"api-secret"}})
	if status != wantStatus {
		s.t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return reply
}

func (s *site) locks() string { return s.api(http.MethodGet, "/api/locks", "", http.StatusOK) }

func TestAPIAndNotifications(t *testing.T) {
	t.Parallel()
	notified := make(chan string, 10)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notified <- r.Header.Get("X-Team") + " " + string(body)
	}))
	defer endpoint.Close()
	s := (&site{world: github(t), repos: `
repos:
  - {id: /.*/, apply_requirements: [approved]}
workflows:
  default:
    setup: {steps: [{multienv: echo TF_VAR_db_password=api-password}]}
`}).prepare(t)
	s.write("server.yaml", `
api-secret: api-secret
disable-autoplan: true
webhook-http-headers: '{"X-Team": "platform"}'
webhooks: [{event: apply, kind: http, url: "`+endpoint.URL+`"}]`)
	s.env = []string{"ATLANTIS_CONFIG=" + s.path("server.yaml")}
	repo := s.start(t).repo("blue", files{"app/main.tf": usesPassword, "broken/main.tf": "{"})

	const call = `{"repository": "acme/blue", "type": "Github", `
	const app = `"paths": [{"directory": "app"}]}`
	contains(t, s.api("POST", "/api/plan", call+`"ref": "main", `+app, 200),
		`"Command":1`, `"RepoRelDir":"app"`, "Plan: 1 to add", `"ApplyCmd":"atlantis apply -d app"`, "[masked:", "!api-password")
	contains(t, s.api("POST", "/api/apply", call+`"ref": "main", `+app, 200), `"Command":0`, "Apply complete!")
	contains(t, <-notified, `platform {"Workspace":"default","Directory":"app"`, `"Success":true`, "!"+githubtest.Token)
	contains(t, s.api("POST", "/api/apply", call+`"ref": "main", "paths": [{"directory": "broken"}]}`, 500), `"Error":{}`, `"Command":1`)
	contains(t, s.locks(), `{"Locks":null}`)

	p := s.open(repo, "work", files{"app/more.tf": ""})
	p.say("atlantis plan").expect("Plan: 1 to add")
	p.say("atlantis plan -d app -- -var-file=../../x").expect("outside the repository")
	contains(t, s.api("POST", "/api/apply", call+`"ref": "main", "pr": 1, `+app, 500), "not the head")
	contains(t, s.locks(), `"PullID":"1"`) // the refusals cost nothing
	contains(t, s.api("POST", "/api/apply", call+`"ref": "work", "pr": 1, `+app, 500), "`approved` is not met")
	contains(t, s.locks(), `{"Locks":null}`)
	s.api("POST", "/api/plan", call+`"ref": "main", "paths": [{"directory": "../x"}]}`, 400)
	s.api("POST", "/api/plan", `{"repository": "acme/../x", "type": "Github", "ref": "main", `+app, 400)
	s.api("POST", "/api/plan", `{"repository": "other/repo", "type": "Github", "ref": "main", `+app, 403)
	if status, _ := s.request("GET", "/api/locks", "", nil); status != http.StatusUnauthorized {
		t.Errorf("with no token: %d", status)
	}
}

func TestHealthOverTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback, and a client that trusts it
	defer lender.Close()
	cert := lender.TLS.Certificates[0]
	s := (&site{world: github(t)}).prepare(t)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))(t)})))
	s.flags = []string{"--ssl-cert-file=cert.pem", "--ssl-key-file=key.pem"}
	s.start(t)
	for path, want := range map[string]string{
		"/healthz": `{"status":"ok"}`, "/readyz": `{"status":"ok"}`, "/status": `"shutting_down":false`, "/api/locks": "--api-secret",
	} {
		resp, err := lender.Client().Get("https://" + s.server.Address + path)
		check(t, err)
		contains(t, string(must(io.ReadAll(resp.Body))(t)), want)
		check(t, resp.Body.Close())
	}
}
