package install_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/terraform/install"
	"github.com/sluice-tf/sluice/internal/terraform/install/installtest"
)

func (h *host) publish(d install.Distribution, versions ...string) {
	for _, text := range versions {
		h.server.Publish(installtest.Release{Distribution: d, Version: text, Program: []byte(text)})
	}
}

// through sends downloads to a handler in front of the release server.
func (h *host) through(userinfo string, handler http.HandlerFunc) {
	front := httptest.NewServer(handler)
	h.t.Cleanup(front.Close)
	base := "http://" + userinfo + front.Listener.Addr().String()
	h.config.TerraformURL, h.config.OpenTofuURL = base+"/", base+"/tofu/"
}

func (h *host) downloaded(d install.Distribution, text string) string {
	return filepath.Join(h.config.Dir, d.Command()+text)
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func TestDownload(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		program := make([]byte, 3<<20)
		rand.Read(program)
		h.server.Publish(installtest.Release{Distribution: d, Version: "1.9.0", Program: program})
		path := h.downloaded(d, "1.9.0")

		finder := install.New(h.config)
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() { h.finds("1.9.0", path)(finder.Exact(t.Context(), d, v("1.9.0"))) })
		}
		callers.Wait()
		h.finds("1.9.0", path)(h.exact(d, "1.9.0")) // as after a restart
		if n := h.server.Downloads(); n != 1 {
			t.Errorf("downloaded %d times, want once", n)
		}

		got, err := os.ReadFile(path)
		must(t, err)
		if !bytes.Equal(got, program) {
			t.Error("the file differs from the published program")
		}
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != 0o555 {
			t.Errorf("mode = %v, want read-only and executable", info.Mode())
		}
		wantFiles(t, h.config.Dir, filepath.Base(path))
	})
}

func TestMatchingDownloadsTheNewestRelease(t *testing.T) {
	eachDistribution(t, func(_ *testing.T, h *host, d install.Distribution) {
		h.put(h.first, d.Command(), "1.5.7")
		h.publish(d, "1.9.0", "1.10.2", "1.9.8", "1.11.0-rc1", "1.12.0-nightly.3", "2.0.0")
		h.finds("1.10.2", h.downloaded(d, "1.10.2"))(h.matching(d, "~> 1.9"))
		h.fails("no release", `"> 2.0.0"`)(h.matching(d, "> 2.0.0"))
		h.fails("no release", "terraform_version")(h.matching(d, "= 1.11.0-rc1"))
		h.finds("1.11.0-rc1", h.downloaded(d, "1.11.0-rc1"))(h.exact(d, "1.11.0-rc1"))
	})
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		finder := install.New(h.config)
		h.fails("404", "check that this version exists")(finder.Exact(t.Context(), d, v("1.9.0")))

		for flaw, phrase := range map[installtest.Flaw]string{
			installtest.WrongChecksum:  "checksum",
			installtest.WrongSignature: "signature",
			installtest.MissingArchive: "404",
			installtest.CutShort:       "unpack",
		} {
			h.server.Publish(installtest.Release{Distribution: d, Version: "1.9.0", Program: []byte("program"), Flaw: flaw})
			h.fails("downloading "+d.Command()+" 1.9.0", phrase)(finder.Exact(t.Context(), d, v("1.9.0")))
			wantFiles(t, h.config.Dir)
			wantFiles(t, temporary)
		}

		h.publish(d, "1.9.0")
		h.finds("1.9.0", h.downloaded(d, "1.9.0"))(finder.Exact(t.Context(), d, v("1.9.0")))
	})
}

func TestBrokenConnectionIsNotCalledAWrongChecksum(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		h.publish(d, "1.9.0")
		h.through("", func(w http.ResponseWriter, r *http.Request) {
			if ext := filepath.Ext(r.URL.Path); ext == ".zip" || ext == ".gz" {
				w.Header().Set("Content-Length", "1000000")
			}
			h.server.ServeHTTP(w, r)
		})
		h.fails("unexpected EOF", "network")(h.exact(d, "1.9.0"))
		wantFiles(t, h.config.Dir)
	})
}

