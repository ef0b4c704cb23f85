package keyvault

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/sluice-tf/sluice/internal/secret"
)

// credential gets tokens for one identity.
type credential struct {
	identity  identity
	transport func() *http.Client

	mu    sync.Mutex
	sdk   azcore.TokenCredential // caches tokens
	proof []byte                 // that sdk was built from
}

// token fails with an [*secret.Error].
func (c *credential) token(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	sdk, err := c.current()
	if err != nil {
		return azcore.AccessToken{}, err
	}
	// An identity signs in to its own tenant, whichever one a vault asks for.
	request.TenantID = ""
	token, err := sdk.GetToken(ctx, request)
	if err != nil {
		return azcore.AccessToken{}, c.explain(err)
	}
	return token, nil
}

// current builds the SDK's credential on first use, and again when the file
// that holds the proof has been rotated.
func (c *credential) current() (azcore.TokenCredential, error) {
	proof, err := c.readProof()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sdk == nil || !bytes.Equal(proof, c.proof) {
		sdk, err := c.build(proof)
		if err != nil {
			return nil, err
		}
		c.sdk, c.proof = sdk, proof
	}
	return c.sdk, nil
}

func (c *credential) readProof() ([]byte, error) {
	id := c.identity
	switch {
	case id.variable.isFile:
		proof, err := []byte(id.proof), error(nil)
		if !id.fromStep {
			proof, err = os.ReadFile(id.proof)
		}
		if err != nil {
			return nil, c.failure("the file in "+id.variable.name+" cannot be read", "check that it exists and that the server's user may read it")
		}
		if id.variable.kind != clientCertificate {
			proof = bytes.TrimSpace(proof)
		}
		return proof, nil
	case id.variable.kind == clientCertificate:
		proof, err := base64.StdEncoding.DecodeString(strings.TrimSpace(id.proof))
		if err != nil {
			return nil, c.failure(id.variable.name+" is not base64", "set it to the base64 of a PKCS#12 (.pfx) file")
		}
		return proof, nil
	default:
		return []byte(id.proof), nil
	}
}

