package secret

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The most that one vault may hand over. The values become environment
// variables, and Linux usually allows a process 2 MiB of those.
const (
	maxSecrets = 500
	maxBytes   = 1 << 20
)

func (c Contents) sort() {
	slices.SortFunc(c.Secrets, func(a, b Secret) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(c.Skipped, func(a, b Skipped) int { return cmp.Compare(a.Name, b.Name) })
}

// withoutValues is what a failed Fetch returns for the audit record.
func (c Contents) withoutValues() Contents {
	c.Secrets = slices.Clone(c.Secrets)
	for i := range c.Secrets {
		c.Secrets[i].Value = ""
	}
	return c
}

// variableFor is the variable of a secret that asks for no other.
func variableFor(name string) string {
	return strings.ReplaceAll(name, "-", "_")
}

// tooLarge describes a vault, as in "Key Vault kv-blue", that is over a limit.
func tooLarge(vault string) *Error {
	return &Error{
		Cause:   TooLarge,
		Problem: fmt.Sprintf("%s holds more than the limit of %d secrets or %d MiB in all.", vault, maxSecrets, maxBytes>>20),
		Fix:     "Its owner can move what Terraform does not need elsewhere.",
	}
}
