package fakehost

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

// Object is a JSON object. The fakes spell their replies out rather than
// borrow the client libraries' types, so that the two can disagree.
type Object map[string]any

// Bytes returns the object's encoding.
func (o Object) Bytes() []byte {
	body, err := json.Marshal(o)
	if err != nil {
		panic(err) // a fake put something in that JSON cannot hold
	}
	return body
}

// Reply writes a JSON response.
func Reply[T Object | []Object](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// Page returns the part of a list that a request's page and per_page ask for,
// at most 100 items, and announces the next page in the headers.
func Page(w http.ResponseWriter, r *http.Request, items []Object, defaultSize int) []Object {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	if size <= 0 {
		size = defaultSize
	}
	page, size = max(page, 1), min(size, 100)
	start, end := min((page-1)*size, len(items)), min(page*size, len(items))
	if end < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<https://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
		w.Header().Set("X-Next-Page", query.Get("page"))
	}
	return append([]Object{}, items[start:end]...)
}
