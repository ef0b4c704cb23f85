// Package secret reads a team's secrets from Azure Key Vault or HashiCorp
// Vault. It decides nothing about who may read what: the caller checks a
// reference against the server's grant between Resolve and Fetch.
package secret

import "context"

// Store is a secret service, as seen by one identity.
type Store interface {
	// Resolve turns one line of a reference file into the canonical name of a
	// vault, sending no request. It fails with an InvalidReference error.
	Resolve(reference string) (vault string, err error)
	// Fetch reads every usable secret of a resolved vault. It fails with an
	// [*Error] or the context's error; the secrets read before a failure are
	// returned beside it, without their values, for the audit record.
	Fetch(ctx context.Context, vault string) (Contents, error)
}

// Contents is what a vault holds, sorted by name.
type Contents struct {
	Secrets []Secret
	Skipped []Skipped
}

// Secret is one version of one secret.
type Secret struct {
	Name     string // as the vault spells it
	Variable string // the environment variable that it asks for; not yet validated
	Version  string
	Value    string
}

// Skipped is a secret that was left out.
type Skipped struct {
	Name   string
	Reason string // as in "disabled"
}

// Cause classifies a failure.
type Cause int

// The causes of failure.
const (
	InvalidReference Cause = iota + 1
	NoSuchVault
	SignInFailed
	ListDenied
	ReadDenied
	Firewall
	Throttled
	Unreachable
	TooLarge
)

// Error is a failure in words for a pull request's author. It never holds a
// secret, a credential or a response body.
type Error struct {
	Cause   Cause
	Problem string // what went wrong, as a sentence
	Fix     string // who can mend it and how, as a sentence
}

func (e *Error) Error() string { return e.Problem + " " + e.Fix }
