package githubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest/fakehost"
)

// The GitHub App, which every owner has installed.
const (
	AppID   = 4141
	AppSlug = forgetest.Bot
)

type app struct {
	key      *rsa.PrivateKey
	keyPEM   []byte
	keyFile  string
	lifetime time.Duration
	owners   []string // an installation's id is its index plus one
	grants   map[string]grant
}

type grant struct {
	owner   string
	expires time.Time
}

// identity is whom a token stands for. Its zero value is nobody.
type identity struct {
	login string
	owner string // the only one whose repositories an installation sees
}

func (id identity) sees(owner string) bool {
	return id.login != "" && (id.owner == "" || id.owner == owner)
}

func (a *app) init(dir string) (err error) {
	a.lifetime, a.grants = time.Hour, map[string]grant{}
	// A real key has 2,048 bits, and takes much longer to make.
	if a.key, err = rsa.GenerateKey(rand.Reader, 1024); err != nil {
		return err
	}
	a.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(a.key)})
	if a.keyFile, err = filepath.Abs(filepath.Join(dir, "app.pem")); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(a.keyFile, a.keyPEM, 0o600)
}

// AppFlags are like Flags, but sign in as the App.
func (w *World) AppFlags() []string {
	return []string{
		"--gh-hostname=" + w.Addr(),
		"--gh-app-id=" + strconv.Itoa(AppID),
		"--gh-app-key-file=" + w.app.keyFile,
		"--gh-app-slug=" + AppSlug,
		"--gh-webhook-secret=" + forgetest.Secret,
	}
}

// AppKey returns the App's private key in PEM.
func (w *World) AppKey() []byte { return w.app.keyPEM }

// InstallationID returns the id of the App's installation for an owner.
func (w *World) InstallationID(owner string) (id int64) {
	w.locked(func() { id = w.app.installation(owner) })
	return id
}

// SetTokenLifetime sets how long new installation tokens last, in place of an hour.
func (w *World) SetTokenLifetime(d time.Duration) { w.locked(func() { w.app.lifetime = d }) }

// ExpireTokens ends every installation token at once.
func (w *World) ExpireTokens() { w.locked(func() { clear(w.app.grants) }) }

func (a *app) installation(owner string) int64 {
	if !slices.Contains(a.owners, owner) {
		a.owners = append(a.owners, owner)
	}
	return int64(slices.Index(a.owners, owner) + 1)
}

func (w *World) identify(token string) identity {
	if token == Token {
		return identity{login: forgetest.Bot}
	}
	if g, ok := w.app.grants[token]; ok && time.Now().Before(g.expires) {
		return identity{login: AppSlug + "[bot]", owner: g.owner}
	}
	return identity{}
}

// asApp admits requests that carry a JSON web token of the App's.
func (w *World) asApp(next http.HandlerFunc) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) { return &w.app.key.PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(strconv.Itoa(AppID)), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
		switch {
		case err != nil || claims.IssuedAt == nil:
			refuse(rw, http.StatusUnauthorized, "A JSON web token could not be decoded")
		case time.Until(claims.ExpiresAt.Time) > 10*time.Minute:
			refuse(rw, http.StatusUnauthorized, "'Expiration time' claim ('exp') is too far in the future")
		default:
			next(rw, r)
		}
	}
}

func (w *World) getApp(rw http.ResponseWriter, _ *http.Request) {
	fakehost.Reply(rw, http.StatusOK, object{"id": AppID, "slug": AppSlug})
}

func (w *World) getInstallation(rw http.ResponseWriter, r *http.Request) {
	if w.Repo(r.PathValue("owner")+"/"+r.PathValue("name")) == nil {
		notFound(rw)
		return
	}
	fakehost.Reply(rw, http.StatusOK, object{"id": w.app.installation(r.PathValue("owner"))})
}

func (w *World) createToken(rw http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	if id < 1 || id > len(w.app.owners) {
		notFound(rw)
		return
	}
	token, g := "ghs_"+rand.Text(), grant{owner: w.app.owners[id-1], expires: time.Now().Add(w.app.lifetime)}
	w.app.grants[token] = g
	fakehost.Reply(rw, http.StatusCreated, object{"token": token, "expires_at": g.expires.UTC().Format(time.RFC3339)})
}
