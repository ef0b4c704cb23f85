package forgetest

import (
	"crypto/hmac"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Delivery is a webhook as it arrived.
type Delivery struct {
	Header http.Header
	Body   []byte
}

// HMAC returns a webhook's signature in hex.
func HMAC(algorithm func() hash.Hash, secret string, body []byte) string {
	mac := hmac.New(algorithm, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// Inbox receives a World's webhooks.
type Inbox struct {
	URL string

	forge      forge.Forge
	deliveries chan Delivery
	unread     []Delivery
}

// NewInbox listens until the test ends, and reads what arrives with f.
func NewInbox(t *testing.T, f forge.Forge) *Inbox {
	in := &Inbox{forge: f, deliveries: make(chan Delivery, 10000)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			in.deliveries <- Delivery{Header: r.Header, Body: body}
		}
	}))
	t.Cleanup(server.Close)
	in.URL = server.URL
	return in
}

// Await takes out the first webhook whose event is wanted, waiting if need be.
func (in *Inbox) Await(t *testing.T, wanted func(forge.Event) bool) (forge.Event, Delivery) {
	t.Helper()
	giveUp := time.After(time.Minute)
	for i := 0; ; i++ {
		if i == len(in.unread) {
			select {
			case d := <-in.deliveries:
				in.unread = append(in.unread, d)
			case <-giveUp:
				t.Fatalf("none of %d webhooks is the one awaited", len(in.unread))
			}
		}
		d := in.unread[i]
		if e, err := in.forge.ParseWebhook(d.Header, d.Body); err == nil && wanted(e) {
			in.unread = append(in.unread[:i], in.unread[i+1:]...)
			return e, d
		}
	}
}
