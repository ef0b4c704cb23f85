package metrics

import (
	"errors"

	"github.com/sluice-tf/sluice/internal/secret"
)

// SecretFetch records an attempt to read one vault of a service, such as "vault".
func (m *Metrics) SecretFetch(service string, err error) {
	m.fetches.WithLabelValues(service, fetchResult(err)).Inc()
}

// fetchResult tells what a team can fix from what the server's operator must.
func fetchResult(err error) string {
	if failure, ok := errors.AsType[*secret.Error](err); ok {
		switch failure.Cause {
		case secret.InvalidReference, secret.NoSuchVault:
			return "not_found"
		case secret.ListDenied, secret.ReadDenied, secret.Firewall:
			return "refused"
		case secret.SignInFailed:
			return "unauthenticated"
		case secret.Throttled:
			return "rate_limited"
		case secret.Unreachable:
			return "unreachable"
		}
	}
	return string(ResultOf(err))
}