// build turns instance discovery off throughout: the authority is the
// administrator's choice, and discovery would ask the public cloud about it.
func (c *credential) build(proof []byte) (sdk azcore.TokenCredential, err error) {
	id := c.identity
	onHost := azcore.ClientOptions{Cloud: cloud.Configuration{ActiveDirectoryAuthorityHost: id.authority}}
	options := onHost
	options.Transport = c.transport()

	switch kind := id.variable.kind; {
	case kind == clientSecret:
		sdk, err = azidentity.NewClientSecretCredential(id.tenant, id.clientID, string(proof),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case kind == clientCertificate:
		chain, key, parseErr := parseCertificate(proof, id.password)
		if parseErr != nil {
			return nil, c.failure(id.variable.name+" gives no certificate with a private key",
				"supply a PKCS#12 or PEM file, with its password in "+id.variable.family()+"_CLIENT_CERTIFICATE_PASSWORD")
		}
		sdk, err = azidentity.NewClientCertificateCredential(id.tenant, id.clientID, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true, SendCertificateChain: id.sendChain})
	case kind == federatedToken:
		assertion := func(context.Context) (string, error) { return string(proof), nil }
		sdk, err = azidentity.NewClientAssertionCredential(id.tenant, id.clientID, assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case id.clientID != "":
		sdk, err = azidentity.NewManagedIdentityCredential(
			&azidentity.ManagedIdentityCredentialOptions{ClientOptions: onHost, ID: azidentity.ClientID(id.clientID)})
	default:
		sdk, err = azidentity.NewDefaultAzureCredential(
			&azidentity.DefaultAzureCredentialOptions{ClientOptions: onHost, DisableInstanceDiscovery: true, TenantID: id.tenant})
	}
	if err != nil {
		return nil, c.failure("its settings are not valid",
			"check that the tenant ID is a GUID or a domain, that the credential is not empty, and that AZURE_AUTHORITY_HOST, if the server sets it, is an https URL")
	}
	return sdk, nil
}

// parseCertificate reads PEM or PKCS#12. The SDK's own PKCS#12 reader lacks the
// ciphers that OpenSSL 3 exports with.
func parseCertificate(data []byte, password string) ([]*x509.Certificate, crypto.PrivateKey, error) {
	if bytes.Contains(data, []byte("-----BEGIN ")) {
		return azidentity.ParseCertificates(data, nil)
	}
	key, leaf, issuers, err := pkcs12.DecodeChain(data, password)
	return append([]*x509.Certificate{leaf}, issuers...), key, err
}

// explain turns a failed sign-in into an [*secret.Error], keeping only its AADSTS code.
func (c *credential) explain(err error) *secret.Error {
	id := c.identity
	var response *http.Response
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		response = refusal.RawResponse
	}
	switch {
	case id.variable.kind == hostIdentity:
		return c.failure("the server has no service principal with a credential, and its host gave no token",
			"give the server a managed or workload identity, or set ARM_CLIENT_ID, ARM_TENANT_ID and ARM_CLIENT_SECRET for it or in an earlier step")
	case response == nil || response.StatusCode >= http.StatusInternalServerError:
		return &secret.Error{
			Cause:   secret.Unreachable,
			Problem: fmt.Sprintf("Microsoft Entra ID at %s gave no usable answer to a sign-in.", id.authority),
			Fix:     "Try again; if it lasts, the server's administrator can check the network, the proxy and AZURE_AUTHORITY_HOST.",
		}
	case response.StatusCode == http.StatusTooManyRequests:
		return &secret.Error{Cause: secret.Throttled, Problem: "Microsoft Entra ID is throttling sign-ins.", Fix: "Try again in a minute."}
	}

	var body struct {
		Codes []int `json:"error_codes"`
	}
	if payload, err := runtime.Payload(response); err != nil || json.Unmarshal(payload, &body) != nil || len(body.Codes) == 0 {
		return c.failure(fmt.Sprintf("Microsoft Entra ID answered with status %d", response.StatusCode), c.remedy(0))
	}
	return c.failure(fmt.Sprintf("Microsoft Entra ID refused it with AADSTS%d", body.Codes[0]), c.remedy(body.Codes[0]))
}

// remedy says what fixes an AADSTS code.
func (c *credential) remedy(code int) string {
	v := c.identity.variable
	switch code {
	case 7000215:
		return "set " + v.name + " to the client secret's value, which is not its ID"
	case 7000222:
		return "replace the expired client secret in " + v.name
	case 700016:
		return "check that " + v.family() + "_CLIENT_ID is an application of the tenant in " + v.family() + "_TENANT_ID"
	case 90002, 900023:
		return "correct " + v.family() + "_TENANT_ID, which names no tenant"
	case 700027:
		if v.kind == federatedToken {
			return "check that the issuer publishes the key that signed the token in " + v.name
		}
		return "register the certificate in " + v.name + " with the application"
	case 700024:
		return "replace the expired token in " + v.name
	case 70021, 700211, 700212, 700213:
		remedy := "add a federated credential to the application that matches the issuer, subject and audience of the token in " + v.name
		if subject := secret.Subject(strings.TrimSpace(c.identity.proof)); subject != "" {
			remedy += ", whose subject is `" + subject + "`"
		}
		return remedy
	default:
		return "check the client ID, the tenant ID and " + v.name + " against the tenant's sign-in log"
	}
}

func (c *credential) failure(why, remedy string) *secret.Error {
	return &secret.Error{
		Cause:   secret.SignInFailed,
		Problem: fmt.Sprintf("Signing in as %s failed: %s.", c.identity, why),
		Fix:     fmt.Sprintf("%s can %s.", c.identity.keeper(), remedy),
	}
}
