package secret

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
)

// proofKind is how an identity proves itself to Microsoft Entra ID.
type proofKind int

const (
	hostIdentity proofKind = iota // a managed identity, or the SDK's default chain
	clientSecret
	clientCertificate
	federatedToken
)

// proofVariable is an environment variable that holds a proof, or names a file
// that does.
type proofVariable struct {
	name   string
	kind   proofKind
	isFile bool
}

// proofVariables lists the variables in order of preference: those of
// Terraform's azurerm provider, then those of the Azure SDKs.
func proofVariables() []proofVariable {
	return []proofVariable{
		{"ARM_CLIENT_SECRET", clientSecret, false},
		{"ARM_CLIENT_SECRET_FILE_PATH", clientSecret, true},
		{"ARM_CLIENT_CERTIFICATE", clientCertificate, false},
		{"ARM_CLIENT_CERTIFICATE_PATH", clientCertificate, true},
		{"ARM_OIDC_TOKEN", federatedToken, false},
		{"ARM_OIDC_TOKEN_FILE_PATH", federatedToken, true},
		{"AZURE_CLIENT_SECRET", clientSecret, false},
		{"AZURE_CLIENT_CERTIFICATE_PATH", clientCertificate, true},
		{"AZURE_FEDERATED_TOKEN_FILE", federatedToken, true},
	}
}

// family is the prefix that the variable shares with its client and tenant IDs.
func (v proofVariable) family() string {
	family, _, _ := strings.Cut(v.name, "_")
	return family
}

// AzureIdentityEnv names the variables that can carry the server's own Azure
// credential. Client and tenant IDs are no credentials and are not among them.
func AzureIdentityEnv() []string {
	names := []string{
		"ARM_CLIENT_CERTIFICATE_PASSWORD", "AZURE_CLIENT_CERTIFICATE_PASSWORD",
		"AZURE_PASSWORD", "AZURE_CONFIG_DIR", "AZD_CONFIG_DIR", // the default chain
		"IDENTITY_HEADER", "MSI_SECRET", // the key to a host's managed identity
	}
	for _, v := range proofVariables() {
		names = append(names, v.name)
	}
	return names
}

// AzureIdentityPaths returns the files and folders that can carry the server's
// own Azure credential. They are absolute and need not exist.
func AzureIdentityPaths(serverEnv []string) []string {
	names := []string{"AZURE_CONFIG_DIR", "AZD_CONFIG_DIR"}
	for _, v := range proofVariables() {
		if v.isFile {
			names = append(names, v.name)
		}
	}
	return parseEnviron(serverEnv).paths(names, []string{".azure", ".azd", ".Azure"})
}

// azureIdentity is everything that a sign-in depends on.
type azureIdentity struct {
	fromStep  bool
	authority string
	tenant    string
	clientID  string
	variable  proofVariable
	proof     string // the variable's value
	password  string // of a certificate
}

func (id azureIdentity) key() identityKey {
	return sha256.Sum256(fmt.Appendf(nil, "%t %q", id.fromStep, []string{
		id.authority, id.tenant, id.clientID, id.variable.name, id.proof, id.password,
	}))
}

// String names the identity in messages. It gives no ID, as a step may have set
// that as a sensitive value.
func (id azureIdentity) String() string {
	if id.fromStep {
		return "the service principal in " + id.variable.family() + "_CLIENT_ID"
	}
	return "the server's own Azure identity"
}

// keeper is who can mend the identity's variables.
func (id azureIdentity) keeper() string {
	if id.fromStep {
		return "Whoever maintains the step that sets the service principal"
	}
	return "The server's administrator"
}

// chooseIdentity prefers the steps' service principal to the server's identity.
// It never pairs a client ID from one with a proof from the other.
func chooseIdentity(step, server environ) (azureIdentity, error) {
	id, ok := findPrincipal(step, true)
	if !ok {
		if err := checkNoPrincipalMeant(step); err != nil {
			return azureIdentity{}, err
		}
		id, ok = findPrincipal(server, false)
	}
	// A tenant is no secret, and is often set once for the whole server.
	id.tenant = cmp.Or(id.tenant, server["ARM_TENANT_ID"], server["AZURE_TENANT_ID"])
	if !ok {
		id.clientID = cmp.Or(server["AZURE_CLIENT_ID"], server["ARM_CLIENT_ID"])
		return id, nil
	}
	if id.tenant == "" {
		family := id.variable.family()
		return azureIdentity{}, &Error{
			Cause:   SignInFailed,
			Problem: fmt.Sprintf("%s_CLIENT_ID is set, but %[1]s_TENANT_ID is not.", family),
			Fix:     id.keeper() + " can set it to the ID of the Microsoft Entra tenant.",
		}
	}
	return id, nil
}

// findPrincipal returns the first client ID in env that has a proof beside it.
func findPrincipal(env environ, fromStep bool) (_ azureIdentity, ok bool) {
	for _, v := range proofVariables() {
		family := v.family()
		if env[v.name] == "" || env[family+"_CLIENT_ID"] == "" || v.isFile && fromStep {
			continue
		}
		return azureIdentity{
			fromStep: fromStep,
			tenant:   cmp.Or(env[family+"_TENANT_ID"], env["ARM_TENANT_ID"], env["AZURE_TENANT_ID"]),
			clientID: env[family+"_CLIENT_ID"],
			variable: v,
			proof:    env[v.name],
			password: env[family+"_CLIENT_CERTIFICATE_PASSWORD"],
		}, true
	}
	return azureIdentity{}, false
}

// checkNoPrincipalMeant refuses half a service principal. Going on as the
// server would read with more rights than the workflow intends.
func checkNoPrincipalMeant(step environ) error {
	for _, want := range []struct{ clientID, proofs string }{
		{"ARM_CLIENT_ID", "ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE or ARM_OIDC_TOKEN"},
		{"AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"},
	} {
		value, isSet := step[want.clientID]
		if !isSet {
			continue
		}
		problem := fmt.Sprintf("An earlier step set %s, but no %s.", want.clientID, want.proofs)
		if value == "" {
			problem = fmt.Sprintf("An earlier step set %s to an empty value.", want.clientID)
		}
		return &Error{
			Cause:   SignInFailed,
			Problem: problem,
			Fix: fmt.Sprintf("Whoever maintains that step can have it set a client ID and its credential (the value, not a file's path), "+
				"or set %s only after the secrets step to use the server's own identity.", want.clientID),
		}
	}
	return nil
}
