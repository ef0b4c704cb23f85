package fakehost

import (
	"net/http"
	"net/http/httptest"
	"strings"
)

type fault struct {
	method, pathSuffix string
	status, times      int
	afterEffect        bool
}

// Fail answers the next requests whose path ends in pathSuffix with an error,
// so many times. An empty method matches all. The status 429 comes as a rate
// limit of one second. With afterEffect the request is carried out first, as
// when a reply is lost on its way.
func (h *Host) Fail(method, pathSuffix string, status, times int, afterEffect bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults = append(h.faults, &fault{method, pathSuffix, status, times, afterEffect})
}

func (h *Host) injectFaults(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f := h.takeFault(r)
		if f == nil {
			next.ServeHTTP(w, r)
			return
		}
		if f.afterEffect {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.dialect.Refuse(w, f.status)
	})
}

func (h *Host) takeFault(r *http.Request) *fault {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.faults {
		if f.times > 0 && (f.method == "" || f.method == r.Method) && strings.HasSuffix(r.URL.Path, f.pathSuffix) {
			f.times--
			return f
		}
	}
	return nil
}
