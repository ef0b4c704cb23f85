package keyvault

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sluice-tf/sluice/internal/secret"
)

// clientIDFile names a file that stands in for ARM_CLIENT_ID.
const clientIDFile = "ARM_CLIENT_ID_FILE_PATH"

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
		{"ARM_CLIENT_CERTIFICATE", clientCertificate, false},
		{"ARM_CLIENT_CERTIFICATE_PATH", clientCertificate, true},
		{"ARM_CLIENT_SECRET", clientSecret, false},
		{"ARM_CLIENT_SECRET_FILE_PATH", clientSecret, true},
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

// IdentityEnv names the variables that can carry the server's own Azure
// credential. Client and tenant IDs are no credentials and are not among them.
func IdentityEnv() []string {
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

// IdentityPaths returns the files and directories that can carry the server's
// own Azure credential. They are absolute and need not exist.
func IdentityPaths(env secret.Environ) []string {
	names := []string{"AZURE_CONFIG_DIR", "AZD_CONFIG_DIR"}
	for _, v := range proofVariables() {
		if v.isFile {
			names = append(names, v.name)
		}
	}
	return env.Paths(names, []string{".azure", ".azd", ".Azure"})
}

// identity is everything that a sign-in depends on.
type identity struct {
	fromStep  bool
	authority string
	tenant    string
	clientID  string
	variable  proofVariable
	proof     string // the variable's value or, for a step's file, its content
	password  string // of a certificate
	sendChain bool   // for an application that trusts a certificate by its subject and issuer
}

func (id identity) key() identityKey {
	return identityKey(secret.Key(strconv.FormatBool(id.fromStep), strconv.FormatBool(id.sendChain),
		id.authority, id.tenant, id.clientID, id.variable.name, id.proof, id.password))
}

// String names the identity in messages. It gives no ID, because until a sign-in
// has succeeded, that may be a secret that was put in the wrong variable.
func (id identity) String() string {
	if id.fromStep {
		return "the service principal in " + id.variable.family() + "_CLIENT_ID"
	}
	return "the server's own Azure identity"
}

// keeper is who can fix the identity's variables.
func (id identity) keeper() string {
	if id.fromStep {
		return "Whoever maintains the step that sets the service principal"
	}
	return "The server's administrator"
}

// chooseIdentity prefers the steps' service principal to the server's identity.
// It never pairs a client ID from one with a proof from the other.
func chooseIdentity(step secret.Step, server secret.Environ) (identity, error) {
	id, ok, err := stepPrincipal(step)
	if err == nil && !ok {
		id, ok, err = serverPrincipal(server)
	}
	if err != nil {
		return identity{}, err
	}
	// A tenant is no secret, and is often set once for the whole server.
	id.tenant = cmp.Or(id.tenant, server["ARM_TENANT_ID"], server["AZURE_TENANT_ID"])
	if ok && id.tenant == "" {
		family := id.variable.family()
		return identity{}, &secret.Error{
			Cause:   secret.SignInFailed,
			Problem: fmt.Sprintf("%s_CLIENT_ID is set, but %[1]s_TENANT_ID is not.", family),
			Fix:     id.keeper() + " can set it to the ID of the Microsoft Entra tenant.",
		}
	}
	return id, nil
}

// stepPrincipal returns the service principal that earlier steps have set, if they have.
func stepPrincipal(step secret.Step) (_ identity, ok bool, _ error) {
	clientID := step.Env["ARM_CLIENT_ID"]
	if path := step.Env[clientIDFile]; clientID == "" && path != "" {
		data, err := step.File(clientIDFile, path)
		if err != nil {
			return identity{}, false, err
		}
		clientID = strings.TrimSpace(string(data))
	}
	id, ok := findPrincipal(step.Env, clientID)
	if !ok {
		return identity{}, false, checkNoPrincipalMeant(step.Env)
	}
	id.fromStep = true
	if !id.variable.isFile {
		return id, true, nil
	}
	proof, err := step.File(id.variable.name, id.proof)
	id.proof = string(proof)
	return id, true, err
}

// serverPrincipal returns the server's service principal or, failing that, its host's identity.
func serverPrincipal(env secret.Environ) (_ identity, ok bool, _ error) {
	clientID := env["ARM_CLIENT_ID"]
	if path := env[clientIDFile]; clientID == "" && path != "" {
		data, err := os.ReadFile(path)
		if clientID = strings.TrimSpace(string(data)); err != nil || clientID == "" {
			return identity{}, false, &secret.Error{
				Cause:   secret.SignInFailed,
				Problem: "The file in the server's " + clientIDFile + " is empty or cannot be read.",
				Fix:     "The server's administrator can check that it holds the client ID, and that the server's user may read it.",
			}
		}
	}
	id, ok := findPrincipal(env, clientID)
	if !ok {
		id.clientID = cmp.Or(env["AZURE_CLIENT_ID"], clientID)
	}
	return id, ok, nil
}

// findPrincipal returns the first client ID in env that has a proof beside it.
func findPrincipal(env secret.Environ, armClientID string) (_ identity, ok bool) {
	clientIDs := map[string]string{"ARM": armClientID, "AZURE": env["AZURE_CLIENT_ID"]}
	sendChain, _ := strconv.ParseBool(strings.ToLower(env["AZURE_CLIENT_SEND_CERTIFICATE_CHAIN"])) // anything else means no
	for _, v := range proofVariables() {
		family := v.family()
		if env[v.name] == "" || clientIDs[family] == "" {
			continue
		}
		return identity{
			tenant:    cmp.Or(env[family+"_TENANT_ID"], env["ARM_TENANT_ID"], env["AZURE_TENANT_ID"]),
			clientID:  clientIDs[family],
			variable:  v,
			proof:     env[v.name],
			password:  env[family+"_CLIENT_CERTIFICATE_PASSWORD"],
			sendChain: sendChain,
		}, true
	}
	return identity{}, false
}

// checkNoPrincipalMeant refuses half a service principal. Going on as the
// server would read with more rights than the workflow intends.
func checkNoPrincipalMeant(step secret.Environ) error {
	const armProofs = "ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE or ARM_OIDC_TOKEN"
	half := func(name, problem string) error {
		return secret.StepError("An earlier step set "+name+problem+".",
			"have it set a client ID and its credential, or set "+name+" only after the secrets step to use the server's own identity")
	}
	for _, want := range []struct{ clientID, proofs string }{
		{"ARM_CLIENT_ID", armProofs}, {clientIDFile, armProofs}, {"AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"},
	} {
		if value, isSet := step[want.clientID]; value != "" {
			return half(want.clientID, ", but no "+want.proofs)
		} else if isSet {
			return half(want.clientID, " to an empty value")
		}
	}
	for _, v := range append(proofVariables(), proofVariable{name: "ARM_OIDC_REQUEST_TOKEN"}) {
		if step[v.name] != "" {
			return half(v.name, ", but no "+v.family()+"_CLIENT_ID")
		}
	}
	return nil
}
