package secret

import "net/http"

// WrapTransport lets a test stand in for the network. Call it before any Fetch.
func (a *Azure) WrapTransport(wrap func(http.RoundTripper) http.RoundTripper) {
	client := a.httpClient()
	client.Transport = wrap(client.Transport)
}