func TestOnlyTheMakersKeysAreTrustedByDefault(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		h.publish(d, "1.9.0")
		h.config.SigningKey = ""
		h.fails("signature")(h.exact(d, "1.9.0"))
		wantFiles(t, h.config.Dir)
	})
}

func TestCallerWhoGivesUpDoesNotStopTheDownload(t *testing.T) {
	h := newHost(t)
	h.publish(install.Terraform, "1.9.0")
	ctx, cancel := context.WithCancel(t.Context())
	gaveUp := make(chan struct{})
	h.through("", func(w http.ResponseWriter, r *http.Request) {
		cancel()
		<-gaveUp
		h.server.ServeHTTP(w, r)
	})
	finder := install.New(h.config)

	if _, err := finder.Exact(ctx, install.Terraform, v("1.9.0")); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want the context's", err)
	}
	close(gaveUp)
	h.finds("1.9.0", h.downloaded(install.Terraform, "1.9.0"))(finder.Exact(t.Context(), install.Terraform, v("1.9.0")))
	if n := h.server.Requests(); n != 4 {
		t.Errorf("sent %d requests, want the 4 of one download", n)
	}
}

func TestRetriesAndRedirects(t *testing.T) {
	eachDistribution(t, func(_ *testing.T, h *host, d install.Distribution) {
		h.publish(d, "1.9.0")
		var requests atomic.Int32
		h.through("", func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			http.Redirect(w, r, h.server.TerraformURL+r.URL.Path, http.StatusFound)
		})
		h.finds("1.9.0", h.downloaded(d, "1.9.0"))(h.matching(d, "~> 1.9"))
	})
}

func TestMirrorPasswordIsSentButNeverShown(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		h.publish(d, "1.9.0")
		guard := func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "ci" || password != "hunter2" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			h.server.ServeHTTP(w, r)
		}
		for userinfo, phrase := range map[string]string{"ci:hunter2-old@": "401", "ci:hunter2%zz@": "must be an http"} {
			h.through(userinfo, guard)
			got, err := h.matching(d, "~> 1.9")
			h.fails(phrase)(got, err)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error holds the password: %v", err)
			}
		}
		h.through("ci:hunter2@", guard)
		h.finds("1.9.0", h.downloaded(d, "1.9.0"))(h.matching(d, "~> 1.9"))
	})
}

func TestUnreadableIndexMakesAShortError(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		h.through("", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(bytes.Repeat([]byte("<html>"), 10_000))
		})
		got, err := h.matching(d, "~> 1.9")
		h.fails("listing the releases", "check the server's network")(got, err)
		if n := len(err.Error()); n > 600 {
			t.Errorf("the error is %d bytes long", n)
		}
	})
}

func TestUnwritableDataDirectory(t *testing.T) {
	h := newHost(t)
	h.config.Dir = filepath.Join(h.put(h.first, "file", ""), "bin")
	h.fails("can write to " + h.config.Dir)(h.exact(install.Terraform, "1.9.0"))
}

func TestAbandonedDownloadsAreRemoved(t *testing.T) {
	h := newHost(t)
	h.publish(install.Terraform, "1.9.0")
	h.put(filepath.Join(h.config.Dir, ".download-running"), "terraform", "half")
	abandoned := filepath.Dir(h.put(filepath.Join(h.config.Dir, ".download-abandoned"), "terraform", "half"))
	yesterday := time.Now().Add(-24 * time.Hour)
	must(t, os.Chtimes(abandoned, yesterday, yesterday))
	must(t, os.Chtimes(h.put(h.config.Dir, "terraform1.5.7", ""), yesterday, yesterday))

	h.finds("1.9.0", h.downloaded(install.Terraform, "1.9.0"))(h.exact(install.Terraform, "1.9.0"))
	wantFiles(t, h.config.Dir, ".download-running", "terraform1.5.7", "terraform1.9.0")
}
